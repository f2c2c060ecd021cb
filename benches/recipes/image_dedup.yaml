# Perceptual deduplication; the first of each group stays.
project_name: bench-image_dedup
dataset_path: corpus.jsonl
export_path: out/image_dedup.jsonl
np: 2
use_cache: false

process:
  - image_deduplicator: {method: phash}
