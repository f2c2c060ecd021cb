//! Image decoding and resizing for dj-sql.
//!
//! Models were tuned on what Pillow gives them, so the aim throughout is Pillow's pixels.

mod column;
mod decode;
mod jpeg;
mod orientation;
mod resize;
mod source;

pub use column::images_in_row;
pub use image::RgbImage;
pub use resize::{Resample, resize};
pub use source::ImageSource;
