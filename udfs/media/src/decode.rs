//! From the bytes of a file to RGB pixels.

use std::io::{BufRead, Seek};
use std::panic::{self, AssertUnwindSafe};

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, Pixel, Rgb, RgbImage};

use crate::{jpeg, orientation};

/// Why an image cannot be read, in words.
pub(crate) type Failure = Box<dyn std::error::Error>;

/// Pillow's limit. A small file can claim to be any size.
const MAX_PIXELS: u64 = 178_956_970;

/// Resizing takes memory for each row and column, however few the pixels.
const MAX_SIDE: u32 = 1 << 20;

/// Decodes the first frame, and turns it upright if `upright`.
pub(crate) fn decode(input: impl BufRead + Seek, upright: bool) -> Result<RgbImage, Failure> {
    let decode = || {
        let reader = ImageReader::new(input).with_guessed_format()?;
        let (image, orientation, upright) = match reader.format() {
            Some(ImageFormat::Jpeg) => {
                let (image, orientation) = jpeg::decode(reader.into_inner())?;
                (image, orientation, upright)
            }
            Some(format) if format.reading_enabled() => {
                let (image, orientation) = decode_other(reader)?;
                // Pillow's TIFF decoder turns the image itself.
                (image, orientation, upright || format == ImageFormat::Tiff)
            }
            _ => return Err("it is not a JPEG, PNG, GIF, BMP, TIFF or WebP file".into()),
        };
        let mut image = DynamicImage::from(image);
        if upright {
            image.apply_orientation(orientation);
        }
        Ok(image.into_rgb8())
    };
    // libjpeg's errors unwind, and a bug in any decoder should cost one row too.
    panic::catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|cause| {
        Err(cause.downcast_ref::<String>().map_or("it is damaged", String::as_str).into())
    })
}

pub(crate) fn check_size(width: u32, height: u32) -> Result<(), Failure> {
    let problem = match u64::from(width) * u64::from(height) {
        0 => "which is empty".to_owned(),
        pixels if pixels > MAX_PIXELS => format!("over the limit of {MAX_PIXELS} pixels"),
        _ if width.max(height) > MAX_SIDE => format!("over the limit of {MAX_SIDE} a side"),
        _ => return Ok(()),
    };
    Err(format!("it is {width}x{height}, {problem}").into())
}

fn decode_other(
    mut reader: ImageReader<impl BufRead + Seek>,
) -> Result<(RgbImage, Orientation), Failure> {
    let mut limits = Limits::default();
    // Room for four 16-bit channels.
    limits.max_alloc = Some(MAX_PIXELS * 8);
    reader.limits(limits);
    let is_tiff = reader.format() == Some(ImageFormat::Tiff);
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    check_size(width, height)?;
    let orientation = if is_tiff {
        decoder.orientation().unwrap_or(Orientation::NoTransforms)
    } else {
        let exif = decoder.exif_metadata().unwrap_or_default();
        orientation::find(exif.as_deref(), decoder.xmp_metadata().unwrap_or_default().as_deref())
    };
    Ok((to_rgb(DynamicImage::from_decoder(decoder)?), orientation))
}

/// Pillow drops alpha and keeps the high byte of 16 bits, but clips plain 16-bit grey.
fn to_rgb(image: DynamicImage) -> RgbImage {
    let (width, height) = (image.width(), image.height());
    match image {
        DynamicImage::ImageLuma16(grey) => {
            RgbImage::from_fn(width, height, |x, y| Rgb([grey[(x, y)][0].min(255) as u8; 3]))
        }
        DynamicImage::ImageLumaA16(grey) => {
            RgbImage::from_fn(width, height, |x, y| high_bytes(grey[(x, y)].to_rgb()))
        }
        DynamicImage::ImageRgb16(deep) => {
            RgbImage::from_fn(width, height, |x, y| high_bytes(deep[(x, y)]))
        }
        DynamicImage::ImageRgba16(deep) => {
            RgbImage::from_fn(width, height, |x, y| high_bytes(deep[(x, y)].to_rgb()))
        }
        other => other.into_rgb8(),
    }
}

fn high_bytes(pixel: Rgb<u16>) -> Rgb<u8> {
    Rgb(pixel.0.map(|sample| (sample >> 8) as u8))
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;

    const TURNED_JPEG: &[u8] = include_bytes!("../../../tests/reference/images/turned.jpg");
    const LOSSLESS: [ImageFormat; 5] = [
        ImageFormat::Png,
        ImageFormat::Gif,
        ImageFormat::Bmp,
        ImageFormat::Tiff,
        ImageFormat::WebP,
    ];

    fn picture() -> RgbImage {
        RgbImage::from_fn(9, 7, |x, y| Rgb([x as u8 * 25, y as u8 * 30, 77]))
    }

    fn encoded(format: ImageFormat) -> Vec<u8> {
        let mut file = Cursor::new(Vec::new());
        picture().write_to(&mut file, format).unwrap();
        file.into_inner()
    }

    fn error(bytes: &[u8]) -> String {
        decode(Cursor::new(bytes), true).unwrap_err().to_string()
    }

    #[test]
    fn each_lossless_format_gives_its_pixels_back() {
        for format in LOSSLESS {
            assert_eq!(decode(Cursor::new(encoded(format)), true).unwrap(), picture());
        }
    }

    #[test]
    fn exif_turns_an_image_only_when_asked() {
        let [stored, upright] =
            [false, true].map(|it| decode(Cursor::new(TURNED_JPEG), it).unwrap());
        assert_eq!(image::imageops::rotate90(&stored), upright);
    }

    #[test]
    fn a_cut_jpeg_is_an_error() {
        for length in (3..TURNED_JPEG.len() - 8).step_by(37) {
            assert_eq!(error(&TURNED_JPEG[..length]), "it is cut short");
        }
    }

    #[test]
    fn a_huge_size_is_refused_from_the_header() {
        let mut jpeg = TURNED_JPEG.to_vec();
        let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
        jpeg[frame + 5..frame + 9].fill(0xee);
        assert!(error(&jpeg).contains("61166x61166, over the limit"));

        let mut gif = encoded(ImageFormat::Gif);
        gif[6..10].fill(0xee);
        assert!(error(&gif).contains("61166x61166, over the limit"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn damage_gives_an_image_or_an_error(format in 0..6_usize, at: Index, byte: u8) {
            let mut file = LOSSLESS.get(format).map_or(TURNED_JPEG.to_vec(), |it| encoded(*it));
            *at.get_mut(&mut file) = byte;
            if let Ok(image) = decode(Cursor::new(file), true) {
                prop_assert!(!image.is_empty());
            }
        }
    }
}
