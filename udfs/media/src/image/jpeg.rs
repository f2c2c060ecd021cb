//! JPEG, through the decoder that Pillow uses. Pure Rust decoders round differently.

use std::io::{self, BufRead, Read};

use image::RgbImage;
use mozjpeg::{ColorSpace, Compress, Decompress};

use crate::Failure;

/// libjpeg reports an error by unwinding, with a `String`.
pub(super) fn decode(
    input: impl BufRead,
    (width, height): (u32, u32),
) -> Result<RgbImage, Failure> {
    let jpeg = Decompress::builder().from_reader(MustNotEnd(input))?;
    // The limits were checked against the header.
    if jpeg.size() != (width as usize, height as usize) {
        return Err("it is damaged".into());
    }
    let samples = match jpeg.color_space() {
        ColorSpace::JCS_CMYK | ColorSpace::JCS_YCCK => {
            let inks = jpeg.to_colorspace(ColorSpace::JCS_CMYK)?.read_scanlines::<[u8; 4]>()?;
            inks.into_iter().flat_map(from_inverted_inks).collect()
        }
        _ => jpeg.rgb()?.read_scanlines()?,
    };
    Ok(RgbImage::from_raw(width, height, samples).ok_or("it is cut short")?)
}

/// With Pillow's defaults: a quality of 75, and colour at half the resolution.
pub(super) fn encode(image: &RgbImage) -> io::Result<Vec<u8>> {
    let mut jpeg = Compress::new(ColorSpace::JCS_RGB);
    jpeg.set_fastest_defaults();
    jpeg.set_size(image.width() as usize, image.height() as usize);
    let mut started = jpeg.start_compress(Vec::new())?;
    started.write_scanlines(image)?;
    started.finish()
}

/// Pillow takes every CMYK file to follow Adobe, where 255 means no ink.
fn from_inverted_inks([cyan, magenta, yellow, black]: [u8; 4]) -> [u8; 3] {
    [cyan, magenta, yellow]
        .map(|ink| black - ((u32::from(255 - ink) * u32::from(black) + 127) / 255) as u8)
}

/// Fails at the end of the input, where libjpeg would fill the rest of the image with grey.
struct MustNotEnd<R>(R);

impl<R: BufRead> Read for MustNotEnd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<R: BufRead> BufRead for MustNotEnd<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        match self.0.fill_buf()? {
            // This passes through libjpeg as its own errors do, and says more than theirs would.
            [] => std::panic::resume_unwind(Box::new("it is cut short".to_owned())),
            bytes => Ok(bytes),
        }
    }

    fn consume(&mut self, amount: usize) {
        self.0.consume(amount);
    }
}
