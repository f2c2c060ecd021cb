//! Finds the pixels of a watermark from some frames of a video, and paints over them.

mod eraser;
mod marching;
mod otsu;
mod region;
#[cfg(test)]
mod tests;

use crate::image::{Plane, Rgb, dilate};
pub use eraser::Eraser;
use region::{Moments, Region};

/// How the pixels of a watermark are told from the rest of their region.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detection {
    /// They are brighter or darker than the region's top and left borders.
    PixelValue {
        /// In how many frames a pixel must be so.
        min_frames: usize,
    },
    /// They change less from frame to frame.
    PixelDiversity,
}

/// The evidence of a watermark in the frames seen so far.
pub struct Watermark {
    size: (usize, usize),
    detection: Detection,
    regions: Vec<Region>,
    /// The box around all regions. Evidence is kept for it, so that overlaps cost no memory.
    bounds: Region,
    frames: u64,
    /// For [`Detection::PixelValue`], in how many frames each pixel stood out. Data-Juicer counts
    /// in a byte, and so loses a watermark that it sees 256 times.
    counts: Vec<u32>,
    /// For [`Detection::PixelDiversity`].
    moments: Vec<Moments>,
}

impl Watermark {
    /// The peak of working memory for each pixel of a frame, if a region covers it all.
    pub const BYTES_PER_PIXEL: usize = 100;

    /// Each region is `[x1, y1, x2, y2]` without its far ends. What lies outside frames is ignored.
    pub fn new(width: usize, height: usize, regions: &[[usize; 4]], detection: Detection) -> Self {
        let size = (width, height);
        let regions: Vec<_> =
            regions.iter().filter_map(|&corners| Region::within(corners, size)).collect();
        let bounds = regions.iter().cloned().reduce(Region::joined).unwrap_or_default();
        Self {
            size,
            detection,
            regions,
            bounds,
            frames: 0,
            counts: Vec::new(),
            moments: Vec::new(),
        }
    }

    /// Adds the evidence of a frame. One of another size is ignored.
    pub fn observe(&mut self, frame: Rgb) {
        if frame.is_empty() || frame.size() != self.size {
            return;
        }
        self.frames += 1;
        if self.detection == Detection::PixelDiversity {
            self.moments.resize(self.bounds.area(), Moments::default());
            for (moments, pixel) in self.moments.iter_mut().zip(self.bounds.pixels(frame)) {
                moments.add(pixel);
            }
            return;
        }
        let mut stands_out = vec![false; self.bounds.area()];
        for region in &self.regions {
            self.bounds.mark(&mut stands_out, region, region.standing_out(frame));
        }
        self.counts.resize(stands_out.len(), 0);
        for (count, stands_out) in self.counts.iter_mut().zip(stands_out) {
            *count = count.saturating_add(stands_out.into());
        }
    }

    /// What erases the watermark. It is empty if no frame was observed.
    pub fn eraser(&self) -> Eraser {
        Eraser::new(&self.mask())
    }

    fn mask(&self) -> Plane<u8> {
        if self.frames == 0 {
            return Plane::new(0, 0);
        }
        let (width, height) = self.size;
        let mut found = vec![false; self.bounds.area()];
        match self.detection {
            // Even the pixels outside the regions have stood out 0 times.
            Detection::PixelValue { min_frames: 0 } => {
                return Plane { width, height, values: vec![255; width * height] };
            }
            Detection::PixelValue { min_frames } => {
                found = self.counts.iter().map(|&count| count as usize >= min_frames).collect();
            }
            Detection::PixelDiversity => {
                for region in &self.regions {
                    let moments = region.places_in(&self.bounds).map(|at| &self.moments[at]);
                    self.bounds.mark(&mut found, region, region::steady(moments, self.frames));
                }
            }
        }
        let mut mask = Plane::new(width, height);
        let whole = Region::whole(self.size);
        for (at, is_found) in self.bounds.places_in(&whole).zip(found) {
            mask.values[at] = is_found.into();
        }
        dilate(&mask, 5)
    }
}
