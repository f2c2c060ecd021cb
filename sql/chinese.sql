-- Chinese web text, in simplified characters. It has no spaces, so all is measured by characters.
COPY (
  WITH cleaned AS (
    SELECT * REPLACE (
      whitespace_normalization(chinese_convert(clean_links(clean_html(text)), mode => 't2s')) AS text
    )
    FROM 'data/chinese.jsonl'
  ),
  good AS (
    SELECT * FROM cleaned
    WHERE text_length_filter(text, min_len => 50)
      AND character_repetition_filter(text, rep_len => 5, max_ratio => 0.3)
      AND length(regexp_replace(text, '\P{Han}', '', 'g')) > 0.3 * length(text)
  )
  SELECT * FROM dedup_minhash(good, tokenization => 'character')
) TO 'out/chinese.jsonl';
