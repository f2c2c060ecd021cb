# Three filters that need only a video's header.
project_name: bench-video_filters
dataset_path: corpus.jsonl
export_path: out/video_filters.jsonl
np: 2
use_cache: false

process:
  - video_duration_filter: {min_duration: 2}
  - video_resolution_filter: {min_height: 240}
  - video_aspect_ratio_filter: {min_ratio: 9/16, max_ratio: 21/9}
