//! scikit-learn's non-negative matrix factorisation into two parts, by coordinate descent.

use super::normal::standard_normals;
use super::spectrogram::{BINS, Spectrum};
use crate::simd::widest;

/// The share of the first iteration's gradient at which the descent stops.
const TOLERANCE: f64 = 1e-4;
/// The frames that are summed in single precision before the sum is widened.
const BLOCK: usize = 64;

/// A sound whose spectrum keeps its shape and changes only in strength.
pub struct Part {
    pub spectrum: Vec<f32>,
    /// One for each frame.
    pub gains: Vec<f32>,
}

pub fn factorise(frames: &[Spectrum], iterations: usize) -> [Part; 2] {
    let mut parts = random_parts(frames);
    let mut first = None;
    for _ in 0..iterations {
        let gradient = widest(
            #[inline(always)]
            || descend(frames, &mut parts),
        );
        let first = *first.get_or_insert(gradient);
        if gradient <= TOLERANCE * first || !gradient.is_finite() {
            break;
        }
    }
    parts
}

fn random_parts(frames: &[Spectrum]) -> [Part; 2] {
    let total: f64 = frames.as_flattened().iter().map(|&bin| f64::from(bin)).sum();
    let scale = (total / (2 * frames.len() * BINS) as f64).sqrt() as f32;
    let mut draws = standard_normals(0).map(|normal| (scale * normal as f32).abs());
    let mut parts = [(); 2].map(|()| Part {
        spectrum: draws.by_ref().take(BINS).collect(),
        gains: Vec::with_capacity(frames.len()),
    });
    for (at, gain) in draws.take(2 * frames.len()).enumerate() {
        parts[at % 2].gains.push(gain);
    }
    parts
}

/// Improves the gains and then the spectra, and gives the L1 norm of the projected gradient.
///
/// A frame's gains depend on no other frame, so one pass over the spectrogram serves both steps.
#[inline(always)]
fn descend(frames: &[Spectrum], [first, second]: &mut [Part; 2]) -> f64 {
    let mut gradient = 0.0;
    let gram = Gram::new(&first.spectrum, &second.spectrum);
    let mut totals = [[0.0; BINS]; 2];
    for (block, frames) in frames.chunks(BLOCK).enumerate() {
        let mut sums = [[0.0_f32; BINS]; 2];
        for (at, frame) in (block * BLOCK..).zip(frames) {
            let targets = [dot(frame, &first.spectrum), dot(frame, &second.spectrum)];
            gradient += gram.step([&mut first.gains[at], &mut second.gains[at]], targets);
            for (sums, gain) in sums.iter_mut().zip([first.gains[at], second.gains[at]]) {
                sums.iter_mut().zip(frame).for_each(|(sum, bin)| *sum += gain * bin);
            }
        }
        for (total, &sum) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            *total += f64::from(sum);
        }
    }
    let gram = Gram::new(&first.gains, &second.gains);
    for (bin, pair) in first.spectrum.iter_mut().zip(&mut second.spectrum).enumerate() {
        gradient += gram.step(pair.into(), [totals[0][bin] as f32, totals[1][bin] as f32]);
    }
    gradient
}

/// The dot products of the two vectors that a step holds still.
struct Gram([[f32; 2]; 2]);

impl Gram {
    fn new(first: &[f32], second: &[f32]) -> Self {
        let product = |a: &[f32], b: &[f32]| {
            a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>() as f32
        };
        let mixed = product(first, second);
        Self([[product(first, first), mixed], [mixed, product(second, second)]])
    }

    /// Moves each weight in turn to its best value that is not negative.
    #[inline(always)]
    fn step(&self, weights: [&mut f32; 2], targets: [f32; 2]) -> f64 {
        let mut gradient = 0.0;
        for (part, row) in self.0.iter().enumerate() {
            let slope = row[0] * *weights[0] - targets[part] + row[1] * *weights[1];
            gradient += f64::from(if *weights[part] == 0.0 { slope.min(0.0) } else { slope }.abs());
            if row[part] != 0.0 {
                *weights[part] = (*weights[part] - slope / row[part]).max(0.0);
            }
        }
        gradient
    }
}

#[inline(always)]
fn dot(first: &[f32], second: &[f32]) -> f32 {
    const LANES: usize = 32;
    let (first, second) = (first.as_chunks::<LANES>(), second.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in first.0.iter().zip(second.0) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let rest = first.1.iter().zip(second.1).map(|(a, b)| a * b);
    sums.iter().sum::<f32>() + rest.sum::<f32>()
}
