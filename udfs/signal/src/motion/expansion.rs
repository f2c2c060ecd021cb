//! Fits a quadratic polynomial to the neighbourhood of each pixel, by weighted least squares.

use super::kernel::{convolve, half_gaussian};
use crate::image::{Plane, repeat_ends};

/// The coefficients of x, y, x², y² and xy. The constant says nothing about motion.
pub type Quadratic = [f32; 5];

pub struct Basis {
    /// A Gaussian times the offset to the powers 0, 1 and 2, from the centre outwards.
    kernels: [Vec<f32>; 3],
    inverse: InverseGram,
}

/// The entries of the inverse of the basis' Gram matrix that turn moments into coefficients.
#[derive(Default)]
struct InverseGram {
    linear: f32,
    square: f64,
    square_from_mean: f64,
    mixed: f32,
}

impl InverseGram {
    /// The weights are separable, so the matrix follows from three moments of `gaussian`.
    fn new(gaussian: &[f32]) -> Self {
        let tails = |power: i32| {
            let terms = (1..).zip(&gaussian[1..]);
            2.0 * terms.map(|(at, &g)| f64::from(at).powi(power) * f64::from(g)).sum::<f64>()
        };
        let (mass, second, fourth) = (f64::from(gaussian[0]) + tails(0), tails(2), tails(4));
        let spread = mass * fourth - second * second;
        if spread.min(second * second) < f64::EPSILON {
            // The weights cover one pixel, and OpenCV takes the inverse of a singular matrix as 0.
            return Self::default();
        }
        Self {
            linear: (1.0 / (mass * second)) as f32,
            square: 1.0 / spread,
            square_from_mean: -second / (mass * spread),
            mixed: (1.0 / (second * second)) as f32,
        }
    }
}

impl Basis {
    pub fn new(radius: usize, sigma: f64) -> Self {
        let sigma = if sigma < f32::EPSILON.into() { radius as f64 * 0.3 } else { sigma };
        let gaussian = half_gaussian(radius, sigma);
        let kernel = |power| (0..).zip(&gaussian).map(move |(at, g)| (at as f32).powi(power) * g);
        Self {
            kernels: [0, 1, 2].map(|power| kernel(power).collect()),
            inverse: InverseGram::new(&gaussian),
        }
    }

    #[inline(always)]
    pub fn expand(&self, image: &Plane<f32>) -> Plane<Quadratic> {
        let (width, height) = image.size();
        let radius = self.kernels[0].len() - 1;
        let mut values = Vec::with_capacity(width * height);
        let mut columns = [(); 3].map(|()| vec![0.0; width + 2 * radius]);
        let mut moments = [(); 6].map(|()| vec![0.0; width]);
        for y in 0..height as isize {
            for (power, column) in columns.iter_mut().enumerate() {
                let inner = &mut column[radius..][..width];
                self.moment(inner, power, |down| image.nearest_row(y + down));
                repeat_ends(column, radius);
            }
            let powers = [(0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1)];
            for (moment, (of_x, of_y)) in moments.iter_mut().zip(powers) {
                self.moment(moment, of_x, |right| {
                    &columns[of_y][radius.wrapping_add_signed(right)..]
                });
            }
            let [mean, x, y, xx, yy, xy] = moments.each_ref().map(|moment| &moment[..width]);
            let InverseGram { linear, square, square_from_mean, mixed } = self.inverse;
            values.extend((0..width).map(|at| {
                // The two terms nearly cancel.
                let level = f64::from(mean[at]) * square_from_mean;
                let curve = |moment: f32| (level + f64::from(moment) * square) as f32;
                [x[at] * linear, y[at] * linear, curve(xx[at]), curve(yy[at]), xy[at] * mixed]
            }));
        }
        Plane { width, height, values }
    }

    #[inline(always)]
    fn moment<'a>(&self, sums: &mut [f32], power: usize, line: impl Fn(isize) -> &'a [f32]) {
        let weights = &self.kernels[power];
        if power != 1 {
            return convolve(sums, weights, line);
        }
        sums.fill(0.0);
        for (offset, weight) in (1..).zip(&weights[1..]) {
            for ((sum, behind), ahead) in sums.iter_mut().zip(line(-offset)).zip(line(offset)) {
                *sum += (ahead - behind) * weight;
            }
        }
    }
}
