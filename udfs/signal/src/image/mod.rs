//! Images, and the operations on them that several algorithms share.

mod blur;
mod canny;
mod colour;
mod dilate;
mod resize;
mod shrink;
#[cfg(test)]
mod tests;

pub use blur::{blur_5x5, mirrored};
pub use canny::canny;
pub use colour::{grey, hsv_planes};
pub use dilate::dilate;
pub use resize::{Blend, resize_area, resize_linear};

/// An image of packed red, green and blue bytes, row after row.
///
/// One whose samples do not number `3 * width * height` counts as having no pixels.
#[derive(Clone, Copy, Debug)]
pub struct Rgb<'a> {
    /// The pixels in a row.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
    /// Three bytes for each pixel.
    pub samples: &'a [u8],
}

impl<'a> Rgb<'a> {
    pub(crate) fn is_empty(self) -> bool {
        let needed = self.width.saturating_mul(self.height).saturating_mul(3);
        needed == 0 || needed != self.samples.len()
    }

    pub(crate) fn size(self) -> (usize, usize) {
        (self.width, self.height)
    }

    pub(crate) fn pixels(self) -> &'a [[u8; 3]] {
        self.samples.as_chunks().0
    }

    pub(crate) fn row(self, y: usize) -> &'a [[u8; 3]] {
        &self.pixels()[y * self.width..][..self.width]
    }

    pub(crate) fn to_grey(self) -> Plane<u8> {
        let values = crate::simd::widest(
            #[inline(always)]
            || self.pixels().iter().map(|&pixel| grey(pixel)).collect(),
        );
        Plane { width: self.width, height: self.height, values }
    }
}

/// One value for each pixel, row after row.
#[derive(Clone, Debug, PartialEq)]
pub struct Plane<T> {
    pub width: usize,
    pub height: usize,
    pub values: Vec<T>,
}

impl<T: Clone + Default> Plane<T> {
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, values: vec![T::default(); width * height] }
    }

    pub fn size(&self) -> (usize, usize) {
        (self.width, self.height)
    }

    #[inline(always)]
    pub fn row(&self, y: usize) -> &[T] {
        &self.values[y * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, y: usize) -> &mut [T] {
        &mut self.values[y * self.width..][..self.width]
    }

    /// Row `y`, or the nearest one if that is outside.
    #[inline(always)]
    pub fn nearest_row(&self, y: isize) -> &[T] {
        self.row(y.clamp(0, self.height as isize - 1) as usize)
    }
}

impl Plane<[u8; 3]> {
    pub fn as_rgb(&self) -> Rgb<'_> {
        Rgb { width: self.width, height: self.height, samples: self.values.as_flattened() }
    }
}

/// Fills `margin` places at each end of `row` with the nearest value between them.
#[inline(always)]
pub fn repeat_ends<T: Copy>(row: &mut [T], margin: usize) {
    let end = row.len() - margin;
    let (first, last) = (row[margin], row[end - 1]);
    row[..margin].fill(first);
    row[end..].fill(last);
}
