project_name: bench-dedup_exact
dataset_path: corpus.jsonl
export_path: out/dedup_exact.jsonl
np: 2
use_cache: false

process:
  - image_deduplicator: {method: phash}
