//! Pillow's three blurs, with its rounding.

use image::{RgbImage, imageops};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Blur {
    Mean,
    Box,
    Gaussian,
}

impl Blur {
    /// The widest blur. Beyond it, a pixel's weight would round to nothing.
    pub const MAX_RADIUS: f64 = 100_000.0;

    pub fn apply(self, image: &RgbImage, radius: f32) -> RgbImage {
        let (radius, passes) = match self {
            Self::Mean => return ring(image),
            Self::Box => (radius, 1),
            Self::Gaussian => (box_radius(radius), 3),
        };
        let mut blurred = image.clone();
        blur_rows(&mut blurred, radius, passes);
        blurred = imageops::rotate90(&blurred);
        blur_rows(&mut blurred, radius, passes);
        imageops::rotate270(&blurred)
    }
}

/// The radius of three boxes that together spread as a Gaussian does (Gwosdek and others, 2011).
fn box_radius(deviation: f32) -> f32 {
    let variance = deviation * deviation / 3.0;
    let length = (12.0 * f64::from(variance) + 1.0).sqrt() as f32;
    let whole = ((length - 1.0) / 2.0).floor();
    let excess = (2.0 * whole + 1.0) * (whole * (whole + 1.0) - 3.0 * variance);
    whole + excess / (6.0 * (variance - (whole + 1.0) * (whole + 1.0)))
}

/// The two pixels just beyond the whole radius count in part. Past an edge, the edge repeats.
fn blur_rows(image: &mut RgbImage, radius: f32, passes: usize) {
    let (width, reach) = (image.width() as usize, radius as usize);
    let weight = ((1 << 24) as f32 / (radius * 2.0 + 1.0)) as u64;
    let fringe = (1_u64 << 24).saturating_sub((2 * reach as u64 + 1) * weight) / 2;
    let mut before = vec![[0; 3]; width];
    for row in image.as_chunks_mut::<3>().0.chunks_exact_mut(width) {
        for _ in 0..passes {
            before.copy_from_slice(row);
            for channel in 0..3 {
                let sample = |x: usize| u64::from(before[x.min(width - 1)][channel]);
                let beyond = reach.saturating_sub(width) as u64 * sample(width);
                let inside = (0..reach.min(width)).map(sample).sum::<u64>();
                let mut sum = sample(0) * (reach as u64 + 1) + inside + beyond;
                for (x, pixel) in row.iter_mut().enumerate() {
                    let left = sample(x.saturating_sub(reach + 1));
                    sum = sum + sample(x + reach) - left;
                    let outer = (left + sample(x + reach + 1)) * fringe;
                    pixel[channel] = ((sum * weight + outer + (1 << 23)) >> 24) as u8;
                }
            }
        }
    }
}

/// The mean of the 16 pixels on the rim of a 5 x 5 square. The image's own rim stays.
fn ring(image: &RgbImage) -> RgbImage {
    let (mut blurred, samples) = (image.clone(), image.as_raw());
    let (stride, height) = (image.width() as usize * 3, image.height() as usize);
    let rim = (0..25).filter(|it| it / 5 % 4 == 0 || it % 5 % 4 == 0);
    let rim = Vec::from_iter(rim.map(|it| it / 5 * stride + it % 5 * 3));
    let outputs: &mut [u8] = &mut blurred;
    for y in 0..height.saturating_sub(4) {
        for corner in (0..stride.saturating_sub(12)).map(|x| y * stride + x) {
            let sum: u32 = rim.iter().map(|offset| u32::from(samples[corner + offset])).sum();
            outputs[corner + 2 * stride + 6] = ((sum + 8) / 16) as u8;
        }
    }
    blurred
}

#[cfg(test)]
mod tests {
    use image::Rgb;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn one_colour_stays(width in 1..12_u32, height in 1..12_u32, radius in 0.0..30_f32, colour: [u8; 3]) {
            let image = RgbImage::from_pixel(width, height, Rgb(colour));
            for blur in [Blur::Mean, Blur::Box, Blur::Gaussian] {
                prop_assert_eq!(&blur.apply(&image, radius), &image);
            }
        }
    }
}
