//! Shrinks an image by averaging the area that each new pixel covers.

use super::resize::step;
use super::{Plane, Rgb};

/// For sides that divide those of the image.
pub fn shrink_by_blocks(image: Rgb, (width, height): (usize, usize)) -> Plane<[u8; 3]> {
    let block = (image.width / width, image.height / height);
    let share = 1.0 / (block.0 * block.1) as f32;
    let mean = |sum: u64| match block {
        // OpenCV rounds halves up for this block alone.
        (2, 2) => ((sum + 2) / 4) as u8,
        _ => (sum as f32 * share).round_ties_even() as u8,
    };
    let mut shrunk = Plane::new(width, height);
    let mut sums = vec![[0; 3]; width];
    for y in 0..height {
        sums.fill([0; 3]);
        for row in y * block.1..(y + 1) * block.1 {
            for (sum, pixels) in sums.iter_mut().zip(image.row(row).chunks_exact(block.0)) {
                for pixel in pixels {
                    *sum = [0, 1, 2].map(|channel| sum[channel] + u64::from(pixel[channel]));
                }
            }
        }
        shrunk.row_mut(y).iter_mut().zip(&sums).for_each(|(pixel, sum)| *pixel = sum.map(mean));
    }
    shrunk
}

/// For any sides up to those of the image.
pub fn shrink_by_coverage(image: Rgb, (width, height): (usize, usize)) -> Plane<[u8; 3]> {
    let add = |sum: [f32; 3], values: [f32; 3], weight: f32| {
        [0, 1, 2].map(|channel| sum[channel] + values[channel] * weight)
    };
    let columns: Vec<_> = (0..width).map(|x| coverage(x, image.width, width)).collect();
    let mut shrunk = Plane::new(width, height);
    let mut sums = vec![[0.0; 3]; width];
    for y in 0..height {
        sums.fill([0.0; 3]);
        for (row, row_weight) in coverage(y, image.height, height) {
            let row = image.row(row);
            for (sum, covered) in sums.iter_mut().zip(&columns) {
                let across = covered
                    .iter()
                    .fold([0.0; 3], |sum, &(x, weight)| add(sum, row[x].map(f32::from), weight));
                *sum = add(*sum, across, row_weight);
            }
        }
        for (pixel, sum) in shrunk.row_mut(y).iter_mut().zip(&sums) {
            *pixel = sum.map(|mean| mean.round_ties_even() as u8);
        }
    }
    shrunk
}

/// The old places under new place `at`, with their weights. OpenCV leaves out the thinnest slivers.
fn coverage(at: usize, from: usize, to: usize) -> Vec<(usize, f32)> {
    let step = step(from, to);
    let (start, end) = (at as f64 * step, at as f64 * step + step);
    let length = step.min(from as f64 - start);
    (start as usize..from.min(end.ceil() as usize))
        .map(|place| (place, end.min(place as f64 + 1.0) - start.max(place as f64)))
        .filter(|&(_, overlap)| overlap > 1e-3)
        .map(|(place, overlap)| (place, (overlap / length) as f32))
        .collect()
}
