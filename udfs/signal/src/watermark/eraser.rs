//! `cv2.inpaint` with a radius of 3 and `INPAINT_NS`.
//!
//! Each pixel becomes a mean of the known ones around it, which favours those that are near and
//! those whose lines of equal colour point at it.

use super::marching::fill_order;
use crate::image::Plane;

const RADIUS: isize = 3;
/// The gradients at the radius look one pixel further.
const REACH: isize = RADIUS + 1;
const SIDE: isize = 2 * REACH + 1;

/// Paints over the same pixels in any number of frames.
#[derive(Clone, Debug)]
pub struct Eraser {
    width: usize,
    height: usize,
    fills: Vec<Fill>,
}

#[derive(Clone, Debug)]
struct Fill {
    x: usize,
    y: usize,
    /// A [`bit`] for each pixel within reach that is still to be filled when this one is.
    unknown: u128,
}

fn bit(right: isize, down: isize) -> u128 {
    1 << ((down + REACH) * SIDE + right + REACH)
}

fn square(radius: isize) -> impl Iterator<Item = (isize, isize)> {
    (-radius..=radius).flat_map(move |down| (-radius..=radius).map(move |right| (right, down)))
}

impl Eraser {
    pub(super) fn new(mask: &Plane<u8>) -> Self {
        let mut eraser = Self { width: mask.width, height: mask.height, fills: Vec::new() };
        let mut pending = mask.clone();
        let fill = |(x, y): (usize, usize)| {
            let unknown = square(REACH).filter(|&(right, down)| {
                eraser.moved((x, y), right, down).is_some_and(|(x, y)| pending.row(y)[x] != 0)
            });
            let unknown = unknown.map(|(right, down)| bit(right, down)).sum();
            pending.row_mut(y)[x] = 0;
            Fill { x, y, unknown }
        };
        eraser.fills = fill_order(mask).into_iter().map(fill).collect();
        eraser
    }

    /// Whether it leaves every frame as it is.
    pub fn is_empty(&self) -> bool {
        self.fills.is_empty()
    }

    /// Paints over the watermark in a frame of packed RGB. One of another size is left as it is.
    pub fn erase(&self, samples: &mut [u8]) {
        if samples.len() != 3 * self.width * self.height {
            return;
        }
        let pixels = samples.as_chunks_mut().0;
        let disc: Vec<_> = square(RADIUS)
            .filter(|(right, down)| right * right + down * down <= RADIUS * RADIUS)
            .collect();
        crate::simd::widest(
            #[inline(always)]
            || {
                for fill in &self.fills {
                    pixels[fill.y * self.width + fill.x] = self.paint(pixels, fill, &disc);
                }
            },
        );
    }

    #[inline(always)]
    fn moved(&self, (x, y): (usize, usize), right: isize, down: isize) -> Option<(usize, usize)> {
        let (x, y) = (x.wrapping_add_signed(right), y.wrapping_add_signed(down));
        (x < self.width && y < self.height).then_some((x, y))
    }

    #[inline(always)]
    fn paint(&self, pixels: &[[u8; 3]], fill: &Fill, disc: &[(isize, isize)]) -> [u8; 3] {
        let is_known = |right: isize, down: isize| fill.unknown & bit(right, down) == 0;
        let (mut sums, mut weights) = ([0.0; 4], [1e-20; 4]);
        for &(right, down) in disc {
            let place = self.moved((fill.x, fill.y), right, down);
            let Some((x, y)) = place.filter(|_| is_known(right, down)) else { continue };
            let (columns, rows) = (Stencil::new(x, self.width), Stencil::new(y, self.height));
            let at = |x: usize, y: usize| lanes(pixels[y * self.width + x]);
            let colour = at(x, y);
            let vertical = change(
                [rows.before, rows.inner, rows.after].map(|y| at(columns.centre, y)),
                [is_known(right, down - 1), is_known(right, down + 1)],
            );
            let horizontal = change(
                [columns.before, columns.centre, columns.after].map(|x| at(x, rows.centre)),
                [is_known(right - 1, down), is_known(right + 1, down)],
            );
            let (right, down) = (right as f32, down as f32);
            let squared = right * right + down * down;
            let nearness = 1.0 / (squared * squared + 1.0);
            for lane in 0..4 {
                let (vertical, horizontal) = (vertical[lane], horizontal[lane]);
                let along = (down * horizontal - right * vertical).abs();
                let lengths = squared * (vertical * vertical + horizontal * horizontal);
                let cosine = along / lengths.sqrt();
                let weight = nearness * if along == 0.0 { 1e-6 } else { cosine };
                sums[lane] += weight * colour[lane];
                weights[lane] += weight;
            }
        }
        let mean = |lane: usize| f64::from(sums[lane]) / f64::from(weights[lane]);
        [0, 1, 2].map(|lane| mean(lane).round_ties_even() as u8)
    }
}

/// The places along one axis that OpenCV takes a gradient from. At a border they lie further in.
struct Stencil {
    before: usize,
    /// The pixel's place, but the second for the first.
    centre: usize,
    /// The pixel's place, but the last but one for the last.
    inner: usize,
    after: usize,
}

impl Stencil {
    #[inline(always)]
    fn new(at: usize, length: usize) -> Self {
        let (centre, after) = (at.max(1).min(length - 1), (at + 1).min(length - 1));
        Self { before: at.saturating_sub(1), centre, inner: after.saturating_sub(1), after }
    }
}

/// A fourth lane lets the channels be weighed in one vector.
#[inline(always)]
fn lanes([red, green, blue]: [u8; 3]) -> [f32; 4] {
    [red, green, blue, 0].map(f32::from)
}

/// How much the colour changes over two pixels, judged from the sides that are known.
#[inline(always)]
fn change([before, middle, after]: [[f32; 4]; 3], known: [bool; 2]) -> [f32; 4] {
    let [behind, ahead] = match known {
        [true, true] => [1.0, 1.0],
        [true, false] => [2.0, 0.0],
        [false, true] => [0.0, 2.0],
        [false, false] => [0.0, 0.0],
    };
    [0, 1, 2, 3].map(|lane| {
        behind * (middle[lane] - before[lane]).abs() + ahead * (after[lane] - middle[lane]).abs()
    })
}
