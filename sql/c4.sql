-- C4's rules: keep the lines that read as sentences, in pages with enough of them.
-- To keep English alone, add `AND language_id_score_filter(text, lang => 'en', min_score => 0.99)`.
COPY (
  WITH pages AS (
    SELECT * REPLACE (c4_quality(text) AS text) FROM 'data/web.jsonl' WHERE c4_quality_filter(text)
  )
  SELECT * FROM dedup_exact(pages)
) TO 'out/c4.jsonl';
