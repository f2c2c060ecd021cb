//! Finds the cuts between the scenes of a video, as PySceneDetect does.

mod content;
mod cuts;
#[cfg(test)]
mod tests;

use crate::image::{Rgb, resize_linear};
use content::Content;

/// PySceneDetect shrinks frames until their longer side is this.
const LONGER_SIDE: usize = 256;

/// One of PySceneDetect's detectors, with its arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detector {
    /// Cuts where a frame differs from the one before by the threshold.
    Content {
        /// How much hue, saturation, brightness and edges count.
        weights: [f64; 4],
        /// Whether brightness alone counts, whatever the weights.
        luma_only: bool,
        /// The side of the square that thickens edges. By default it follows the frame's size.
        kernel_size: Option<usize>,
    },
    /// Cuts where that difference is the threshold times its mean in the frames around.
    Adaptive {
        /// The frames on each side that make the mean.
        window_width: usize,
        /// The least difference at a cut.
        min_content_val: f64,
        /// How much hue, saturation, brightness and edges count.
        weights: [f64; 4],
        /// Whether brightness alone counts, whatever the weights.
        luma_only: bool,
        /// The side of the square that thickens edges. By default it follows the frame's size.
        kernel_size: Option<usize>,
    },
    /// Cuts in a fade, during which the mean sample is under the threshold.
    Threshold {
        /// Where the cut is, from -1 at the start of the fade to 1 at its end.
        fade_bias: f64,
        /// Whether a fade that the video ends in starts a scene.
        add_final_scene: bool,
        /// Whether fades are to the threshold and above instead.
        is_ceiling: bool,
    },
}

impl Detector {
    /// Says which value makes no sense.
    pub fn check(&self) -> Result<(), String> {
        match *self {
            Self::Threshold { fade_bias, .. } if !(-1.0..=1.0).contains(&fade_bias) => {
                Err(format!("fade_bias must be from -1 to 1, not {fade_bias}"))
            }
            Self::Adaptive { window_width: 0, .. } => Err("window_width must be 1 or more".into()),
            Self::Adaptive { min_content_val, .. } if min_content_val.is_nan() => {
                Err("min_content_val must be a number".into())
            }
            _ => self.content().map_or(Ok(()), |content| content.check()),
        }
    }

    fn content(&self) -> Option<Content> {
        match *self {
            Self::Content { weights, luma_only, kernel_size }
            | Self::Adaptive { weights, luma_only, kernel_size, .. } => Some(Content::new(
                if luma_only { [0.0, 0.0, 1.0, 0.0] } else { weights },
                kernel_size,
            )),
            Self::Threshold { .. } => None,
        }
    }
}

/// Scores the frames of a video one by one. It keeps one small frame, and 8 bytes for each.
pub struct Scenes {
    detector: Detector,
    threshold: f64,
    min_scene_len: usize,
    content: Option<Content>,
    scores: Vec<f64>,
}

impl Scenes {
    /// `min_scene_len` is in frames.
    pub fn new(detector: Detector, threshold: f64, min_scene_len: usize) -> Self {
        Self { detector, threshold, min_scene_len, content: detector.content(), scores: Vec::new() }
    }

    /// Takes the next frame, at full size. One without pixels scores 0.
    pub fn push(&mut self, frame: Rgb) {
        if frame.is_empty() {
            return self.scores.push(0.0);
        }
        let factor = frame.width.max(frame.height) as f64 / LONGER_SIDE as f64;
        let side = |side: usize| ((side as f64 / factor).round_ties_even() as usize).max(1);
        let shrunk =
            (factor > 1.0).then(|| resize_linear(frame, (side(frame.width), side(frame.height))));
        let frame = shrunk.as_ref().map_or(frame, |shrunk| shrunk.as_rgb());
        self.scores.push(match &mut self.content {
            Some(content) => content.change(frame),
            None => mean(frame.samples.iter().copied()),
        });
    }

    /// The numbers of the frames that start a new scene, from 0 and in order.
    ///
    /// As in PySceneDetect, frame 0 itself can be among them, which makes the first scene empty.
    pub fn cuts(self) -> Vec<usize> {
        let rule = cuts::Rule { threshold: self.threshold, min_length: self.min_scene_len };
        let mut cuts = match self.detector {
            Detector::Content { .. } => rule.at_jumps(&self.scores),
            Detector::Adaptive { window_width, min_content_val, .. } => {
                rule.at_peaks(&self.scores, window_width, min_content_val)
            }
            Detector::Threshold { fade_bias, add_final_scene, is_ceiling } => {
                rule.in_fades(&self.scores, fade_bias, add_final_scene, is_ceiling)
            }
        };
        cuts.dedup();
        cuts
    }
}

/// For the samples of a shrunk frame, whose sum fits in 32 bits.
fn mean(samples: impl ExactSizeIterator<Item = u8>) -> f64 {
    let count = samples.len();
    f64::from(samples.map(u32::from).sum::<u32>()) / count as f64
}
