//! Canny's edge detector, with 3×3 Sobel gradients and their L1 norm.

use super::{Plane, repeat_ends};

const EDGE: u8 = 255;
/// A ridge that is an edge only if it touches one.
const WEAK: u8 = 1;
/// A ridge that is an edge, and whose neighbours are yet to be looked at.
const STRONG: u8 = 2;
/// The tangent of 22.5°, with 15 bits of fraction.
const TAN_SIXTEENTH_TURN: i32 = 13573;

/// 255 on edges and 0 elsewhere. The thresholds may come in either order.
pub fn canny(image: &Plane<u8>, [first, second]: [f64; 2]) -> Plane<u8> {
    let [low, high] = [first.min(second), first.max(second)].map(|limit| limit.floor() as i16);
    let (width, height) = image.size();
    let mut edges = Plane::new(width, height);
    let mut rows = [(); 3].map(|()| Gradients::new(width));
    rows[2].measure(image, 0);
    for y in 0..height {
        rows.rotate_left(1);
        rows[2].measure(image, y + 1);
        let norms = &rows[1].norms[1..];
        for (x, (mark, &norm)) in edges.row_mut(y).iter_mut().zip(norms).enumerate() {
            if norm > low && is_ridge(&rows, x) {
                *mark = if norm > high { STRONG } else { WEAK };
            }
        }
    }
    follow_strong_ridges(&mut edges);
    edges
}

/// The gradients of a row.
struct Gradients {
    across: Vec<i16>,
    down: Vec<i16>,
    /// With a zero at each end.
    norms: Vec<i16>,
    column_sums: Vec<i16>,
    column_slopes: Vec<i16>,
}

impl Gradients {
    fn new(width: usize) -> Self {
        let [across, down] = [(); 2].map(|()| vec![0; width]);
        let [norms, column_sums, column_slopes] = [(); 3].map(|()| vec![0; width + 2]);
        Self { across, down, norms, column_sums, column_slopes }
    }

    fn measure(&mut self, image: &Plane<u8>, y: usize) {
        if y == image.height {
            return self.norms.fill(0);
        }
        let width = image.width;
        let rows = [-1, 0, 1].map(|down| image.nearest_row(y as isize + down));
        let (sums, slopes) =
            (&mut self.column_sums[..width + 2], &mut self.column_slopes[..width + 2]);
        for x in 0..width {
            let [above, here, below] = rows.map(|row| i16::from(row[x]));
            sums[x + 1] = above + 2 * here + below;
            slopes[x + 1] = below - above;
        }
        repeat_ends(sums, 1);
        repeat_ends(slopes, 1);
        let (across, down) = (&mut self.across[..width], &mut self.down[..width]);
        for (x, norm) in self.norms[1..][..width].iter_mut().enumerate() {
            across[x] = sums[x + 2] - sums[x];
            down[x] = slopes[x] + 2 * slopes[x + 1] + slopes[x + 2];
            *norm = across[x].abs() + down[x].abs();
        }
    }
}

/// Whether the norm peaks at `x` along its gradient. Ties go left and up, as in OpenCV.
fn is_ridge([above, here, below]: &[Gradients; 3], x: usize) -> bool {
    let (across, down) = (i32::from(here.across[x]), i32::from(here.down[x]));
    let (left, middle, right) = (x, x + 1, x + 2);
    let norm = here.norms[middle];
    let rise = down.abs() << 15;
    if rise < across.abs() * TAN_SIXTEENTH_TURN {
        norm > here.norms[left] && norm >= here.norms[right]
    } else if rise > across.abs() * (TAN_SIXTEENTH_TURN + (2 << 15)) {
        norm > above.norms[middle] && norm >= below.norms[middle]
    } else if (across < 0) == (down < 0) {
        norm > above.norms[left] && norm > below.norms[right]
    } else {
        norm > above.norms[right] && norm > below.norms[left]
    }
}

fn follow_strong_ridges(marks: &mut Plane<u8>) {
    let (width, height) = marks.size();
    let marks = &mut marks.values;
    let mut pending = Vec::new();
    for start in 0..marks.len() {
        if marks[start] != STRONG {
            continue;
        }
        marks[start] = EDGE;
        pending.push(start);
        while let Some(at) = pending.pop() {
            let (x, y) = (at % width, at / width);
            for row in y.saturating_sub(1)..height.min(y + 2) {
                for column in x.saturating_sub(1)..width.min(x + 2) {
                    let next = row * width + column;
                    if marks[next] == WEAK {
                        marks[next] = EDGE;
                        pending.push(next);
                    }
                }
            }
        }
    }
    marks.iter_mut().for_each(|mark| *mark = if *mark == EDGE { EDGE } else { 0 });
}
