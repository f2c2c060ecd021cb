//! How far the pixels of a video move, by Farnebäck's dense optical flow.

mod equations;
mod expansion;
mod kernel;
mod pyramid;
#[cfg(test)]
mod tests;
mod window;

use crate::image::{Plane, Rgb, resize_area};
use crate::simd::widest;
use expansion::{Basis, Quadratic};
use pyramid::Level;
use window::Window;

/// How far each pixel moves: right, then down.
type Flow = Plane<[f32; 2]>;

/// The arguments of `cv2.calcOpticalFlowFarneback`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Farneback {
    /// The size of each level of the pyramid, relative to the one below.
    pub pyr_scale: f64,
    /// The most levels above the frame itself.
    pub levels: u32,
    /// The side of the window in which pixels are taken to move together.
    pub winsize: u32,
    /// How often the flow is refined at each level.
    pub iterations: u32,
    /// The radius of the neighbourhood to which a polynomial is fitted.
    pub poly_n: u32,
    /// The standard deviation of the weights in that fit. At 0 it is `0.3 * poly_n`.
    pub poly_sigma: f64,
    /// Whether the window is a Gaussian rather than a box.
    pub is_gaussian: bool,
}

impl Farneback {
    /// Says which value makes no sense, or would take time and memory without bound.
    pub fn check(&self) -> Result<(), String> {
        if !(0.0..1.0).contains(&self.pyr_scale) {
            return Err(format!("pyr_scale must be from 0 to below 1, not {}", self.pyr_scale));
        }
        if !(0.0..f64::INFINITY).contains(&self.poly_sigma) {
            return Err(format!("poly_sigma must be 0 or more, not {}", self.poly_sigma));
        }
        let counts = [
            ("levels", self.levels, 0),
            ("winsize", self.winsize, 1),
            ("iterations", self.iterations, 0),
            ("poly_n", self.poly_n, 1),
        ];
        match counts.into_iter().find(|&(_, count, least)| !(least..=1000).contains(&count)) {
            Some((name, count, least)) => {
                Err(format!("{name} must be from {least} to 1000, not {count}"))
            }
            None => Ok(()),
        }
    }
}

/// Measures the motion between each frame and the one before.
pub struct Motion {
    settings: Farneback,
    size: Option<(usize, usize)>,
    previous: Option<Plane<u8>>,
    /// The expansions of the previous frame that were kept, by level.
    expansions: Vec<Option<Plane<Quadratic>>>,
}

impl Motion {
    /// The peak of working memory for each pixel after resizing, beside some rows.
    ///
    /// That is 30 bytes of kept expansions, 40 for the two in use, 8 of flow, 2 of grey, and 20 of
    /// equations if the window is as tall as the frame.
    pub const BYTES_PER_PIXEL: usize = 100;

    /// The most pixels that frames are resized to.
    pub const MAX_PIXELS: usize = 1 << 26;

    /// `size` is a width and a height that frames are first resized to, as by `INTER_AREA`.
    pub fn new(settings: Farneback, size: Option<(usize, usize)>) -> Self {
        Self { settings, size, previous: None, expansions: Vec::new() }
    }

    /// The mean length of the flow from the previous frame to this one, in pixels.
    ///
    /// There is none for the first frame, for an empty one, or for one whose size is new. There is
    /// never one if the settings fail their check, or `size` is empty or over [`Self::MAX_PIXELS`].
    pub fn push(&mut self, frame: Rgb) -> Option<f64> {
        if frame.is_empty() || self.settings.check().is_err() {
            return None;
        }
        let current = match self.size {
            Some(size) if size != frame.size() => (1..=Self::MAX_PIXELS)
                .contains(&size.0.saturating_mul(size.1))
                .then(|| resize_area(frame, size).as_rgb().to_grey())?,
            _ => frame.to_grey(),
        };
        let previous = self.previous.take().filter(|previous| previous.size() == current.size());
        if previous.is_none() {
            self.expansions.clear();
        }
        let mean = previous.and_then(|previous| {
            widest(
                #[inline(always)]
                || self.flow(&previous, &current).as_ref().map(mean_length),
            )
        });
        self.previous = Some(current);
        mean
    }

    #[inline(always)]
    fn flow(&mut self, previous: &Plane<u8>, current: &Plane<u8>) -> Option<Flow> {
        let Farneback { pyr_scale, poly_n, poly_sigma, winsize, is_gaussian, .. } = self.settings;
        let levels = Level::all(current.size(), pyr_scale, self.settings.levels);
        let basis = Basis::new(poly_n as usize, poly_sigma);
        let window = Window::new(winsize as usize, is_gaussian);
        self.expansions.resize(levels.len(), None);
        // A pyramid that narrows slowly is many frames large, so only its base is kept.
        let mut area_below: usize = levels.iter().map(Level::area).sum();
        let mut above = None;
        for (level, kept) in levels.iter().zip(&mut self.expansions).rev() {
            let mut flow = level.inherit(above);
            let before = match kept.take() {
                Some(expansion) => expansion,
                None => basis.expand(&level.view(previous)),
            };
            let after = basis.expand(&level.view(current));
            for _ in 0..self.settings.iterations {
                window.refine([&before, &after], &mut flow);
            }
            *kept = (2 * area_below <= 3 * current.values.len()).then_some(after);
            area_below -= level.area();
            above = Some(flow);
        }
        above
    }
}

#[inline(always)]
fn mean_length(flow: &Flow) -> f64 {
    let lengths = flow.values.iter().map(|[x, y]| f64::from((x * x + y * y).sqrt()));
    lengths.sum::<f64>() / flow.values.len() as f64
}
