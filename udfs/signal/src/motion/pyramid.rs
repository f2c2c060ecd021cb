//! The scales at which flow is estimated, and how frames and flow get to them.

use super::Flow;
use super::kernel::{convolve, half_gaussian};
use crate::image::{Blend, Plane, mirrored};

const SHORTEST_SIDE: f64 = 32.0;

pub struct Level {
    width: usize,
    height: usize,
    blur: Vec<f32>,
    /// How many times longer a displacement is here than a level above.
    growth: f32,
}

impl Level {
    /// The frame's own level, and up to `most` smaller ones.
    pub fn all((width, height): (usize, usize), ratio: f64, most: u32) -> Vec<Self> {
        let scales = std::iter::successors(Some(1.0), |scale| {
            Some(scale * ratio).filter(|scale| width.min(height) as f64 * scale >= SHORTEST_SIDE)
        });
        let level = |scale: f64| {
            let sigma = (1.0 / scale - 1.0) * 0.5;
            let radius = ((sigma * 5.0).round_ties_even() as usize / 2).max(1);
            // OpenCV reads a sigma of 0 as a request for binomial weights.
            let blur = if sigma > 0.0 { half_gaussian(radius, sigma) } else { vec![0.5, 0.25] };
            let [width, height] =
                [width, height].map(|side| (side as f64 * scale).round_ties_even() as usize);
            Self { width, height, blur, growth: (1.0 / ratio) as f32 }
        };
        scales.take(most as usize + 1).map(level).collect()
    }

    pub fn area(&self) -> usize {
        self.width * self.height
    }

    /// The frame, blurred and then resized. Only the rows that the resizing reads are blurred.
    #[inline(always)]
    pub fn view(&self, frame: &Plane<u8>) -> Plane<f32> {
        let (width, height) = frame.size();
        let radius = self.blur.len() - 1;
        let columns = self.columns(width);
        let mut view = Plane::new(self.width, self.height);
        let mut padded = vec![0.0; width + 2 * radius];
        let mut line = vec![0.0; width];
        for y in 0..self.height {
            let Blend { places: [upper, lower], share } = Blend::centred(y, height, self.height);
            let around =
                |y: usize| move |down: isize| frame.row(mirrored(y as isize + down, height));
            let inner = &mut padded[radius..][..width];
            convolve(inner, &self.blur, around(upper));
            if share > 0.0 {
                convolve(&mut line, &self.blur, around(lower));
                inner.iter_mut().zip(&line).for_each(|(a, &b)| *a = mix(*a, b, share));
            }
            for at in (0..radius).chain(width + radius..padded.len()) {
                padded[at] = padded[radius + mirrored(at as isize - radius as isize, width)];
            }
            convolve(&mut line, &self.blur, |right| &padded[radius.wrapping_add_signed(right)..]);
            for (value, column) in view.row_mut(y).iter_mut().zip(&columns) {
                *value = mix(line[column.places[0]], line[column.places[1]], column.share);
            }
        }
        view
    }

    /// The flow that this level starts from, given that of the level above, if it has one.
    #[inline(always)]
    pub fn inherit(&self, above: Option<Flow>) -> Flow {
        let mut flow = Flow::new(self.width, self.height);
        let Some(above) = above else { return flow };
        let columns = self.columns(above.width);
        let mut line = vec![[0.0; 2]; above.width];
        for y in 0..self.height {
            let Blend { places, share } = Blend::centred(y, above.height, self.height);
            let [upper, lower] = places.map(|y| above.row(y).as_flattened());
            for ((value, &a), &b) in line.as_flattened_mut().iter_mut().zip(upper).zip(lower) {
                *value = mix(a, b, share) * self.growth;
            }
            for (shift, &Blend { places, share }) in flow.row_mut(y).iter_mut().zip(&columns) {
                let (left, right) = (line[places[0]], line[places[1]]);
                *shift = [mix(left[0], right[0], share), mix(left[1], right[1], share)];
            }
        }
        flow
    }

    fn columns(&self, from: usize) -> Vec<Blend> {
        (0..self.width).map(|x| Blend::centred(x, from, self.width)).collect()
    }
}

#[inline(always)]
fn mix(first: f32, second: f32, share: f32) -> f32 {
    first + (second - first) * share
}
