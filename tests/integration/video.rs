//! Video and audio, through the FFmpeg that `scripts/install-media` installs.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::media::reasons;
use crate::model_recipes::CHECKPOINTS;
use crate::scratch::{Outcome, Scratch, column, installed, lines};

/// The folder with the files of `tests/media/clips.py`.
pub static CLIPS: LazyLock<String> = LazyLock::new(|| {
    let folder = format!("{}/clips", env!("CARGO_TARGET_TMPDIR"));
    Outcome::of(Command::new("python3").args(["-B", "tests/media/clips.py", &folder])).ok();
    folder
});

/// A folder with `clips/`, and an `in.jsonl` with a row for each of these files.
fn scratch_of(paths: &[&str]) -> Scratch {
    let row = |(path, id)| json!({"id": id, "text": "A <__dj__video>", "videos": [path], "audios": [path]});
    let scratch = Scratch::with("in.jsonl", lines(paths.iter().zip(0..).map(row)));
    symlink(&*CLIPS, scratch.path("clips")).unwrap();
    scratch
}

fn clip(name: &str) -> Vec<u8> {
    fs::read(format!("{}/{name}", *CLIPS)).unwrap()
}

#[test]
fn the_operators_agree_with_data_juicer() {
    let arguments = ["-B", "tests/media/compare.py", env!("CARGO_BIN_EXE_dj-sql"), &CLIPS];
    Outcome::of(Command::new("python3").args(arguments)).ok();
}

#[test]
fn a_bad_file_costs_its_row() {
    let cut = ["h264.mp4", "fragmented.mp4", "vp9.webm", "mpeg4.avi", "mono.wav"];
    let scratch =
        scratch_of(&[&cut[..], &["absent.mp4", "text.mp4", "list.mp4", "clips/h264.mp4"]].concat());
    cut.iter().for_each(|name| scratch.write(name, &clip(name)[..clip(name).len() * 3 / 4]));
    scratch.write("text.mp4", "words");
    // FFmpeg would follow this to a file that the row does not name.
    scratch.write("list.mp4", format!("#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:3,\n{}/h264.mp4\n#EXT-X-ENDLIST\n", *CLIPS));
    for step in [
        "video_duration_filter",
        "video_deduplicator",
        "video_extract_frames_mapper",
        "audio_duration_filter",
    ] {
        scratch.recipe(&format!("process: [{step}]"), &[]).ok();
        assert_eq!(scratch.totals(), [9, 1, 0, 8], "{step}");
        let reasons = reasons(&scratch);
        assert!(reasons[..5].iter().all(|it| it.contains("cut short")), "{step}: {reasons:#?}");
    }
    let silent = scratch.sql("SELECT audio_duration('clips/silent.mp4')");
    silent.fails(1, &["silent.mp4: it has no audio track"]);
}

#[test]
fn a_name_is_never_an_option_or_a_protocol() {
    let names = ["-i", "-y.mp4", "pipe:0", "concat:a|b", "a b'$(c)%d.mp4", "片.MP4"];
    let scratch = scratch_of(&names);
    names.iter().for_each(|name| scratch.write(name, clip("mpeg4.avi")));
    let steps = "[video_resize_resolution_mapper: {max_width: 80}, video_resolution_filter: {max_width: 80}]";
    scratch.recipe(&format!("export_path: o.jsonl\nprocess: {steps}"), &[]).ok();
    assert_eq!(scratch.totals(), [6, 6, 0, 0]);
}

#[test]
fn text_needs_no_ffmpeg_and_video_says_how_to_get_it() {
    let scratch = scratch_of(&["clips/h264.mp4"]);
    let run = |sql| {
        Outcome::of(scratch.command(&["-c", sql]).env("PATH", "").env_remove("DJ_SQL_FFMPEG"))
    };
    run("SELECT text_len(text), audio_sizes(audios) FROM 'in.jsonl'").ok();
    run("SELECT video_duration(videos) FROM 'in.jsonl'")
        .fails(1, &["need FFmpeg", "DJ_SQL_FFMPEG"]);
}

#[test]
fn a_decoder_that_hangs_or_crashes_costs_its_row() {
    let scratch = scratch_of(&["hang.avi", "crash.avi", "clips/mpeg4.avi"]);
    scratch.write("hang.avi", "hang");
    scratch.write("crash.avi", "crash");
    // Stand-ins, which misbehave on those two files and else run the real programs.
    for program in ["ffmpeg", "ffprobe"] {
        let script = format!(
            "#!/bin/sh\nfor word; do case $word in file:*) case $(head -c 5 \"${{word#file:}}\") in\n\
             hang) exec sleep 600;; crash) kill -SEGV $$;; esac;; esac; done\nexec {program} \"$@\"\n"
        );
        scratch.write(&format!("bin/{program}"), script);
        fs::set_permissions(
            scratch.path(&format!("bin/{program}")),
            fs::Permissions::from_mode(0o755),
        )
        .unwrap();
    }
    scratch.recipe("process: [video_motion_score_filter]", &["--print-sql"]).ok();
    let mut command = scratch.command(&["process", "--config", "recipe.yaml"]);
    Outcome::of(command.envs([("DJ_SQL_FFMPEG", "bin"), ("DJ_SQL_MEDIA_TIMEOUT", "5")])).ok();
    assert_eq!(scratch.totals(), [3, 1, 0, 2]);
    let reasons = reasons(&scratch);
    assert!(
        reasons[0].contains("no progress for 5 s") && reasons[1].contains("SIGSEGV"),
        "{reasons:?}"
    );
}

#[test]
fn a_splitter_accounts_for_its_rows_and_later_steps_read_its_clips() {
    let scratch = scratch_of(&["clips/mpeg4.avi"]);
    scratch.write("in.jsonl", scratch.read("in.jsonl") + "{\"id\": 1, \"text\": \"none\"}\n");
    let steps = "[video_split_by_duration_mapper: {split_duration: 2, video_backend: av}, video_duration_filter]";
    let rows = scratch.recipe_and_its_sql(&format!("keep_stats_in_res_ds: true\nprocess: {steps}"));
    assert_eq!(
        scratch.steps(),
        ["video_split_by_duration_mapper 2>3", "video_duration_filter 3>3"]
    );
    let seconds =
        Value::from_iter(rows.iter().map(|it| it["__dj__stats__"]["video_duration"].clone()));
    assert_eq!(seconds, json!([[3.0], [2.0, 1.0], []]));
    let texts = ["A <__dj__video>", "A <__dj__video><__dj__video><|__dj__eoc|>", "none"];
    assert_eq!(column(&rows, "text"), json!(texts));
}

#[test]
fn a_resized_video_keeps_its_sound() {
    let scratch = scratch_of(&["clips/h264.mp4"]);
    let sql = "SELECT audio_duration(video_resize_resolution(videos, max_width => 80)) AS it FROM 'in.jsonl'";
    assert!((scratch.query(sql)[0]["it"][0].as_f64().unwrap() - 3.0).abs() < 0.1);
}

/// The image filters are held to transformers, so the video filters are held to them.
#[test]
fn a_model_scores_a_video_as_it_scores_its_frames() {
    let scratch = scratch_of(&["clips/long.mp4", "clips/scenes.mp4"]);
    for (name, index) in ["long", "scenes"].iter().zip(0..) {
        let (input, output) = (format!("clips/{name}.mp4"), format!("{index}-%d.png"));
        let arguments =
            ["-v", "error", "-skip_frame", "nokey", "-i", &input, "-fps_mode", "passthrough"];
        let mut ffmpeg = Command::new("ffmpeg");
        Outcome::of(ffmpeg.current_dir(scratch.path("")).args(arguments).args([
            "-sws_flags",
            "bilinear",
            &output,
        ]))
        .ok();
    }
    let frames = "array_transform(generate_series(1, CASE id WHEN 0 THEN 18 ELSE 3 END), it -> id || '-' || it || '.png')";
    let models = &*CHECKPOINTS;
    for (of_video, of_frames, model) in [
        (
            "video_nsfw_score(videos",
            "array_max(image_nsfw_score(frames",
            format!("hf_nsfw_model => '{models}/vit'"),
        ),
        (
            "video_watermark_prob(videos",
            "array_max(image_watermark_prob(frames",
            format!("hf_watermark_model => '{models}/vit'"),
        ),
        (
            "video_frames_aesthetics_score(videos",
            "array_max(image_aesthetics_scores(frames",
            format!("hf_scorer_model => '{models}/aesthetics-predictor-v2-linear'"),
        ),
        (
            "video_frames_text_similarity(videos, text",
            "array_max(image_text_similarity(frames, 'A ' || repeat('<__dj__image>', 18), reduce_mode => 'max'",
            format!("hf_clip => '{models}/clip', vertical_flip => true"),
        ),
    ] {
        let rows = scratch.query(&format!(
            "SELECT {of_video}, {model}, reduce_mode => 'max', frame_sampling_method => 'all_keyframes', batch_size => 5) AS video,
                    {of_frames}, {model})) AS frames
             FROM (SELECT *, {frames} AS frames FROM 'in.jsonl')"
        ));
        assert_eq!(rows.len(), 2);
        assert_ne!(rows[0]["frames"], rows[1]["frames"]);
        for row in rows {
            let (video, frames) =
                (row["video"][0].as_f64().unwrap(), row["frames"].as_f64().unwrap());
            assert!((video - frames).abs() < 1e-4, "{of_video}: {row}");
        }
    }
}

#[test]
fn filters_read_the_frames_that_an_earlier_step_has_extracted() {
    let scratch = scratch_of(&["clips/mjpeg.mov"]);
    let steps = |field: &str| {
        format!(
            "keep_stats_in_res_ds: true\nprocess: [video_extract_frames_mapper: {{frame_sampling_method: all_frames}}, \
             video_motion_score_filter: {{{field} sampling_fps: 5}}, video_nsfw_filter: {{{field} hf_nsfw_model: {}/vit, max_score: 1}}]",
            *CHECKPOINTS
        )
    };
    let [of_frames, of_file] = ["frame_field: video_frames,", ""]
        .map(|it| scratch.recipe_and_its_sql(&steps(it)).remove(0));
    assert_eq!(of_frames["video_frames"][0].as_array().unwrap().len(), 5);
    let motion = |row: &Value| row["__dj__stats__"]["video_motion_score"][0].as_f64().unwrap();
    // From a file, the second frame is also compared with itself: five pairs, and not four.
    assert!(
        (motion(&of_frames) * 0.8 / motion(&of_file) - 1.0).abs() < 0.05,
        "{of_frames} {of_file}"
    );
}

#[test]
fn speech_is_transcribed_from_a_video() {
    let speech = installed("speech/en-0880.wav");
    let scratch = scratch_of(&["talk.mkv", "clips/silent.mp4"]);
    let arguments =
        ["-v", "error", "-i", "clips/silent.mp4", "-i", &speech, "-c", "copy", "talk.mkv"];
    Outcome::of(Command::new("ffmpeg").current_dir(scratch.path("")).args(arguments)).ok();
    let rows = scratch.query(
        "SELECT transcribe(videos[1], model => 'openai/whisper-tiny') AS it FROM 'in.jsonl'",
    );
    assert!(rows[0]["it"].as_str().unwrap().contains("young man"), "{rows:?}");
    assert_eq!(scratch.totals(), [2, 1, 0, 1]);
}
