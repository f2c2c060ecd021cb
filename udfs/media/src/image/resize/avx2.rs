//! The two passes with AVX2, which give the same samples as the plain ones.

use std::arch::x86_64::*;
use std::ops::Range;

use image::RgbImage;

use super::{HALF, PRECISION, Window, plain_columns};

/// The rows that share each load of weights.
const ROWS: usize = 4;
/// A weight is too wide for one 16-bit multiplication, so it is split at this bit.
pub(super) const SPLIT: i32 = 11;

#[target_feature(enable = "avx2")]
pub(super) fn resize_columns(
    image: &RgbImage,
    columns: Range<usize>,
    windows: &[Window],
) -> RgbImage {
    plain_columns(image, columns, windows)
}

/// The high halves of four weights, and then their low halves.
fn split(weights: &[i32]) -> [i16; 8] {
    let mut halves = [0; 8];
    for (index, weight) in weights.iter().enumerate() {
        halves[index] = (weight >> SPLIT) as i16;
        halves[index + 4] = (weight & ((1 << SPLIT) - 1)) as i16;
    }
    halves
}

/// Sixteen bytes, in both lanes.
#[target_feature(enable = "avx2")]
fn twice<T>(items: &[T]) -> __m256i {
    assert!(size_of_val(items) >= 16);
    // SAFETY: there are 16 bytes, and the load needs no alignment.
    _mm256_broadcastsi128_si256(unsafe { _mm_loadu_si128(items.as_ptr().cast()) })
}

#[target_feature(enable = "avx2")]
pub(super) fn resize_rows(image: &RgbImage, rows: Range<usize>, windows: &[Window]) -> RgbImage {
    let (stride, width) = (image.width() as usize * 3, windows.len());
    let halves = Vec::from_iter(windows.iter().flat_map(|it| it.weights.chunks(4).map(split)));
    // Each lane takes two of four pixels, as pairs of 16-bit reds, greens and blues.
    #[rustfmt::skip]
    let pairs = _mm256_setr_epi8(
        0, -1, 3, -1, 1, -1, 4, -1, 2, -1, 5, -1, -1, -1, -1, -1,
        6, -1, 9, -1, 7, -1, 10, -1, 8, -1, 11, -1, -1, -1, -1, -1,
    );
    let high = _mm256_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1);
    let low = _mm256_setr_epi32(2, 2, 2, 2, 3, 3, 3, 3);
    let mut resized = RgbImage::new(width as u32, rows.len() as u32);
    let inputs = image.as_raw()[rows.start * stride..rows.end * stride].chunks(ROWS * stride);
    // A load reaches past its window, where the weights are zero.
    let mut padded = vec![0; ROWS * stride + 16];
    for (input, output) in inputs.zip(resized.as_chunks_mut::<3>().0.chunks_mut(ROWS * width)) {
        padded[..input.len()].copy_from_slice(input);
        let mut halves = halves.iter();
        for (column, window) in windows.iter().enumerate() {
            let mut sums = [[_mm256_setzero_si256(); 2]; ROWS];
            for (step, four) in halves.by_ref().take(window.weights.len().div_ceil(4)).enumerate() {
                let (four, at) = (twice(four), window.start * 3 + step * 12);
                let weights = [high, low].map(|half| _mm256_permutevar8x32_epi32(four, half));
                for (row, sums) in sums.iter_mut().enumerate() {
                    let pixels = _mm256_shuffle_epi8(twice(&padded[row * stride + at..]), pairs);
                    sums[0] = _mm256_add_epi32(sums[0], _mm256_madd_epi16(pixels, weights[0]));
                    sums[1] = _mm256_add_epi32(sums[1], _mm256_madd_epi16(pixels, weights[1]));
                }
            }
            for (row, [high, low]) in sums.into_iter().enumerate() {
                if let Some(output) = output.get_mut(row * width + column) {
                    *output = pixel(_mm256_add_epi32(_mm256_slli_epi32::<SPLIT>(high), low));
                }
            }
        }
    }
    resized
}

/// Adds the two lanes, rounds and clamps.
#[target_feature(enable = "avx2")]
pub(super) fn pixel(sums: __m256i) -> [u8; 3] {
    let sums = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256::<1>(sums));
    let samples = _mm_srai_epi32::<{ PRECISION as i32 }>(_mm_add_epi32(sums, _mm_set1_epi32(HALF)));
    let words = _mm_packs_epi32(samples, samples);
    let [red, green, blue, _] = _mm_cvtsi128_si32(_mm_packus_epi16(words, words)).to_le_bytes();
    [red, green, blue]
}
