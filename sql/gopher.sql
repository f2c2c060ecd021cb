-- Gopher's rules, then the removal of near duplicates.
-- To see why pages go, count them by gopher_repetition_reason(text) or gopher_quality_reason(text).
COPY (
  WITH pages AS (
    SELECT * FROM 'data/web.jsonl' WHERE gopher_repetition_filter(text) AND gopher_quality_filter(text)
  )
  SELECT * FROM dedup_minhash(pages, window_size => 13, jaccard_threshold => 0.8)
) TO 'out/gopher.jsonl';
