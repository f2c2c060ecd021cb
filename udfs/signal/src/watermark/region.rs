//! The rectangles in which a watermark is sought, and the two ways to tell its pixels there.

use std::ops::Range;

use super::otsu::above_threshold;
use crate::image::{Rgb, grey};

#[derive(Clone, Default)]
pub struct Region {
    columns: Range<usize>,
    rows: Range<usize>,
}

impl Region {
    pub fn whole((width, height): (usize, usize)) -> Self {
        Self { columns: 0..width, rows: 0..height }
    }

    /// The part of a rectangle that is in the frame, if any is.
    pub fn within([x1, y1, x2, y2]: [usize; 4], (width, height): (usize, usize)) -> Option<Self> {
        let (columns, rows) = (x1..x2.min(width), y1..y2.min(height));
        (!columns.is_empty() && !rows.is_empty()).then_some(Self { columns, rows })
    }

    pub fn joined(self, other: Self) -> Self {
        let join = |a: Range<usize>, b: Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        Self { columns: join(self.columns, other.columns), rows: join(self.rows, other.rows) }
    }

    pub fn area(&self) -> usize {
        self.columns.len() * self.rows.len()
    }

    pub fn pixels(&self, frame: Rgb) -> impl Iterator<Item = [u8; 3]> {
        self.rows.clone().flat_map(move |y| frame.row(y)[self.columns.clone()].iter().copied())
    }

    /// The index of each of its pixels among those of `outer`.
    pub fn places_in(&self, outer: &Self) -> impl Iterator<Item = usize> {
        self.rows.clone().flat_map(move |y| {
            let row = (y - outer.rows.start) * outer.columns.len();
            self.columns.clone().map(move |x| row + x - outer.columns.start)
        })
    }

    /// Adds the marks of the pixels of `inner` to those of this region.
    pub fn mark(&self, marks: &mut [bool], inner: &Self, inner_marks: Vec<bool>) {
        inner.places_in(self).zip(inner_marks).for_each(|(at, is_marked)| marks[at] |= is_marked);
    }

    /// The bright pixels, or the dark ones if the top and left borders are mostly bright.
    pub fn standing_out(&self, frame: Rgb) -> Vec<bool> {
        let mut marks = above_threshold(&self.pixels(frame).map(grey).collect::<Vec<_>>());
        let (width, height) = (self.columns.len(), self.rows.len());
        let borders = marks[..width].iter().chain(marks.iter().step_by(width));
        if 2 * borders.filter(|&&is_bright| is_bright).count() > width + height {
            marks.iter_mut().for_each(|mark| *mark = !*mark);
        }
        marks
    }
}

/// The sums of a pixel's channels over frames, and of their squares.
#[derive(Clone, Default)]
pub struct Moments([(u64, u64); 3]);

impl Moments {
    pub fn add(&mut self, pixel: [u8; 3]) {
        for ((sum, squares), value) in self.0.iter_mut().zip(pixel.map(u64::from)) {
            *sum += value;
            *squares += value * value;
        }
    }

    /// The sum of the channels' standard deviations, blue first as in Data-Juicer.
    fn diversity(&self, frames: u64) -> f64 {
        let deviation = |&(sum, squares): &(u64, u64)| {
            let spread = u128::from(frames) * u128::from(squares) - u128::from(sum).pow(2);
            (spread as f64 / (frames as f64).powi(2)).sqrt()
        };
        self.0.iter().rev().map(deviation).sum()
    }
}

/// Marks the pixels that vary less than the others, or all of them if they vary alike.
pub fn steady<'a>(pixels: impl Iterator<Item = &'a Moments>, frames: u64) -> Vec<bool> {
    let diversities: Vec<f64> = pixels.map(|moments| moments.diversity(frames)).collect();
    let least = diversities.iter().copied().fold(f64::INFINITY, f64::min);
    let most = diversities.iter().copied().fold(0.0, f64::max);
    let level = |diversity: &f64| {
        if most > least { (255.0 * (diversity - least) / (most - least)) as u8 } else { 0 }
    };
    let levels: Vec<u8> = diversities.iter().map(level).collect();
    above_threshold(&levels).into_iter().map(|is_diverse| !is_diverse).collect()
}
