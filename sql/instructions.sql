-- Chats for instruction tuning: no personal data, a real answer, and each question once.
COPY (
  WITH chats AS (
    SELECT * REPLACE (pii_redaction(messages) AS messages),
           messages[1]['content'] AS question,
           messages[-1]['content'] AS answer
    FROM 'data/chats.jsonl'
    WHERE messages[-1]['role'] = 'assistant'
  ),
  good AS (
    SELECT * FROM chats
    WHERE text_length_filter(answer, min_len => 2)
      AND word_repetition_filter(answer, rep_len => 5, max_ratio => 0.5)
  )
  SELECT * EXCEPT (question, answer)
  FROM dedup_exact(good, text_key => question, lowercase => true, ignore_non_character => true)
) TO 'out/instructions.jsonl';
