//! The four perceptual hashes of the imagededup package, bit for bit.

use std::array::from_fn;
use std::f64::consts::{FRAC_1_SQRT_2, PI};
use std::sync::LazyLock;

use image::RgbImage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Resample, resize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Perceptual {
    #[default]
    Phash,
    Dhash,
    Whash,
    Ahash,
}

impl Perceptual {
    /// 64 bits, row by row from the highest.
    pub fn of(self, image: &RgbImage) -> u64 {
        let at_least = |values: &[f64], bar: f64| bits(from_fn(|index| values[index] >= bar));
        match self {
            Self::Phash => {
                let frequencies = lowest_frequencies(&grey(image, 32, 32));
                at_least(&frequencies, median(&frequencies[1..]))
            }
            Self::Dhash => {
                let grey = grey(image, 9, 8);
                bits(from_fn(|index| grey[index + index / 8 + 1] > grey[index + index / 8]))
            }
            Self::Whash => {
                let scaled = grey(image, 256, 256).into_iter().map(|it| it / 255.0).collect();
                let coarse = [256, 128, 64, 32, 16].into_iter().fold(scaled, haar);
                at_least(&coarse, median(&coarse))
            }
            Self::Ahash => {
                let grey = grey(image, 8, 8);
                at_least(&grey, grey.iter().sum::<f64>() / 64.0)
            }
        }
    }
}

fn bits(flags: [bool; 64]) -> u64 {
    flags.into_iter().fold(0, |bits, flag| bits << 1 | u64::from(flag))
}

/// Resized in colour, and then made grey with Pillow's weights.
fn grey(image: &RgbImage, width: u32, height: u32) -> Vec<f64> {
    let small = resize(image, width, height, Resample::Lanczos);
    let luma =
        |[red, green, blue]: [u32; 3]| (red * 19595 + green * 38470 + blue * 7471 + 0x8000) >> 16;
    small.pixels().map(|pixel| luma(pixel.0.map(u32::from)).into()).collect()
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
}

/// The 8 x 8 corner of the cosine transform of 32 x 32 values.
fn lowest_frequencies(grey: &[f64]) -> [f64; 64] {
    static WAVES: LazyLock<[[f64; 32]; 8]> = LazyLock::new(|| {
        from_fn(|wave| from_fn(|at| (PI * (wave * (2 * at + 1)) as f64 / 64.0).cos()))
    });
    let down: [[f64; 32]; 8] =
        from_fn(|wave| from_fn(|x| (0..32).map(|y| WAVES[wave][y] * grey[y * 32 + x]).sum()));
    from_fn(|index| {
        let sum: f64 = (0..32).map(|x| down[index / 8][x] * WAVES[index % 8][x]).sum();
        // In a flat or mirrored image, SciPy's FFT gives exact zeros where these sums leave noise.
        (sum * 1e7).round() + 0.0
    })
}

/// The averages of one level, rounded in PyWavelets' order: that decides between equal blocks.
fn haar(values: Vec<f64>, side: usize) -> Vec<f64> {
    let pair = |first: f64, second: f64| FRAC_1_SQRT_2 * second + FRAC_1_SQRT_2 * first;
    let average = |index: usize| {
        let corner = index / (side / 2) * 2 * side + index % (side / 2) * 2;
        let down = |top: usize| pair(values[top], values[top + side]);
        pair(down(corner), down(corner + 1))
    };
    (0..side * side / 4).map(average).collect()
}
