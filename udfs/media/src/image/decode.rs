//! From the bytes of a file to RGB pixels.

use std::io::{BufRead, Seek};

use image::{DynamicImage, ImageFormat, Pixel, Rgb, RgbImage};

use super::header::{Header, decoder};
use super::{guarded, jpeg};
use crate::Failure;

/// Decodes the first frame of the file that has this header.
pub(super) fn decode(input: impl BufRead + Seek, header: &Header) -> Result<RgbImage, Failure> {
    guarded(|| {
        let mut image = DynamicImage::from(match header.format {
            ImageFormat::Jpeg => jpeg::decode(input, header.stored)?,
            format => to_rgb(DynamicImage::from_decoder(decoder(input, format)?)?),
        });
        image.apply_orientation(header.orientation);
        Ok(image.into_rgb8())
    })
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

    use super::*;

    const TURNED_JPEG: &[u8] = include_bytes!("../../fixtures/turned.jpg");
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

    fn decode(mut file: Cursor<impl AsRef<[u8]>>, upright: bool) -> Result<RgbImage, Failure> {
        let header = Header::read(&mut file, upright, dj_sql_core::Access::MAX_PIXELS)?;
        file.rewind()?;
        let image = super::decode(file, &header)?;
        assert_eq!(image.dimensions(), header.size());
        Ok(image)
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
    fn the_header_of_a_cut_file_is_in_doubt() {
        for file in LOSSLESS.map(encoded).into_iter().chain([TURNED_JPEG.to_vec()]) {
            let read = |length| Header::read(&mut Cursor::new(&file[..length]), true, u64::MAX);
            let whole = read(file.len()).unwrap();
            assert_eq!(whole.is_whole, whole.format != ImageFormat::Tiff);
            assert!((0..file.len()).all(|length| !read(length).is_ok_and(|it| it.is_whole)));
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
        #![proptest_config(crate::seeded())]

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
