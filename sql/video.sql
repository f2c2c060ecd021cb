-- Clips for a video model: one copy of each video, cut at its scenes, and of those the ones that
-- move and fit their caption. The clips go to out/clips.
COPY (
  WITH usable AS (
    SELECT * FROM 'data/videos.jsonl'
    WHERE video_resolution_filter(videos, min_height => 120)
      AND video_aspect_ratio_filter(videos, min_ratio => '9/16', max_ratio => '16/9')
  ),
  scenes AS (
    SELECT id, caption, unnest(videos) AS clip
    FROM video_split_by_scene(video_deduplicator(usable), save_dir => 'out/clips')
  )
  SELECT *, video_frames_aesthetics_score(clip)[1] AS aesthetics
  FROM scenes
  WHERE video_duration_filter(clip, min_duration => 1, max_duration => 60)
    AND video_motion_score_filter(clip, min_score => 0.25)
    AND video_nsfw_filter(clip, frame_sampling_method => 'uniform')
    AND video_frames_text_similarity_filter(clip, '<__dj__video> ' || caption, min_score => 0.2,
                                            frame_sampling_method => 'uniform')
) TO 'out/video.jsonl';
