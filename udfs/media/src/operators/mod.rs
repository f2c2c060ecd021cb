//! One file for each operator.

mod audio_add_gaussian_noise;
mod audio_duration;
mod audio_nmf_snr;
mod ffmpeg_wrapped;
mod file_size;
mod image_aspect_ratio;
mod image_blur;
mod image_deduplicator;
mod image_shape;
mod image_subplot;
mod video_aspect_ratio;
mod video_deduplicator;
mod video_duration;
mod video_extract_frames;
mod video_motion_score;
mod video_remove_watermark;
mod video_resize_aspect_ratio;
mod video_resize_resolution;
mod video_resolution;
mod video_split_by_duration;
mod video_split_by_key_frame;
mod video_split_by_scene;

use dj_sql_core::Definition;

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    vec![
        Definition::analyzer::<audio_add_gaussian_noise::AudioAddGaussianNoise>(),
        Definition::analyzer::<audio_duration::AudioDuration>(),
        Definition::analyzer::<audio_nmf_snr::AudioNmfSnr>(),
        Definition::analyzer::<ffmpeg_wrapped::Wrapped<ffmpeg_wrapped::Audios>>(),
        Definition::analyzer::<ffmpeg_wrapped::Wrapped<ffmpeg_wrapped::Videos>>(),
        Definition::analyzer::<file_size::FileSize<file_size::Audios>>(),
        Definition::analyzer::<file_size::FileSize<file_size::Images>>(),
        Definition::analyzer::<image_aspect_ratio::ImageAspectRatio>(),
        Definition::analyzer::<image_blur::ImageBlur>(),
        Definition::deduplicator::<image_deduplicator::ImageDeduplicator>(),
        Definition::analyzer::<image_deduplicator::ImageHash>(),
        Definition::analyzer::<image_shape::ImageShape>(),
        Definition::analyzer::<image_subplot::ImageSubplot>(),
        Definition::analyzer::<video_aspect_ratio::VideoAspectRatio>(),
        Definition::deduplicator::<video_deduplicator::VideoDeduplicator>(),
        Definition::analyzer::<video_deduplicator::VideoHash>(),
        Definition::analyzer::<video_duration::VideoDuration>(),
        Definition::analyzer::<video_extract_frames::VideoExtractFrames>(),
        Definition::analyzer::<video_motion_score::VideoMotionScore>(),
        Definition::analyzer::<video_remove_watermark::VideoRemoveWatermark>(),
        Definition::analyzer::<video_resize_aspect_ratio::VideoResizeAspectRatio>(),
        Definition::analyzer::<video_resize_resolution::VideoResizeResolution>(),
        Definition::analyzer::<video_resolution::VideoResolution>(),
        Definition::analyzer::<video_split_by_duration::VideoSplitByDuration>(),
        Definition::analyzer::<video_split_by_key_frame::VideoSplitByKeyFrame>(),
        Definition::analyzer::<video_split_by_scene::VideoSplitByScene>(),
    ]
}
