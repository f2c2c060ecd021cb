-- Source files: no licence headers, nothing minified or generated, and one copy of each.
-- The limits on lines and on letters are those of Data-Juicer's recipe for RedPajama's code.
COPY (
  WITH sources AS (
    SELECT * REPLACE (clean_email(clean_copyright(text)) AS text)
    FROM 'data/code.jsonl'
    WHERE left(text, 500) NOT ILIKE '%do not edit%'
      AND maximum_line_length_filter(text, max_len => 1000)
      AND average_line_length_filter(text, max_len => 100)
      AND alphanumeric_filter(text, min_ratio => 0.25)
  )
  SELECT * FROM dedup_minhash(sources, tokenization => 'punctuation', lowercase => false)
) TO 'out/code.jsonl';
