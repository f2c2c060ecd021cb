//! How much a video moves: which frames Data-Juicer compares, and at what size.

use std::num::NonZeroU32;

use dj_sql_core::OperatorError;
use dj_sql_signal::{Farneback, Motion};
use image::RgbImage;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Clip, Pick, strides};
use crate::MediaFile;
use crate::arguments::expect;
use crate::image::borrowed;

/// OpenCV's flag for a Gaussian window.
const GAUSSIAN: u32 = 256;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Flow {
    /// The frames that are compared in a second.
    sampling_fps: f64,
    /// The rate of frames that come as images. Without it, all of them are compared.
    original_fps: Option<f64>,
    /// The short side to scale frames to, or a list of both sides.
    size: Option<Size>,
    /// The most that the long side may then be.
    max_size: Option<NonZeroU32>,
    /// What both sides are rounded down to a multiple of.
    divisible: NonZeroU32,
    /// Whether the score is divided by the frame's diagonal.
    relative: bool,
    /// Only false: the flow itself is not kept.
    if_output_optical_flow: bool,
    /// Has no effect.
    #[serde(rename = "optical_flow_key")]
    _optical_flow_key: String,
    /// The scale from one level of the pyramid to the next.
    pyr_scale: f64,
    /// The levels above the frame itself.
    levels: u32,
    /// The side of the window that is averaged.
    winsize: u32,
    /// The rounds at each level.
    iterations: u32,
    /// The reach of the polynomial that is fitted around a pixel.
    poly_n: u32,
    /// The spread of its weights.
    poly_sigma: f64,
    /// 0, or 256 for a Gaussian window.
    flags: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a positive integer, or a list of one or two")]
enum Size {
    Short(NonZeroU32),
    Listed([NonZeroU32; 1]),
    Both([NonZeroU32; 2]),
}

impl Default for Flow {
    fn default() -> Self {
        Self {
            sampling_fps: 2.0,
            original_fps: None,
            size: None,
            max_size: None,
            divisible: NonZeroU32::MIN,
            relative: false,
            if_output_optical_flow: false,
            _optical_flow_key: "video_optical_flow".to_owned(),
            pyr_scale: 0.5,
            levels: 3,
            winsize: 15,
            iterations: 3,
            poly_n: 5,
            poly_sigma: 1.2,
            flags: 0,
        }
    }
}

/// The scores of the pairs so far.
struct Tally<'a> {
    flow: &'a Flow,
    /// With the diagonal of its frames.
    motion: Option<(Motion, f64)>,
    scores: Vec<f64>,
}

impl Flow {
    fn farneback(&self) -> Farneback {
        let Self { pyr_scale, levels, winsize, iterations, poly_n, poly_sigma, .. } = *self;
        Farneback {
            pyr_scale,
            levels,
            winsize,
            iterations,
            poly_n,
            poly_sigma,
            is_gaussian: self.flags == GAUSSIAN,
        }
    }

    pub fn check(&self) -> Result<(), OperatorError> {
        expect(self.sampling_fps > 0.0, "sampling_fps", "a number above 0")?;
        expect(matches!(self.flags, 0 | GAUSSIAN), "flags", "0 or 256")?;
        expect(
            !self.if_output_optical_flow,
            "if_output_optical_flow",
            "false: the flow itself is not kept",
        )?;
        self.farneback().check().map_err(OperatorError::new)
    }

    /// The new width and height, if they differ.
    fn resized(&self, (width, height): (u32, u32)) -> Option<(usize, usize)> {
        let (short, long) = (f64::from(width.min(height)), f64::from(width.max(height)));
        let number = |it: NonZeroU32| f64::from(it.get());
        let mut sides = match self.size {
            Some(Size::Short(it) | Size::Listed([it])) => {
                [number(it), (number(it) * long / short).trunc()]
            }
            Some(Size::Both([one, other])) => [one.min(other), one.max(other)].map(number),
            None => [short, long],
        };
        if let Some(most) = self.max_size.map(number).filter(|most| sides[1] > *most) {
            sides = [(sides[0] * (most / sides[1])).trunc(), most];
        }
        let unit = self.divisible.get() as usize;
        let [short, long] = sides.map(|side| side as usize / unit * unit);
        // Data-Juicer takes the new height for the width, and recipes were tuned on that.
        let swapped = if width >= height { (short, long) } else { (long, short) };
        (swapped != (height as usize, width as usize)).then_some(swapped)
    }

    /// The working memory for each pixel of a frame of this size, as it is or turned.
    fn spare_bytes(&self, size: (u32, u32)) -> Result<u64, OperatorError> {
        let (width, height) = self.resized(size).unwrap_or((size.0 as usize, size.1 as usize));
        match width.saturating_mul(height) {
            pixels @ 1..=Motion::MAX_PIXELS => {
                let own = u64::from(size.0) * u64::from(size.1);
                Ok(((pixels * Motion::BYTES_PER_PIXEL) as u64).div_ceil(own))
            }
            _ => Err(OperatorError::new(format!("it cannot compare frames of {width}x{height}"))),
        }
    }

    fn step(&self, frame_rate: f64) -> u64 {
        ((frame_rate / self.sampling_fps.min(frame_rate)).round_ties_even() as u64).max(1)
    }

    pub fn score(&self, clip: &Clip<'_>) -> Result<f64, OperatorError> {
        let mut tally = Tally { flow: self, motion: None, scores: Vec::new() };
        match clip {
            Clip::File(file) => self.follow(file, &mut tally)?,
            Clip::Frames(images) => {
                for image in
                    images.iter().step_by(self.original_fps.map_or(1, |it| self.step(it)) as usize)
                {
                    image.pixels(self.spare_bytes(image.header()?.size())?, |it| tally.push(it))?;
                }
            }
        }
        let Tally { scores, .. } = tally;
        Ok(if scores.is_empty() { -1.0 } else { scores.iter().sum::<f64>() / scores.len() as f64 })
    }

    fn follow(&self, file: &MediaFile<'_>, tally: &mut Tally<'_>) -> Result<(), OperatorError> {
        let (video, probe, frames) =
            (file.video()?, file.reading("video", || file.probe())?, file.timeline()?);
        let total = probe.frames.unwrap_or((video.seconds * probe.frame_rate).round() as u64);
        let step = self.step(probe.frame_rate).min(total.saturating_sub(1)).max(1);
        let places = strides::places(&frames, probe.frame_rate, total, step);
        // Where FFmpeg can leave the other frames out, they need not be converted.
        let stride = if places.iter().all(|it| *it == 1 || it % step as usize == 0) {
            step as usize
        } else {
            1
        };
        let (mut places, mut place) = (places.into_iter().peekable(), 0);
        file.frames(
            Pick::Strides(stride as u64),
            self.spare_bytes((video.width, video.height))?,
            |frame| {
                while places.next_if(|wanted| *wanted <= place).is_some() {
                    tally.push(frame)?;
                }
                place = if place == 0 { 1 } else { (place + 1).next_multiple_of(stride) };
                Ok(())
            },
        )
    }
}

impl Tally<'_> {
    fn push(&mut self, frame: &RgbImage) -> Result<(), OperatorError> {
        let (motion, diagonal) = self.motion.get_or_insert_with(|| {
            let size = self.flow.resized(frame.dimensions());
            let (width, height) = size.unwrap_or((frame.width() as usize, frame.height() as usize));
            (Motion::new(self.flow.farneback(), size), (width as f64).hypot(height as f64))
        });
        let unit = if self.flow.relative { *diagonal } else { 1.0 };
        self.scores.extend(motion.push(borrowed(frame)).map(|length| length / unit));
        Ok(())
    }
}
