//! Images, video and audio for dj-sql: reading them, and the operators that need no model.
//!
//! Models and hashes were tuned on what Pillow gives them, so the aim throughout is Pillow's pixels.

mod arguments;
mod column;
mod container;
mod content;
mod ffmpeg;
mod file;
mod hashes;
mod image;
mod marks;
mod operators;
mod produce;
mod reach;
mod results;
mod sound;
mod splitting;
mod thumbnail;
mod video;

pub use ::image::RgbImage;
pub use ::image::imageops::{flip_horizontal, flip_vertical};
pub use column::{Source, is_list};
pub use ffmpeg::Ffmpeg;
pub use file::{MediaFile, files};
pub use image::{Resample, resize, resize_and_crop};
pub use marks::Marks;
pub use operators::operators;
pub use thumbnail::thumbnails;
pub use video::{Clip, FrameSampling, Pick, clips};

/// Why a file cannot be read or written, in words.
type Failure = Box<dyn std::error::Error>;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
