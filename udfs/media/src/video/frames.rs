//! Decodes some of a video's frames, one at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use dj_sql_core::OperatorError;
use image::RgbImage;

use crate::container::Video;
use crate::ffmpeg::{Call, PROCESS_BYTES};
use crate::image::check_size;
use crate::{Failure, MediaFile};

/// For each pixel: a decoder's reference frames, and the RGB copies on their way here.
pub(super) const DECODER_BYTES: u64 = 40;
/// Frames that are further apart are sought, each by a process of its own.
const SEEK_SECONDS: f64 = 15.0;
/// So that a frame at exactly the time that is wanted counts as at or after it.
const SLACK: f64 = 1e-6;
/// As PyAV and OpenCV convert, whatever matrix the file names.
const TO_RGB: &str = "scale=in_color_matrix=bt601:flags=bilinear,format=rgb24";

/// Which frames.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub enum Pick {
    /// All of them.
    All,
    /// Those that decode alone.
    KeyFrames,
    /// So many, evenly spaced from the first to the last. One alone is from the middle.
    Uniform(u64),
    /// In each whole span of so many seconds, that many in the same way, or else the first.
    Spans(f64, Option<u64>),
    /// The second frame and every so many, turned as a player shows them.
    Strides(u64),
}

/// One run of the decoder.
#[derive(Default)]
struct Pass {
    before_input: Vec<String>,
    /// With a final comma.
    filters: String,
    count: Option<u64>,
}

impl Pass {
    /// `count` frames, each the first that is left at or after `time`, an expression in `selected_n`.
    fn at(time: &str, count: u64, video: &Video) -> Self {
        // The last frame is repeated, because it is shown before the time at which the video ends.
        let pad = format!("tpad=stop_mode=clone:stop_duration={:.3}", video.seconds + 1.0);
        let filters = format!("{pad},select='gte(t,{time}-{SLACK})',");
        Self { before_input: Vec::new(), filters, count: Some(count) }
    }
}

impl Pick {
    /// How often the frame with this index is given. One that ends a span also starts the next.
    fn copies(self, index: u64, pass: &Pass) -> usize {
        let is_inner = index > 0 && Some(index + 1) != pass.count;
        let is_shared =
            matches!(self, Self::Spans(_, Some(count @ 2..)) if index.is_multiple_of(count - 1));
        if is_inner && is_shared { 2 } else { 1 }
    }

    fn passes(self, video: &Video) -> Vec<Pass> {
        // The time of the first of `count` frames in so many seconds, and the step to the next.
        let spread = |count: u64, seconds: f64| match count {
            ..=1 => (seconds / 2.0, 0.0),
            _ => (0.0, seconds / (count - 1) as f64),
        };
        match self {
            Self::All => vec![Pass::default()],
            Self::KeyFrames => {
                vec![Pass {
                    before_input: vec!["-skip_frame".into(), "nokey".into()],
                    ..Pass::default()
                }]
            }
            Self::Strides(step) => {
                vec![Pass {
                    filters: format!("select='eq(n,1)+not(mod(n,{step}))',"),
                    ..Pass::default()
                }]
            }
            Self::Spans(seconds, count) => {
                let spans = ((video.seconds / seconds).ceil() - 1.0) as u64;
                let (first, step, total) = match count {
                    None => (0.0, seconds, spans),
                    Some(..=1) => (seconds / 2.0, seconds, spans),
                    Some(count) => (
                        0.0,
                        spread(count, seconds).1,
                        spans.saturating_mul(count - 1).saturating_add(1),
                    ),
                };
                let total = total.min(video.frames.unwrap_or(u64::MAX));
                Vec::from_iter(
                    (spans > 0)
                        .then(|| Pass::at(&format!("{first}+selected_n*{step}"), total, video)),
                )
            }
            Self::Uniform(count) => {
                let count = count.min(video.frames.unwrap_or(u64::MAX)).max(1);
                let (first, step) = spread(count, video.seconds);
                if first.max(step) <= SEEK_SECONDS {
                    return vec![Pass::at(&format!("{first}+selected_n*{step}"), count, video)];
                }
                let pass = |time: f64| Pass {
                    // From a key frame that is surely earlier, also where the sound outlasts the picture.
                    before_input: vec![
                        "-noaccurate_seek".into(),
                        "-ss".into(),
                        format!("{:.3}", (time - 1.0).max(0.0)),
                    ],
                    ..Pass::at(&time.to_string(), 1, video)
                };
                (0..count).map(|index| pass(first + index as f64 * step)).collect()
            }
        }
    }
}

impl MediaFile<'_> {
    /// Calls `each` with the frames, in order. It may take `spare` bytes for each pixel of one.
    pub fn frames(
        &self,
        pick: Pick,
        spare: u64,
        mut each: impl FnMut(&mut RgbImage) -> Result<(), OperatorError>,
    ) -> Result<(), OperatorError> {
        let video = self.video()?;
        self.reading("video", || {
            let (file, pixels) =
                (self.for_ffmpeg()?, u64::from(video.width) * u64::from(video.height));
            let _share = self.access.memory.take(PROCESS_BYTES + pixels * (DECODER_BYTES + spare));
            let mut passes = pick.passes(&video);
            let mut count = 0;
            for pass in &passes {
                count += self.decode(&file, pass, pick, &mut each)?;
            }
            if count == 0 && pick == Pick::KeyFrames {
                passes = vec![Pass { count: Some(1), ..Pass::default() }];
                count = self.decode(&file, &passes[0], pick, &mut each)?;
            }
            if count == 0 && !passes.is_empty() {
                Err("it has no frame that can be decoded".into())
            } else {
                Ok(())
            }
        })
    }

    fn decode(
        &self,
        file: &Arc<File>,
        pass: &Pass,
        pick: Pick,
        each: &mut impl FnMut(&mut RgbImage) -> Result<(), OperatorError>,
    ) -> Result<u64, Failure> {
        let call =
            Call::ffmpeg(self.access)?.with(["-copyts", "-start_at_zero"]).with(&pass.before_input);
        let turns = matches!(pick, Pick::Strides(_));
        let call = call.with((!turns).then_some("-noautorotate")).input(file);
        let call = call.with([
            "-map",
            "0:V:0",
            "-vf",
            &format!("{}{TO_RGB}", pass.filters),
            "-c:v",
            "ppm",
        ]);
        let call =
            call.with(pass.count.iter().flat_map(|it| ["-frames:v".to_owned(), it.to_string()]));
        let mut output = BufReader::new(call.every_frame_once().stream("image2pipe")?);
        let (mut frame, mut count) = (RgbImage::default(), 0);
        while let Some((width, height)) = next_size(&mut output)? {
            check_size(width, height, self.access.max_pixels)?;
            if frame.dimensions() != (width, height) {
                frame = RgbImage::new(width, height);
            }
            match output.read_exact(&mut frame) {
                Err(why) if why.kind() == std::io::ErrorKind::UnexpectedEof => break,
                result => result?,
            }
            (0..pick.copies(count, pass)).try_for_each(|_| each(&mut frame))?;
            count += 1;
        }
        output.into_inner().finish().map(|()| count)
    }
}

/// Reads the three lines that come before the samples of a PPM image, unless there are no more.
fn next_size(output: &mut impl BufRead) -> Result<Option<(u32, u32)>, Failure> {
    let mut header = String::new();
    for _ in 0..3 {
        output.by_ref().take(32).read_line(&mut header)?;
    }
    Ok(match Vec::from_iter(header.split_whitespace())[..] {
        ["P6", width, height, "255"] => Some((width.parse()?, height.parse()?)),
        _ => None,
    })
}
