"""Each operator with its arguments, and the files that it gets: one in a row, or those listed."""

from clips import SOUNDS, VIDEOS

ALL = list(VIDEOS)
SOME = ["h264.mp4", "rotated.mp4", "variable.mp4", "hevc.mp4", "vp9.webm", "mpeg4.avi"]
PAIR = [["h264.mp4", "hevc.mp4"]]
VIT = "google/vit-base-patch16-224"

CASES = [
    ("video_duration_filter", {"min_duration": 2.5}, ALL + PAIR),
    ("video_resolution_filter", {"min_width": 130, "any_or_all": "all"}, ALL + PAIR),
    ("video_aspect_ratio_filter", {"min_ratio": "3:4"}, ALL),
    ("video_motion_score_filter", {}, ALL),
    ("video_motion_score_filter", {"size": 48, "relative": True, "sampling_fps": 30}, SOME),
    ("video_deduplicator", {}, ALL + PAIR + PAIR),
    ("video_extract_frames_mapper", {}, ALL),
    ("video_extract_frames_mapper", {"frame_sampling_method": "uniform", "frame_num": 4}, ALL),
    ("video_extract_frames_mapper", {"frame_sampling_method": "uniform", "frame_num": 1}, SOME),
    ("video_extract_frames_mapper", {"frame_sampling_method": "all_frames"}, ["mjpeg.mov"]),
    (
        "video_extract_frames_mapper",
        {"frame_sampling_method": "uniform", "frame_num": 2, "duration": 1},
        ["h264.mp4"],
    ),
    ("video_split_by_duration_mapper", {"split_duration": 1.2}, [*SOME, "one.mp4", *PAIR]),
    (
        "video_split_by_duration_mapper",
        {"split_duration": 1.2, "overlap_duration": 0.4, "min_last_split_duration": 0.9}
        | {"video_backend": "av", "keep_original_sample": False},
        ["h264.mp4", "variable.mp4"],
    ),
    ("video_split_by_key_frame_mapper", {}, SOME),
    ("video_split_by_scene_mapper", {}, ["scenes.mp4", "h264.mp4", ["h264.mp4", "scenes.mp4"]]),
    ("video_resize_resolution_mapper", {"max_width": 101, "min_height": 90}, SOME),
    (
        "video_resize_resolution_mapper",
        {"max_width": 101, "min_height": 90, "force_original_aspect_ratio": "increase"},
        ["h264.mp4", "hevc.mp4", "av1.mp4"],
    ),
    (
        "video_resize_resolution_mapper",
        {"min_width": 150, "max_height": 130, "force_original_aspect_ratio": "decrease"}
        | {"force_divisible_by": 8},
        ["h264.mp4", "hevc.mp4", "h264.mkv"],
    ),
    ("video_resize_aspect_ratio_mapper", {}, ["h264.mp4", "av1.mp4", "h264.mkv"]),
    ("video_resize_aspect_ratio_mapper", {"strategy": "decrease"}, ["av1.mp4", "h264.mkv"]),
    ("video_remove_watermark_mapper", {"roi_strings": ["0,0,0.2,0.2"]}, ["logo.mp4"]),
    (
        "video_remove_watermark_mapper",
        {"roi_strings": ["[0, 0, 30, 20]"], "roi_type": "pixel"}
        | {"detection_method": "pixel_diversity"},
        ["logo.mp4"],
    ),
    (
        "video_ffmpeg_wrapped_mapper",
        {"filter_name": "crop", "filter_kwargs": {"w": "min(iw,64)", "h": 48}},
        ["h264.mp4", "rotated.mp4", "vp9.webm"],
    ),
    ("video_nsfw_filter", {"hf_nsfw_model": VIT}, ["hevc.mp4", "rotated.mp4"]),
    (
        "video_watermark_filter",
        {"hf_watermark_model": VIT, "frame_sampling_method": "uniform", "reduce_mode": "max"},
        [["variable.mp4", "scenes.mp4", "variable.mp4"]],
    ),
    ("audio_duration_filter", {"max_duration": 2.2}, list(SOUNDS)),
    ("audio_size_filter", {"min_size": "100KB"}, ["mono.wav"]),
    ("audio_nmf_snr_filter", {}, list(SOUNDS)),
    (
        "audio_add_gaussian_noise_mapper",
        {"p": 1, "min_amplitude": 0.1, "max_amplitude": 0.1001},
        ["mono.wav", "stereo.flac", "vorbis.ogg"],
    ),
    (
        "audio_ffmpeg_wrapped_mapper",
        {"filter_name": "atrim", "filter_kwargs": {"end": 1}},
        list(SOUNDS),
    ),
]

# Where the pictures differ on purpose, and only the rest is compared.
OTHER_PICTURES = {
    # Data-Juicer turns it upright, and then squeezes it into the size that it was stored in.
    ("video_resize_resolution_mapper", "rotated.mp4"),
    # Its decoder is left giving key frames only.
    ("video_extract_frames_mapper uniform", "av1.mp4"),
    # It rounds 2.4 s down to the frame before.
    ("video_split_by_key_frame_mapper", "mpeg4.avi"),
}


def rows(operator, entries, folder):
    kind = operator.split("_")[0]
    for number, entry in enumerate(entries):
        names = [entry] if isinstance(entry, str) else entry
        text = "".join(f"<__dj__{kind}> {name} " for name in names)
        yield {"id": number, "text": text, f"{kind}s": [str(folder / name) for name in names]}


def saving(operator, folder):
    """The argument that says where new files go."""
    key = "frame_dir" if "extract" in operator else "save_dir"
    return {key: str(folder)} if operator.endswith("mapper") else {}
