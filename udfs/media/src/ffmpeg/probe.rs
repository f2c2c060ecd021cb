//! What ffprobe says of a file.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use dj_sql_core::Access;
use serde_json::Value;

use super::{Call, PROCESS_BYTES};
use crate::Failure;

/// The container, and its first video stream that is not cover art.
#[derive(Debug, Clone)]
pub(crate) struct Probe {
    /// The names of the demuxer, such as `matroska,webm`.
    pub format: String,
    /// Empty if there is no video, and then all below is 0.
    pub codec: String,
    pub width: u32,
    pub height: u32,
    pub seconds: f64,
    /// On average.
    pub frame_rate: f64,
    /// If the container says.
    pub frames: Option<u64>,
    /// The degrees by which a player turns it against the clock, from 0 to 359.
    pub rotation: i64,
}

/// ffprobe writes most numbers as text, some as fractions.
fn number(value: &Value) -> Option<f64> {
    let number = match value.as_str().map(|text| (text, text.split_once('/'))) {
        Some((_, Some((above, below)))) => {
            above.parse::<f64>().ok()? / below.parse::<f64>().ok()?
        }
        Some((text, None)) => text.parse().ok()?,
        None => value.as_f64()?,
    };
    Some(number).filter(|it| it.is_finite() && *it != 0.0)
}

fn ffprobe<'a>(file: &Arc<File>, entries: &str, access: &'a Access) -> Result<Call<'a>, Failure> {
    Ok(Call::of("ffprobe", access)?
        .with(["-select_streams", "V:0", "-show_entries", entries])
        .input(file))
}

impl Probe {
    pub fn of(file: &Arc<File>, access: &Access) -> Result<Self, Failure> {
        let entries = "format=format_name,duration:stream=codec_name,width,height,duration,\
                       avg_frame_rate,r_frame_rate,nb_frames:stream_side_data=rotation";
        let _share = access.memory.take(PROCESS_BYTES);
        let (mut running, mut json) =
            (ffprobe(file, entries, access)?.with(["-of", "json"]).start()?, Vec::new());
        running.by_ref().take(1 << 20).read_to_end(&mut json)?;
        running.finish()?;
        let answer: Value = serde_json::from_slice(&json)?;
        let (format, stream) = (&answer["format"], &answer["streams"][0]);
        let sides = stream["side_data_list"].as_array().into_iter().flatten();
        let rotation = sides.filter_map(|it| number(&it["rotation"])).sum::<f64>();
        let rate = number(&stream["avg_frame_rate"]).or(number(&stream["r_frame_rate"]));
        Ok(Self {
            format: format["format_name"].as_str().unwrap_or_default().to_owned(),
            codec: stream["codec_name"].as_str().unwrap_or_default().to_owned(),
            width: number(&stream["width"]).unwrap_or(0.0) as u32,
            height: number(&stream["height"]).unwrap_or(0.0) as u32,
            seconds: number(&stream["duration"]).or(number(&format["duration"])).unwrap_or(0.0),
            frame_rate: rate.unwrap_or(0.0),
            frames: number(&stream["nb_frames"]).map(|it| it as u64),
            rotation: (rotation.round() as i64).rem_euclid(360),
        })
    }

    /// Calls `each` with every packet's time, and whether it is a key frame. Gives the time at which
    /// the file starts.
    pub fn packets(
        file: &Arc<File>,
        access: &Access,
        mut each: impl FnMut(f64, bool),
    ) -> Result<f64, Failure> {
        let entries = "packet=pts_time,dts_time,flags:format=start_time";
        let _share = access.memory.take(PROCESS_BYTES);
        let mut lines =
            BufReader::new(ffprobe(file, entries, access)?.with(["-of", "csv"]).start()?);
        let mut start = 0.0;
        for line in lines.by_ref().lines() {
            match Vec::from_iter(line?.split(','))[..] {
                // One that is marked to be discarded is only there to decode others.
                ["packet", shown, decoded, flags, ..] if !flags.contains('D') => {
                    each(shown.parse().or(decoded.parse()).unwrap_or(0.0), flags.contains('K'))
                }
                ["format", time, ..] => start = time.parse().unwrap_or(0.0),
                _ => {}
            }
        }
        lines.into_inner().finish().map(|()| start)
    }

    /// The muxer and the extension for a new file of the same kind. Rare kinds become Matroska.
    pub fn container(&self) -> (&'static str, &'static str) {
        match (self.format.split(',').next().unwrap_or_default(), self.codec.as_str()) {
            ("mov", "") => ("ipod", "m4a"),
            ("mov", "h264" | "hevc" | "av1" | "vp9" | "mpeg4") => ("mp4", "mp4"),
            ("mov", _) => ("mov", "mov"),
            ("matroska", "vp8" | "vp9") => ("webm", "webm"),
            ("avi", _) => ("avi", "avi"),
            ("gif", _) => ("gif", "gif"),
            ("wav", _) => ("wav", "wav"),
            ("flac", _) => ("flac", "flac"),
            ("mp3", _) => ("mp3", "mp3"),
            ("ogg", "") => ("ogg", "ogg"),
            (_, "") => ("matroska", "mka"),
            _ => ("matroska", "mkv"),
        }
    }
}
