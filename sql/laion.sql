-- Pairs of an image and a caption, after LAION-400M (arXiv 2111.02114): a caption of five characters,
-- a file of 5 KB, and a CLIP similarity of 0.3. The cheap tests come first, and read only headers.
-- For a table of URLs, run it with --fetch-urls.
COPY (
  WITH plausible AS (
    SELECT * REPLACE (whitespace_normalization(fix_unicode(caption)) AS caption)
    FROM 'data/pictures.jsonl'
    WHERE text_length_filter(caption, min_len => 5)
      AND image_shape_filter(image, min_width => 200, min_height => 200)
      AND image_aspect_ratio_filter(image, min_ratio => 0.5, max_ratio => 2)
      AND image_size_filter(image, min_size => '5KB')
  ),
  scored AS (
    SELECT *,
           image_text_similarity(image, '<__dj__image> ' || caption)[1] AS similarity,
           image_nsfw_score(image)[1] AS nsfw,
           image_aesthetics_scores(image)[1] AS aesthetics
    FROM image_deduplicator(plausible, image_key => image, hamming_distance => 4)
  )
  SELECT * FROM scored WHERE similarity >= 0.3 AND nsfw < 0.5
) TO 'out/laion.parquet';
