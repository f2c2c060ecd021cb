//! The order in which a mask is filled: from its rim inwards, by the fast marching method.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::image::Plane;

/// The time of a pixel that the front has not reached, or never will.
const NEVER: f32 = 1e6;

/// The column and row of each pixel of `mask`. There are none if it leaves no pixel to start from.
pub fn fill_order(mask: &Plane<u8>) -> Vec<(usize, usize)> {
    // A margin of one pixel gives every pixel four neighbours.
    let stride = mask.width + 2;
    let place = |x: usize, y: usize| (y + 1) * stride + x + 1;
    let neighbours = |at: usize| [at - stride, at - 1, at + stride, at + 1];
    let pixels = || (0..mask.height).flat_map(|y| (0..mask.width).map(move |x| (x, y)));
    let mut is_masked = vec![false; stride * (mask.height + 2)];
    pixels().for_each(|(x, y)| is_masked[place(x, y)] = mask.row(y)[x] != 0);

    let mut times = vec![NEVER; is_masked.len()];
    let mut front = Front::default();
    for at in pixels().map(|(x, y)| place(x, y)) {
        if !is_masked[at] && neighbours(at).iter().any(|&next| is_masked[next]) {
            times[at] = 0.0;
            front.push(0.0, at);
        }
    }
    let mut order = Vec::with_capacity(is_masked.iter().filter(|&&is_masked| is_masked).count());
    while let Some(reached) = front.pop() {
        for at in neighbours(reached) {
            if std::mem::take(&mut is_masked[at]) {
                let [up, left, down, right] = neighbours(at).map(|next| times[next]);
                let corners = [(up, left), (down, left), (up, right), (down, right)];
                times[at] = corners.map(arrival).into_iter().fold(f32::INFINITY, f32::min);
                front.push(times[at], at);
                order.push((at % stride - 1, at / stride - 1));
            }
        }
    }
    order
}

/// When a front of unit speed reaches a pixel, given when it reached two neighbours at a corner.
fn arrival((first, second): (f32, f32)) -> f32 {
    let (first, second) = (f64::from(first), f64::from(second));
    let gap = first - second;
    if gap.abs() >= 1.0 {
        (first.min(second) + 1.0) as f32
    } else {
        ((first + second + (2.0 - gap * gap).sqrt()) * 0.5) as f32
    }
}

/// Gives pixels by their time, and those with the same time in the order in which they came.
#[derive(Default)]
struct Front {
    queue: BinaryHeap<Reverse<(u32, usize, usize)>>,
    pushed: usize,
}

impl Front {
    fn push(&mut self, time: f32, at: usize) {
        // Floats that are not negative sort as their bits do.
        self.queue.push(Reverse((time.to_bits(), self.pushed, at)));
        self.pushed += 1;
    }

    fn pop(&mut self) -> Option<usize> {
        self.queue.pop().map(|Reverse((_, _, at))| at)
    }
}
