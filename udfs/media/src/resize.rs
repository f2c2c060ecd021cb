//! Pillow's resampling. It is written here because the result depends on Pillow's fixed-point
//! rounding, and a model's score on the result.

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
}

impl Resample {
    fn radius(self) -> f64 {
        match self {
            Self::Bilinear => 1.0,
            Self::Bicubic => 2.0,
        }
    }

    fn weight(self, distance: f64) -> f64 {
        let x = distance.abs();
        match self {
            _ if x >= self.radius() => 0.0,
            Self::Bilinear => 1.0 - x,
            Self::Bicubic if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
            Self::Bicubic => (((x - 5.0) * x + 8.0) * x - 4.0) * -0.5,
        }
    }
}

/// `image` at another size, antialiased.
pub fn resize(image: &RgbImage, width: u32, height: u32, resample: Resample) -> RgbImage {
    if image.is_empty() || width == 0 || height == 0 {
        return RgbImage::new(width, height);
    }
    // Each pass rounds, so this choice of order, which is Pillow's, shows in the result.
    let lost_width = i64::from(image.width()) - i64::from(width);
    let lost_height = i64::from(image.height()) - i64::from(height);
    if lost_height > 0 && lost_height > 2 * lost_width {
        resize_rows(&resize_columns(image, height, resample), width, resample)
    } else {
        resize_columns(&resize_rows(image, width, resample), height, resample)
    }
}

/// The input positions that make one output position.
struct Window {
    start: usize,
    weights: Vec<i32>,
}

fn windows(from: u32, to: u32, resample: Resample) -> Vec<Window> {
    let step = f64::from(from) / f64::from(to);
    let stretch = step.max(1.0);
    let reach = resample.radius() * stretch;
    let window = |position: u32| {
        let centre = (f64::from(position) + 0.5) * step;
        let start = (centre - reach + 0.5) as usize;
        let end = ((centre + reach + 0.5) as usize).min(from as usize);
        let shape = (start..end)
            .map(|input| resample.weight((input as f64 - centre + 0.5) * stretch.recip()));
        let unit = f64::from(1 << PRECISION);
        let total: f64 = shape.clone().sum();
        Window { start, weights: shape.map(|it| (it / total * unit).round() as i32).collect() }
    };
    (0..to).map(window).collect()
}

fn to_sample(sum: i32) -> u8 {
    (sum >> PRECISION).clamp(0, 255) as u8
}

fn resize_rows(image: &RgbImage, width: u32, resample: Resample) -> RgbImage {
    let windows = windows(image.width(), width, resample);
    let mut resized = RgbImage::new(width, image.height());
    let inputs = image.as_chunks::<3>().0.chunks_exact(image.width() as usize);
    let outputs = resized.as_chunks_mut::<3>().0.chunks_exact_mut(width as usize);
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

fn resize_columns(image: &RgbImage, height: u32, resample: Resample) -> RgbImage {
    let stride = image.width() as usize * 3;
    let mut resized = RgbImage::new(image.width(), height);
    let mut sums = vec![0; stride];
    let outputs = resized.chunks_exact_mut(stride);
    for (window, output) in windows(image.height(), height, resample).iter().zip(outputs) {
        sums.fill(HALF);
        for (input, weight) in image.chunks_exact(stride).skip(window.start).zip(&window.weights) {
            for (sum, sample) in sums.iter_mut().zip(input) {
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
    use image::Rgb;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn one_colour_stays(sides in [0..40_u32, 0..40, 1..40, 1..40], colour: [u8; 3]) {
            let [new_width, new_height, width, height] = sides;
            let image = RgbImage::from_pixel(width, height, Rgb(colour));
            for resample in [Resample::Bilinear, Resample::Bicubic] {
                let expected = RgbImage::from_pixel(new_width, new_height, Rgb(colour));
                prop_assert_eq!(resize(&image, new_width, new_height, resample), expected);
            }
        }
    }

    #[test]
    fn the_same_size_changes_nothing() {
        let image = RgbImage::from_fn(9, 7, |x, y| Rgb([(x * 97 + y * 31) as u8, 0, 255]));
        assert_eq!(resize(&image, 9, 7, Resample::Bicubic), image);
    }
}
