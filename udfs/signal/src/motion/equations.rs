//! What each pixel's polynomials in two frames say about its displacement.

use super::expansion::Quadratic;
use crate::image::Plane;

/// The normal equations `G d = h` of a displacement `d`, as `[Gxx, Gxy, Gyy, hx, hy]`.
pub type Equations<T = f32> = [T; 5];

/// The weights of the pixels nearest to a border, where the polynomials are least sure.
const MARGIN: [f32; 5] = [0.14, 0.14, 0.4472, 0.4472, 0.4472];

/// Writes the equations of row `y`, whose pixels are so far thought to move by `flow`.
#[inline(always)]
pub fn write_row(
    equations: &mut [Equations],
    [before, after]: [&Plane<Quadratic>; 2],
    flow: &[[f32; 2]],
    y: usize,
) {
    let (width, height) = before.size();
    let is_row_in_margin = is_in_margin(y, height);
    for (x, ((equations, old), &[dx, dy])) in
        equations.iter_mut().zip(before.row(y)).zip(flow).enumerate()
    {
        let new = match sample(after, x as i32 as f32 + dx, y as f32 + dy) {
            Some(new) => new,
            None => [0.0, 0.0, old[2], old[3], old[4]],
        };
        let mut xx = (old[2] + new[2]) * 0.5;
        let mut yy = (old[3] + new[3]) * 0.5;
        let mut xy = (old[4] + new[4]) * 0.25;
        let mut across = (old[0] - new[0]) * 0.5 + (xy * dy + xx * dx);
        let mut down = (old[1] - new[1]) * 0.5 + (yy * dy + xy * dx);
        if is_row_in_margin || is_in_margin(x, width) {
            let weight = margin_weight(x, width) * margin_weight(y, height);
            [xx, yy, xy, across, down] = [xx, yy, xy, across, down].map(|term| term * weight);
        }
        *equations = [
            xx * xx + xy * xy,
            (xx + yy) * xy,
            yy * yy + xy * xy,
            xx * across + xy * down,
            xy * across + yy * down,
        ];
    }
}

/// The displacement. OpenCV pads the determinant, which keeps flat areas still.
#[inline(always)]
pub fn solve([xx, xy, yy, across, down]: Equations<f64>) -> [f32; 2] {
    let inverse = 1.0 / (xx * yy - xy * xy + 1e-3);
    [((yy * across - xy * down) * inverse) as f32, ((xx * down - xy * across) * inverse) as f32]
}

/// Interpolates between the four pixels around a point, if there are four.
#[inline(always)]
fn sample(plane: &Plane<Quadratic>, x: f32, y: f32) -> Option<Quadratic> {
    let (left, top) = (x.floor(), y.floor());
    let (column, row) = (left as i32 as u32 as usize, top as i32 as u32 as usize);
    if column >= plane.width - 1 || row >= plane.height - 1 {
        return None;
    }
    let (right, down) = (x - left, y - top);
    let at = row * plane.width + column;
    let [a, b] = plane.values[at..].first_chunk()?;
    let [c, d] = plane.values[at + plane.width..].first_chunk()?;
    let (left, up) = (1.0 - right, 1.0 - down);
    let weights = [left * up, right * up, left * down, right * down];
    let mut mixed = [0.0; 5];
    for (i, term) in mixed.iter_mut().enumerate() {
        *term = a[i] * weights[0] + b[i] * weights[1] + c[i] * weights[2] + d[i] * weights[3];
    }
    Some(mixed)
}

/// On a side shorter than both margins this wraps and misses some pixels, as it does in OpenCV.
#[inline(always)]
fn is_in_margin(at: usize, length: usize) -> bool {
    at.wrapping_sub(MARGIN.len()) >= length.wrapping_sub(2 * MARGIN.len())
}

#[inline(always)]
fn margin_weight(at: usize, length: usize) -> f32 {
    MARGIN.get(at).unwrap_or(&1.0) * MARGIN.get(length - 1 - at).unwrap_or(&1.0)
}
