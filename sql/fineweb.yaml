# A pipeline in the style of FineWeb's, for extracted text. It needs the language model:
#   dj-sql assets fetch --config sql/fineweb.yaml
dataset_path: data/web.jsonl
export_path: out/fineweb.jsonl

process:
  # `dj-sql ops url_filter` tells how to use FineWeb's own block lists.
  - url_filter:
      use_integrated_lists: false
      extra_domains: [example.net]
  - language_id_score_filter:
      lang: en
      min_score: 0.65
  - gopher_repetition_filter:
  - gopher_quality_filter:
  - c4_quality_filter:
      filter_no_terminal_punct: false
  - fineweb_quality_filter:
  - document_minhash_deduplicator:
      num_permutations: 112
      num_bands: 14
      num_rows_per_band: 8
  - clean_email_mapper:
      repl: email@example.com
  - clean_ip_mapper:
