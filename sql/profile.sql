-- How long and how repetitive is each topic? A look like this is where thresholds come from.
SELECT meta['topic'] AS topic,
       count(*) AS docs,
       median(num_words(text)) AS median_words,
       round(max(char_rep_ratio(text)), 2) AS max_repetition
FROM 'data/docs.jsonl'
GROUP BY topic
ORDER BY topic;
