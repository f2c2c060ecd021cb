//! Has FFmpeg make new files of a video or a sound.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use dj_sql_core::OperatorError;
use image::RgbImage;
use serde_json::Value;

use super::Pick;
use super::frames::DECODER_BYTES;
use crate::content::{Content, GULP};
use crate::ffmpeg::{Call, PROCESS_BYTES, Probe};
use crate::produce::Product;
use crate::{Failure, MediaFile, Source};

/// For each pixel, the frames that an encoder looks ahead to.
const ENCODER_BYTES: u64 = 200;

/// How a part is taken out of a video.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub(crate) enum Cut {
    /// Quickly and without loss, but from the key frame before its start.
    Copy,
    /// At the very frames.
    Encode,
}

/// What FFmpeg is told, beside its files.
#[derive(Default)]
pub(crate) struct Options {
    pub before_input: Vec<String>,
    pub before_output: Vec<String>,
    /// The pixels in a new frame, if that may be larger than the old.
    pub pixels: u64,
    /// Whether it is to be MP4 if its codecs allow. Only that can hide the frames before a cut.
    pub prefers_mp4: bool,
}

pub(crate) struct Editor<'a> {
    pub file: &'a MediaFile<'a>,
    pub product: &'a Product<'a>,
}

/// The path of the video at the width and height that `size` gives for its own, if any.
pub(crate) fn resized(
    file: &MediaFile<'_>,
    operator: &'static str,
    save_dir: &Option<String>,
    size: impl Fn([f64; 2]) -> Option<[f64; 2]>,
) -> Result<Value, OperatorError> {
    let video = file.video()?;
    let size =
        size([video.width, video.height].map(f64::from)).map(|it| it.map(|side| side as u32));
    if let (None, Source::Path(path)) = (size, file.source) {
        return Ok(path.into());
    }
    let editor = Editor { file, product: &Product::new(file, operator, size, save_dir)? };
    size.map_or_else(|| editor.unchanged(), |[width, height]| editor.scale(width, height))
}

impl Editor<'_> {
    /// The path of the file as it is.
    pub fn unchanged(&self) -> Result<Value, OperatorError> {
        self.product
            .unchanged(|| Ok(self.file.reading("file", || self.file.probe())?.container().1))
    }

    /// Saves a file that FFmpeg has written, under a name that has this ending.
    pub fn keep(&self, ending: &str, made: Arc<File>) -> Result<Value, OperatorError> {
        self.product.save(ending, Content::File(made, u64::MAX).reader(GULP))
    }

    /// Saves what FFmpeg makes of the file, in a container of the same kind.
    pub fn convert(&self, suffix: &str, options: &Options) -> Result<Value, OperatorError> {
        let (made, extension) = self.file.reading("file", || {
            let (probe, input, access) =
                (self.file.probe()?, self.file.for_ffmpeg()?, self.file.access);
            let pixels = options.pixels.max(u64::from(probe.width) * u64::from(probe.height));
            let _share =
                access.memory.take(PROCESS_BYTES + pixels * (DECODER_BYTES + ENCODER_BYTES));
            let write = |(muxer, extension)| -> Result<_, Failure> {
                let call = Call::ffmpeg(access)?.with(&options.before_input).input(&input);
                Ok((
                    call.with(codecs(&probe, muxer)).with(&options.before_output).write(muxer)?,
                    extension,
                ))
            };
            match probe.container() {
                own if options.prefers_mp4 && own.0 != "mp4" => {
                    write(("mp4", "mp4")).or_else(|_| write(own))
                }
                own => write(own),
            }
        })?;
        self.keep(&format!("{suffix}.{extension}"), made)
    }

    /// The video at another stored size, with its sound and its rotation.
    fn scale(&self, width: u32, height: u32) -> Result<Value, OperatorError> {
        let allowed = crate::image::check_size(width, height, self.file.access.max_pixels);
        allowed.map_err(|why| OperatorError::new(format!("cannot make the new video: {why}")))?;
        let filter = format!("scale={width}:{height}");
        let before_output =
            ["-map", "0:V:0", "-map", "0:a?", "-vf", &filter].map(String::from).into();
        let (before_input, pixels) =
            (vec!["-noautorotate".into()], u64::from(width) * u64::from(height));
        self.convert("", &Options { before_input, before_output, pixels, prefers_mp4: false })
    }

    /// The `index`th part, from `start` to `end` or else to the last frame. Both are seconds.
    pub fn part(
        &self,
        index: usize,
        (start, end): (f64, Option<f64>),
        cut: Cut,
        extra: &[String],
    ) -> Result<Value, OperatorError> {
        // Times have six decimals, so a frame's own may be just before the one that was read.
        let early = if cut == Cut::Encode { 1e-4 } else { 0.0 };
        let before =
            ["-noautorotate".into(), "-ss".into(), format!("{:.6}", (start - early).max(0.0))];
        let mut after = Vec::from(["-map", "0:V:0", "-map", "0:a?"].map(String::from));
        after.extend(
            end.iter().flat_map(|end| ["-t".into(), format!("{:.6}", end - start - early)]),
        );
        let codecs: &[&str] =
            if cut == Cut::Copy { &["-c:v", "copy", "-c:a", "copy"] } else { &[] };
        after.extend(codecs.iter().map(|it| it.to_string()).chain(extra.iter().cloned()));
        let options = Options {
            before_input: before.into(),
            before_output: after,
            pixels: 0,
            prefers_mp4: cut == Cut::Copy,
        };
        self.convert(&format!("_{index}"), &options)
    }

    /// The video with `change` made to each frame as it is stored. It comes out upright, at a
    /// constant frame rate.
    pub fn repaint(&self, change: impl Fn(&mut RgbImage)) -> Result<Value, OperatorError> {
        let (made, extension) = self.file.reading("video", || {
            let (probe, input) = (&self.file.probe()?, &self.file.for_ffmpeg()?);
            let (Probe { width, height, frame_rate, .. }, (muxer, extension)) =
                (probe, probe.container());
            let (size, rate) = (format!("{width}x{height}"), frame_rate.max(0.001).to_string());
            let turn = match probe.rotation {
                90 => "transpose=cclock",
                180 => "hflip,vflip",
                270 => "transpose=clock",
                _ => "null",
            };
            let colours = if width % 2 == 0 && height % 2 == 0 { "yuv420p" } else { "yuv444p" };
            let (mut encoder, made) = Call::ffmpeg(self.file.access)?
                .with([
                    "-f", "rawvideo", "-pix_fmt", "rgb24", "-s", &size, "-r", &rate, "-i", "pipe:0",
                ])
                .input(input)
                .with(["-map", "0:v", "-map", "1:a?", "-vf", &format!("{turn},format={colours}")])
                .with(codecs(probe, muxer))
                .writing(muxer)?;
            let mut broken = None;
            let fed = self.file.frames(Pick::All, ENCODER_BYTES, |frame| {
                change(frame);
                encoder
                    .write_all(frame)
                    .map_err(|why| OperatorError::new(broken.insert(why).to_string()))
            });
            // If the encoder has stopped reading, it knows why.
            match (fed, broken) {
                (Err(why), None) => Err(why.into()),
                (fed, _) => Ok(encoder
                    .finish()
                    .and(fed.map_err(Failure::from))
                    .map(|()| (made, extension))?),
            }
        })?;
        self.keep(&format!(".{extension}"), made)
    }
}

/// Where the muxer's default is of poor quality, or far too slow.
fn codecs(probe: &Probe, muxer: &str) -> &'static [&'static str] {
    match muxer {
        _ if probe.codec.is_empty() => &[],
        "webm" => &["-cpu-used", "4"],
        "avi" => &["-q:v", "3"],
        _ => &[],
    }
}
