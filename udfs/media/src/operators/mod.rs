//! One file for each operator.

dj_sql_core::operators! {
    mod audio_add_gaussian_noise => analyzer AudioAddGaussianNoise;
    mod audio_duration => analyzer AudioDuration;
    mod audio_nmf_snr => analyzer AudioNmfSnr;
    mod ffmpeg_wrapped => analyzer Wrapped<Audios>, analyzer Wrapped<Videos>;
    mod file_size => analyzer FileSize<Audios>, analyzer FileSize<Images>;
    mod image_aspect_ratio => analyzer ImageAspectRatio;
    mod image_blur => analyzer ImageBlur;
    mod image_deduplicator => deduplicator ImageDeduplicator, analyzer ImageHash;
    mod image_shape => analyzer ImageShape;
    mod image_subplot => analyzer ImageSubplot;
    mod video_aspect_ratio => analyzer VideoAspectRatio;
    mod video_deduplicator => deduplicator VideoDeduplicator, analyzer VideoHash;
    mod video_duration => analyzer VideoDuration;
    mod video_extract_frames => analyzer VideoExtractFrames;
    mod video_motion_score => analyzer VideoMotionScore;
    mod video_remove_watermark => analyzer VideoRemoveWatermark;
    mod video_resize_aspect_ratio => analyzer VideoResizeAspectRatio;
    mod video_resize_resolution => analyzer VideoResizeResolution;
    mod video_resolution => analyzer VideoResolution;
    mod video_split_by_duration => analyzer VideoSplitByDuration;
    mod video_split_by_key_frame => analyzer VideoSplitByKeyFrame;
    mod video_split_by_scene => analyzer VideoSplitByScene;
}
