-- Clean, filter, deduplicate and embed. Run from the top of the repository.
COPY (
  WITH cleaned AS (
    SELECT * REPLACE (whitespace_normalization(clean_links(clean_email(fix_unicode(text)))) AS text)
    FROM 'data/docs.jsonl'
  ),
  good AS (
    SELECT * FROM cleaned
    WHERE words_num_filter(text, min_num => 20)
      AND special_characters_filter(text, max_ratio => 0.3)
      AND word_rep_ratio(text, rep_len => 5) < 0.3
  )
  SELECT *, embed(text, model => 'sentence-transformers/all-MiniLM-L6-v2') AS vector
  FROM dedup_exact(good)
) TO 'out/curated.parquet';
