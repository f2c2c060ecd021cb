# Three filters that need only a file's header and its size.
project_name: bench-image_filters
dataset_path: corpus.jsonl
export_path: out/image_filters.jsonl
np: 2
use_cache: false

process:
  - image_aspect_ratio_filter: {min_ratio: 0.5, max_ratio: 2.0}
  - image_shape_filter: {min_width: 256, min_height: 256}
  - image_size_filter: {max_size: 124KB}
