//! Pillow's resampling. It is written here because the result depends on Pillow's fixed-point
//! rounding, and a model's score on the result.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod planar;

use std::f64::consts::PI;
use std::ops::Range;

use image::RgbImage;

/// The fraction bits of a weight. The rest hold a sample, a sign and some overshoot.
const PRECISION: u32 = 22;
const HALF: i32 = 1 << (PRECISION - 1);

/// How an output pixel is made from the input pixels around it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resample {
    /// A triangle.
    Bilinear,
    /// Catmull-Rom.
    Bicubic,
    /// Three lobes of a sinc.
    Lanczos,
}

impl Resample {
    fn radius(self) -> f64 {
        match self {
            Self::Bilinear => 1.0,
            Self::Bicubic => 2.0,
            Self::Lanczos => 3.0,
        }
    }

    fn weight(self, distance: f64) -> f64 {
        let x = distance.abs();
        match self {
            _ if x >= self.radius() => 0.0,
            Self::Bilinear => 1.0 - x,
            Self::Bicubic if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
            Self::Bicubic => (((x - 5.0) * x + 8.0) * x - 4.0) * -0.5,
            Self::Lanczos if x == 0.0 => 1.0,
            // sinc(x) sinc(x / 3), with one sine for the two.
            Self::Lanczos => {
                let (angle, sine) = (x * PI / 3.0, (x * PI / 3.0).sin());
                sine * sine * (3.0 - 4.0 * sine * sine) / (3.0 * angle * angle)
            }
        }
    }
}

/// `image` at another size, antialiased.
pub fn resize(image: &RgbImage, width: u32, height: u32, resample: Resample) -> RgbImage {
    resize_and_crop(image, (width.into(), height.into()), (width, height), resample)
}

/// The middle of `image` at another `size`. Both sizes are a width and a height.
///
/// What is cut off is never computed, so a thin strip costs no more than a square.
pub fn resize_and_crop(
    image: &RgbImage,
    size: (u64, u64),
    crop: (u32, u32),
    resample: Resample,
) -> RgbImage {
    if image.is_empty() || size.0 == 0 || size.1 == 0 || crop.0 == 0 || crop.1 == 0 {
        return RgbImage::new(crop.0, crop.1);
    }
    let mut across = windows(image.width(), size.0, crop.0, resample);
    let mut down = windows(image.height(), size.1, crop.1, resample);
    // Each pass rounds, so this choice of order, which is Pillow's, shows in the result.
    let lost_width = i128::from(image.width()) - i128::from(size.0);
    let lost_height = i128::from(image.height()) - i128::from(size.1);
    if lost_height > 0 && lost_height > 2 * lost_width {
        let image = resize_columns(image, rebase(&mut across), &down);
        resize_rows(&image, 0..down.len(), &across)
    } else {
        let image = resize_rows(image, rebase(&mut down), &across);
        resize_columns(&image, 0..across.len(), &down)
    }
}

/// The input positions that make one output position.
struct Window {
    start: usize,
    weights: Vec<i32>,
}

/// For the `kept` positions in the middle of `to`, or all if there are fewer.
fn windows(from: u32, to: u64, kept: u32, resample: Resample) -> Vec<Window> {
    let step = f64::from(from) / to as f64;
    let stretch = step.max(1.0);
    let reach = resample.radius() * stretch;
    let window = |position: u64| {
        let centre = (position as f64 + 0.5) * step;
        let start = (centre - reach + 0.5) as usize;
        let end = ((centre + reach + 0.5) as usize).min(from as usize);
        let weight = |input| resample.weight((input as f64 - centre + 0.5) * stretch.recip());
        let shape = Vec::from_iter((start..end).map(weight));
        let (unit, total) = (f64::from(1 << PRECISION), shape.iter().sum::<f64>());
        let fixed =
            |weight: &f64| (weight / total * unit + 0.5_f64.copysign(weight / total)) as i32;
        Window { start, weights: shape.iter().map(fixed).collect() }
    };
    (to.saturating_sub(kept.into()) / 2..to).take(kept as usize).map(window).collect()
}

/// The positions that `windows` read. From now on they count from the first of those.
fn rebase(windows: &mut [Window]) -> Range<usize> {
    let start = windows.first().map_or(0, |window| window.start);
    let end = windows.last().map_or(0, |window| window.start + window.weights.len());
    windows.iter_mut().for_each(|window| window.start -= start);
    start..end
}

fn to_sample(sum: i32) -> u8 {
    (sum >> PRECISION).clamp(0, 255) as u8
}

fn resize_rows(image: &RgbImage, rows: Range<usize>, windows: &[Window]) -> RgbImage {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        let is_wide = windows[windows.len() / 2].weights.len() >= planar::LEAST_WEIGHTS;
        let pass = match is_wide {
            true if planar::has_avx512() => planar::with_avx512,
            true => planar::with_avx2,
            false => avx2::resize_rows,
        };
        // SAFETY: the processor has the instructions that it uses.
        return unsafe { pass(image, rows, windows) };
    }
    plain_rows(image, rows, windows)
}

fn resize_columns(image: &RgbImage, columns: Range<usize>, windows: &[Window]) -> RgbImage {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { avx2::resize_columns(image, columns, windows) };
    }
    plain_columns(image, columns, windows)
}

fn plain_rows(image: &RgbImage, rows: Range<usize>, windows: &[Window]) -> RgbImage {
    let mut resized = RgbImage::new(windows.len() as u32, rows.len() as u32);
    let inputs = image.as_chunks::<3>().0.chunks_exact(image.width() as usize).skip(rows.start);
    let outputs = resized.as_chunks_mut::<3>().0.chunks_exact_mut(windows.len());
    for (input, output) in inputs.zip(outputs) {
        for (window, output) in windows.iter().zip(output) {
            let mut sums = [HALF; 3];
            for (pixel, weight) in input[window.start..].iter().zip(&window.weights) {
                sums[0] += i32::from(pixel[0]) * weight;
                sums[1] += i32::from(pixel[1]) * weight;
                sums[2] += i32::from(pixel[2]) * weight;
            }
            *output = sums.map(to_sample);
        }
    }
    resized
}

/// It is inlined so that it takes the vector instructions of its caller.
#[inline(always)]
fn plain_columns(image: &RgbImage, columns: Range<usize>, windows: &[Window]) -> RgbImage {
    let stride = image.width() as usize * 3;
    let mut resized = RgbImage::new(columns.len() as u32, windows.len() as u32);
    let mut sums = vec![0; columns.len() * 3];
    for (window, output) in windows.iter().zip(resized.chunks_exact_mut(sums.len())) {
        sums.fill(HALF);
        for (input, weight) in image.chunks_exact(stride).skip(window.start).zip(&window.weights) {
            for (sum, sample) in sums.iter_mut().zip(&input[columns.start * 3..]) {
                *sum += i32::from(*sample) * weight;
            }
        }
        for (sample, sum) in output.iter_mut().zip(&sums) {
            *sample = to_sample(*sum);
        }
    }
    resized
}

#[cfg(test)]
mod tests {
    use image::{Rgb, imageops};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_fast_passes_equal_the_plain_ones(sides in prop::array::uniform3(1..70_u32), seed: u32) {
            let [width, height, to] = sides;
            let noise = |x: u32, y: u32| (seed ^ x << 8 ^ y).wrapping_mul(0x9e37_79b9).to_be_bytes();
            let image = RgbImage::from_fn(width, height, |x, y| Rgb([0, 1, 2].map(|it| noise(x, y)[it])));
            let (rows, across) = (height as usize / 3..height as usize, windows(width, to.into(), to, Resample::Lanczos));
            prop_assert_eq!(resize_rows(&image, rows.clone(), &across), plain_rows(&image, rows, &across));
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") {
                let (all, across) = (0..height as usize, windows(width, (to % 9 + 1).into(), to, Resample::Lanczos));
                let expected = plain_rows(&image, all.clone(), &across);
                prop_assert_eq!(&resize_rows(&image, all.clone(), &across), &expected);
                // SAFETY: the processor has AVX2.
                prop_assert_eq!(unsafe { planar::with_avx2(&image, all, &across) }, expected);
            }
            let (all, down) = (0..width as usize, windows(height, to.into(), to, Resample::Lanczos));
            prop_assert_eq!(resize_columns(&image, all.clone(), &down), plain_columns(&image, all, &down));
        }

        #[test]
        fn one_colour_stays(sides in [0..40_u32, 0..40, 1..40, 1..40], colour: [u8; 3]) {
            let [new_width, new_height, width, height] = sides;
            let image = RgbImage::from_pixel(width, height, Rgb(colour));
            for resample in [Resample::Bilinear, Resample::Bicubic] {
                let expected = RgbImage::from_pixel(new_width, new_height, Rgb(colour));
                prop_assert_eq!(resize(&image, new_width, new_height, resample), expected);
            }
        }

        #[test]
        fn a_crop_is_the_middle_of_the_whole(sides in prop::array::uniform6(1..50_u32)) {
            let [old_width, old_height, width, height, crop_width, crop_height] = sides;
            let crop = (crop_width.min(width), crop_height.min(height));
            let colour = |x, y| Rgb([(x * 97 + y * 31) as u8, (x * y * 53) as u8, y as u8]);
            let image = RgbImage::from_fn(old_width, old_height, colour);
            let whole = resize(&image, width, height, Resample::Bicubic);
            let (left, top) = ((width - crop.0) / 2, (height - crop.1) / 2);
            let expected = imageops::crop_imm(&whole, left, top, crop.0, crop.1).to_image();
            let size = (width.into(), height.into());
            prop_assert_eq!(resize_and_crop(&image, size, crop, Resample::Bicubic), expected);
        }
    }

    #[test]
    fn a_strip_is_not_enlarged_whole() {
        let (long, grey) = (1 << 20, Rgb([7; 3]));
        for (width, height) in [(1, long), (long, 1)] {
            let size = (u64::from(width) * 224, u64::from(height) * 224);
            let strip = RgbImage::from_pixel(width, height, grey);
            let middle = resize_and_crop(&strip, size, (224, 224), Resample::Bicubic);
            assert_eq!(middle, RgbImage::from_pixel(224, 224, grey));
        }
    }

    #[test]
    fn the_same_size_changes_nothing() {
        let image = RgbImage::from_fn(9, 7, |x, y| Rgb([(x * 97 + y * 31) as u8, 0, 255]));
        assert_eq!(resize(&image, 9, 7, Resample::Bicubic), image);
    }
}
