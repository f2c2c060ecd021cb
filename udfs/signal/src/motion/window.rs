//! Averages the equations of the pixels in a window, and solves them for the flow at its centre.

use super::Flow;
use super::equations::{Equations, solve, write_row};
use super::expansion::Quadratic;
use super::kernel::{convolve, half_gaussian};
use crate::image::{Plane, repeat_ends};

pub enum Window {
    Box { side: usize },
    Gaussian { weights: Vec<f32> },
}

impl Window {
    pub fn new(side: usize, is_gaussian: bool) -> Self {
        if is_gaussian {
            Self::Gaussian { weights: half_gaussian(side / 2, (side / 2) as f64 * 0.3) }
        } else {
            Self::Box { side }
        }
    }

    /// Replaces `flow` with a better estimate.
    #[inline(always)]
    pub fn refine(&self, frames: [&Plane<Quadratic>; 2], flow: &mut Flow) {
        match self {
            Self::Box { side } => refine_in_box(*side, frames, flow),
            Self::Gaussian { weights } => refine_in_gaussian(weights, frames, flow),
        }
    }
}

/// The equations of the rows under the window and the one above, which stay in the cache.
struct Band<'a> {
    frames: [&'a Plane<Quadratic>; 2],
    ring: Plane<Equations>,
    radius: usize,
    written: usize,
}

impl<'a> Band<'a> {
    fn new(frames: [&'a Plane<Quadratic>; 2], radius: usize) -> Self {
        let ring = Plane::new(frames[0].width, frames[0].height.min(2 * radius + 2));
        Self { frames, ring, radius, written: 0 }
    }

    /// Reads each row of `flow` before the caller replaces it.
    #[inline(always)]
    fn centre_on(&mut self, y: usize, flow: &Flow) {
        while self.written < flow.height.min(y + self.radius + 1) {
            let row = self.ring.row_mut(self.written % self.ring.height);
            write_row(row, self.frames, flow.row(self.written), self.written);
            self.written += 1;
        }
    }

    #[inline(always)]
    fn row(&self, y: isize) -> &[f32] {
        let y = y.clamp(0, self.frames[0].height as isize - 1) as usize;
        self.ring.row(y % self.ring.height).as_flattened()
    }
}

/// Running sums start from the window before the first, which holds the first place `radius + 2`
/// times. At a radius of 0 that is once too many, here as in OpenCV.
#[inline(always)]
fn refine_in_box(side: usize, frames: [&Plane<Quadratic>; 2], flow: &mut Flow) {
    let (width, radius, share) = (flow.width, side / 2, 1.0 / (side * side) as f64);
    let mut band = Band::new(frames, radius);
    let mut columns: Vec<Equations<f64>> = vec![[0.0; 5]; width + 2 * (radius + 1)];
    let mut windows = [(); 5].map(|()| vec![0.0; width]);
    let mut windows = windows.each_mut().map(|sums| &mut sums[..width]);
    for y in 0..flow.height {
        band.centre_on(y, flow);
        let sums = columns[radius + 1..][..width].as_flattened_mut();
        if y == 0 {
            for row in std::iter::repeat_n(0, radius + 2).chain(1..radius as isize) {
                sums.iter_mut().zip(band.row(row)).for_each(|(sum, &term)| *sum += f64::from(term));
            }
        }
        let entering = band.row((y + radius) as isize);
        let leaving = band.row(y as isize - radius as isize - 1);
        for ((sum, entering), leaving) in sums.iter_mut().zip(entering).zip(leaving) {
            *sum += f64::from(entering - leaving);
        }
        repeat_ends(&mut columns, radius + 1);

        let mut window = [0.0; 5];
        for column in &columns[..(2 * radius + 1).max(2)] {
            (0..5).for_each(|i| window[i] += column[i]);
        }
        let moves = columns[2 * radius + 1..].iter().zip(&columns);
        for (x, (entering, leaving)) in (0..width).zip(moves) {
            for (i, sums) in windows.iter_mut().enumerate() {
                window[i] += entering[i] - leaving[i];
                sums[x] = window[i];
            }
        }
        // Apart from the running sum, so that the divisions are done side by side.
        let [xx, xy, yy, across, down] = &windows;
        for (x, shift) in (0..width).zip(flow.row_mut(y)) {
            *shift = solve([xx[x], xy[x], yy[x], across[x], down[x]].map(|sum| sum * share));
        }
    }
}

#[inline(always)]
fn refine_in_gaussian(weights: &[f32], frames: [&Plane<Quadratic>; 2], flow: &mut Flow) {
    let (width, radius) = (flow.width, weights.len() - 1);
    let mut band = Band::new(frames, radius);
    let mut columns: Vec<Equations> = vec![[0.0; 5]; width + 2 * radius];
    let mut means: Vec<Equations> = vec![[0.0; 5]; width];
    for y in 0..flow.height {
        band.centre_on(y, flow);
        let inner = columns[radius..][..width].as_flattened_mut();
        convolve(inner, weights, |down| band.row(y as isize + down));
        repeat_ends(&mut columns, radius);
        convolve(means.as_flattened_mut(), weights, |right| {
            columns[radius.wrapping_add_signed(right)..].as_flattened()
        });
        for (shift, mean) in flow.row_mut(y).iter_mut().zip(&means) {
            *shift = solve(mean.map(f64::from));
        }
    }
}
