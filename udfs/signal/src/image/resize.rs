//! `cv2.resize` for bytes. No side of an image or of its new size may be 0.

use super::shrink::{shrink_by_blocks, shrink_by_coverage};
use super::{Plane, Rgb};

/// Two neighbouring places of the source, and the share that the second has in a new pixel.
#[derive(Clone, Copy)]
pub struct Blend {
    pub places: [usize; 2],
    pub share: f32,
}

impl Blend {
    /// For place `at` of `to` places that `from` become, with the pixels' centres aligned.
    pub fn centred(at: usize, from: usize, to: usize) -> Self {
        let position = ((at as f64 + 0.5) * step(from, to) - 0.5) as f32;
        Self::new(position.floor() as isize, position - position.floor(), from)
    }

    /// The same, but only a new pixel that straddles two old ones is a mixture.
    fn straddling(at: usize, from: usize, to: usize) -> Self {
        let first = (at as f64 * step(from, to)).floor();
        let beyond = ((at + 1) as f64 - (first + 1.0) * (to as f64 / from as f64)) as f32;
        Self::new(first as isize, beyond.max(0.0).fract(), from)
    }

    fn new(first: isize, share: f32, from: usize) -> Self {
        Self { places: [first, first + 1].map(|at| at.clamp(0, from as isize - 1) as usize), share }
    }

    /// With 11 bits of fraction.
    fn fixed_weights(self) -> [i32; 2] {
        [1.0 - self.share, self.share].map(|weight| (weight * 2048.0).round_ties_even() as i32)
    }
}

/// Old pixels to a new one. OpenCV inverts the opposite ratio, which can change the last bit.
pub fn step(from: usize, to: usize) -> f64 {
    1.0 / (to as f64 / from as f64)
}

/// `INTER_LINEAR`.
pub fn resize_linear(image: Rgb, size: (usize, usize)) -> Plane<[u8; 3]> {
    interpolate(image, size, Blend::centred)
}

/// `INTER_AREA`, which averages areas only if neither side grows.
pub fn resize_area(image: Rgb, (width, height): (usize, usize)) -> Plane<[u8; 3]> {
    let is_whole = |step: f64| (step - step.round()).abs() < f64::EPSILON;
    if width > image.width || height > image.height {
        interpolate(image, (width, height), Blend::straddling)
    } else if is_whole(step(image.width, width)) && is_whole(step(image.height, height)) {
        shrink_by_blocks(image, (width, height))
    } else {
        shrink_by_coverage(image, (width, height))
    }
}

fn interpolate(
    image: Rgb,
    (width, height): (usize, usize),
    blend: fn(usize, usize, usize) -> Blend,
) -> Plane<[u8; 3]> {
    let columns = (0..width).map(|x| blend(x, image.width, width));
    let columns: Vec<_> = columns.map(|column| (column.places, column.fixed_weights())).collect();
    let mut resized = Plane::new(width, height);
    for y in 0..height {
        let vertical = blend(y, image.height, height);
        let (rows, row_weights) = (vertical.places.map(|y| image.row(y)), vertical.fixed_weights());
        for (pixel, &([left, right], weights)) in resized.row_mut(y).iter_mut().zip(&columns) {
            let quarters = |row: usize, channel: usize| {
                let across = i32::from(rows[row][left][channel]) * weights[0]
                    + i32::from(rows[row][right][channel]) * weights[1];
                // OpenCV drops these bits to multiply in 16-bit lanes.
                ((across >> 4) * row_weights[row]) >> 16
            };
            *pixel = [0, 1, 2]
                .map(|channel| ((quarters(0, channel) + quarters(1, channel) + 2) >> 2) as u8);
        }
    }
    resized
}
