//! The image, video and sound algorithms behind dj-sql's media operators, with Data-Juicer 1.6.1's
//! results. Each works on slices, on the calling thread.
//!
//! They are written out here because those results depend on how OpenCV and scikit-learn round and
//! on the order in which they draw random numbers, which no crate follows.

mod image;
mod motion;
mod noise;
mod scenes;
mod simd;
mod subplots;
#[cfg(test)]
mod testing;
mod watermark;

pub use image::Rgb;
pub use motion::{Farneback, Motion};
pub use noise::{NMF_BYTES_PER_SAMPLE, nmf_snr};
pub use scenes::{Detector, Scenes};
pub use subplots::{Grid, Subplots};
pub use watermark::{Detection, Eraser, Watermark};
