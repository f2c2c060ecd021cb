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
pub use image::imageops::{flip_horizontal_in_place, flip_vertical_in_place};
pub use resize::{Resample, resize, resize_and_crop};
pub use source::ImageSource;
