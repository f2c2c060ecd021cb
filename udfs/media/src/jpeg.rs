//! JPEG, through the decoder that Pillow uses. Pure Rust decoders round differently.

use std::io::{self, BufRead, Read};

use image::RgbImage;
use image::metadata::Orientation;
use mozjpeg::{ColorSpace, Decompress, Marker};

use crate::decode::{Failure, check_size};
use crate::orientation;

/// libjpeg reports an error by unwinding, with a `String`.
pub(crate) fn decode(input: impl BufRead) -> Result<(RgbImage, Orientation), Failure> {
    let builder = Decompress::builder().with_markers(&[Marker::APP(1)]);
    let jpeg = builder.from_reader(MustNotEnd(input))?;
    let (width, height) = (jpeg.width() as u32, jpeg.height() as u32);
    check_size(width, height)?;

    let segment = |name: &[u8]| jpeg.markers().find_map(|marker| marker.data.strip_prefix(name));
    let orientation =
        orientation::find(segment(b"Exif\0\0"), segment(b"http://ns.adobe.com/xap/1.0/\0"));
    let samples = match jpeg.color_space() {
        ColorSpace::JCS_CMYK | ColorSpace::JCS_YCCK => {
            let inks = jpeg.to_colorspace(ColorSpace::JCS_CMYK)?.read_scanlines::<[u8; 4]>()?;
            inks.into_iter().flat_map(from_inverted_inks).collect()
        }
        _ => jpeg.rgb()?.read_scanlines()?,
    };
    Ok((RgbImage::from_raw(width, height, samples).ok_or("it is cut short")?, orientation))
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
