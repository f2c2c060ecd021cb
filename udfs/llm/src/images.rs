//! Images in a prompt.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dj_sql_core::OperatorError;
use dj_sql_media::{MediaFile, RgbImage};
use image::ImageFormat;
use serde_json::{Value, json};

/// The part of a message's `content` that shows an image, as a data URL.
///
/// JPEG, PNG, WebP and GIF go as they are. Few servers read BMP or TIFF, so those become PNG.
pub fn image_part(file: &MediaFile<'_>) -> Result<Value, OperatorError> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    let bytes = file.bytes()?;
    let (format, bytes) = match image::guess_format(&bytes) {
        Ok(format @ (Jpeg | Png | WebP | Gif)) => (format, bytes),
        // The decoder also words the error for what is no image at all.
        _ => (Png, file.pixels(3, png)?),
    };
    let url = format!("data:{};base64,{}", format.to_mime_type(), STANDARD.encode(bytes));
    Ok(json!({"type": "image_url", "image_url": {"url": url}}))
}

fn png(image: &RgbImage) -> Result<Vec<u8>, OperatorError> {
    let mut file = Cursor::new(Vec::new());
    image
        .write_to(&mut file, ImageFormat::Png)
        .map_err(|why| OperatorError::new(format!("cannot convert an image to PNG: {why}")))?;
    Ok(file.into_inner())
}
