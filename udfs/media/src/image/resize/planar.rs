//! The pass along rows for wide windows, as when a photograph becomes 32 pixels.
//!
//! Each pixel is then in several windows, so it pays to part a row into its colours first. Every lane
//! of a multiplication then has a pixel. The samples are those of the plain pass.

use std::arch::x86_64::*;
use std::ops::Range;

use image::RgbImage;

use super::Window;
use super::avx2::{SPLIT, pixel};

/// A window is padded with zero weights to a multiple of this, which is one AVX-512 register.
const LANES: usize = 32;
/// With fewer weights in a window, adding up the lanes costs more than this way saves.
pub(super) const LEAST_WEIGHTS: usize = 48;

type Lanes = [i16; LANES];

/// The high and the low halves of the weights.
fn split(window: &Window) -> Vec<[Lanes; 2]> {
    let halves = |weights: &[i32]| {
        let mut halves = [[0; LANES]; 2];
        for (index, weight) in weights.iter().enumerate() {
            halves[0][index] = (weight >> SPLIT) as i16;
            halves[1][index] = (weight & ((1 << SPLIT) - 1)) as i16;
        }
        halves
    };
    window.weights.chunks(LANES).map(halves).collect()
}

/// It is inlined so that it takes the vector instructions of its caller. `weigh` gives a window's
/// pixel.
#[inline(always)]
fn resize_rows(
    image: &RgbImage,
    rows: Range<usize>,
    windows: &[Window],
    weigh: impl Fn([&[Lanes]; 3], &[[Lanes; 2]]) -> [u8; 3],
) -> RgbImage {
    let (width, halves) = (image.width() as usize, Vec::from_iter(windows.iter().map(split)));
    let mut resized = RgbImage::new(windows.len() as u32, rows.len() as u32);
    let [mut reds, mut greens, mut blues] = [(); 3].map(|()| vec![0; width + LANES]);
    let inputs = image.as_chunks::<3>().0.chunks_exact(width).skip(rows.start);
    for (input, output) in inputs.zip(resized.as_chunks_mut::<3>().0.chunks_mut(windows.len())) {
        for (((rgb, red), green), blue) in
            input.iter().zip(&mut reds).zip(&mut greens).zip(&mut blues)
        {
            (*red, *green, *blue) = (rgb[0].into(), rgb[1].into(), rgb[2].into());
        }
        for ((window, halves), output) in windows.iter().zip(&halves).zip(output) {
            let span = window.start..window.start + halves.len() * LANES;
            let colours = [
                reds[span.clone()].as_chunks().0,
                greens[span.clone()].as_chunks().0,
                blues[span].as_chunks().0,
            ];
            *output = weigh(colours, halves);
        }
    }
    resized
}

/// The pixel whose colours are the sums of these lanes.
#[target_feature(enable = "avx2")]
fn totals(red: __m256i, green: __m256i, blue: __m256i) -> [u8; 3] {
    pixel(_mm256_hadd_epi32(_mm256_hadd_epi32(red, green), _mm256_hadd_epi32(blue, blue)))
}

#[target_feature(enable = "avx2")]
pub(super) fn with_avx2(image: &RgbImage, rows: Range<usize>, windows: &[Window]) -> RgbImage {
    // SAFETY: both types are 64 bytes of integers.
    let load = |lanes: &Lanes| unsafe { std::mem::transmute::<Lanes, [__m256i; 2]>(*lanes) };
    resize_rows(image, rows, windows, |colours, halves| {
        let mut sums = [[_mm256_setzero_si256(); 2]; 3];
        for (step, halves) in halves.iter().enumerate() {
            for (colour, sums) in colours.iter().zip(&mut sums) {
                for (half, sum) in halves.iter().zip(sums) {
                    for (samples, weights) in load(&colour[step]).into_iter().zip(load(half)) {
                        *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(samples, weights));
                    }
                }
            }
        }
        let whole =
            |[high, low]: [__m256i; 2]| _mm256_add_epi32(_mm256_slli_epi32::<SPLIT>(high), low);
        totals(whole(sums[0]), whole(sums[1]), whole(sums[2]))
    })
}

pub(super) fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512vbmi") && is_x86_feature_detected!("avx512vnni")
}

#[target_feature(enable = "avx512vbmi,avx512vnni")]
pub(super) fn with_avx512(image: &RgbImage, rows: Range<usize>, windows: &[Window]) -> RgbImage {
    // SAFETY: both types are 64 bytes of integers.
    let load = |lanes: &Lanes| unsafe { std::mem::transmute::<Lanes, __m512i>(*lanes) };
    resize_rows(image, rows, windows, |colours, halves| {
        let mut sums = [[_mm512_setzero_si512(); 2]; 3];
        for (step, halves) in halves.iter().enumerate() {
            for (colour, sums) in colours.iter().zip(&mut sums) {
                for (half, sum) in halves.iter().zip(sums) {
                    *sum = _mm512_dpwssd_epi32(*sum, load(&colour[step]), load(half));
                }
            }
        }
        let whole = |[high, low]: [__m512i; 2]| {
            let all = _mm512_add_epi32(_mm512_slli_epi32::<{ SPLIT as u32 }>(high), low);
            _mm256_add_epi32(_mm512_castsi512_si256(all), _mm512_extracti64x4_epi64::<1>(all))
        };
        totals(whole(sums[0]), whole(sums[1]), whole(sums[2]))
    })
}
