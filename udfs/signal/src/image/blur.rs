//! The Gaussian blur of bytes.

use super::Plane;

/// The place in `0..length` that `at` shows, if the first and last places are mirrors.
#[inline(always)]
pub fn mirrored(at: isize, length: usize) -> usize {
    let period = (2 * length - 2).max(1);
    let phase = at.unsigned_abs() % period;
    phase.min(period - phase)
}

/// `GaussianBlur` with a size of 5 and no sigma, whose weights are binomial.
pub fn blur_5x5(image: &Plane<u8>) -> Plane<u8> {
    let weigh = |[a, b, c, d, e]: [u16; 5]| a + e + 4 * (b + d) + 6 * c;
    let (width, height) = image.size();
    let mut blurred = Plane::new(width, height);
    let mut sums = vec![0; width + 4];
    for y in 0..height {
        let rows = [-2, -1, 0, 1, 2].map(|down| image.row(mirrored(y as isize + down, height)));
        for (x, sum) in sums[2..][..width].iter_mut().enumerate() {
            *sum = weigh(rows.map(|row| row[x].into()));
        }
        for at in [0, 1, width + 2, width + 3] {
            sums[at] = sums[2 + mirrored(at as isize - 2, width)];
        }
        for (pixel, &window) in blurred.row_mut(y).iter_mut().zip(sums.array_windows()) {
            *pixel = ((weigh(window) + 128) >> 8) as u8;
        }
    }
    blurred
}
