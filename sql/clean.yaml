# A Data-Juicer recipe. Run from the top of the repository: dj-sql process --config sql/clean.yaml
dataset_path: data/docs.jsonl
export_path: out/clean.jsonl

process:
  - fix_unicode_mapper:
  - clean_email_mapper:
  - clean_links_mapper:
  - whitespace_normalization_mapper:
  - words_num_filter:
      min_num: 20
  - special_characters_filter:
      max_ratio: 0.3
  - word_repetition_filter:
      rep_len: 5
      max_ratio: 0.3
  - document_deduplicator:
