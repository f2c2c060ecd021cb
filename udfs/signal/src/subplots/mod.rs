//! Finds the straight lines that divide a figure into subplots.

mod confidence;
mod hough;
#[cfg(test)]
mod tests;
mod votes;

use crate::image::{Rgb, blur_5x5, canny};
use hough::{Hough, Segment};

/// The settings of Data-Juicer's `image_subplot_filter`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Subplots {
    /// The number of horizontal lines that earns full marks.
    pub min_horizontal_lines: u64,
    /// The number of vertical lines that earns full marks.
    pub min_vertical_lines: u64,
    /// The gradients at which an edge goes on and at which one starts, in either order.
    pub canny_thresholds: [f64; 2],
    /// The votes that a line needs.
    pub hough_threshold: u64,
    /// The fewest pixels that a line spans along either axis.
    pub min_line_length: f64,
    /// The most pixels in a row that may be missing from a line.
    pub max_line_gap: f64,
    /// The degrees by which a line may be off its axis.
    pub angle_tolerance: f64,
}

/// The lines of an image.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Grid {
    /// How much they look like the borders of subplots, from 0 to 1.
    pub confidence: f64,
    /// The number of horizontal lines.
    pub horizontal: usize,
    /// The number of vertical lines.
    pub vertical: usize,
}

impl Subplots {
    /// The peak of working memory for each pixel, even of an image that is full of edges.
    pub const BYTES_PER_PIXEL: usize = 12;

    /// The further memory for each row and each column, which matters only in a thin image.
    pub const BYTES_PER_LINE: usize = 512;

    /// Counts and scores the lines of `image`.
    pub fn detect(&self, image: Rgb) -> Grid {
        let (mut horizontal, mut vertical) = (Vec::new(), Vec::new());
        for segment in self.segments(image) {
            let [[x1, y1], [x2, y2]] = segment.map(|end| end.map(f64::from));
            let angle = if x1 == x2 { 90.0 } else { (y2 - y1).atan2(x2 - x1).to_degrees() };
            let is_near = |axis: f64| (angle - axis).abs() <= self.angle_tolerance;
            // Data-Juicer leaves out -180°.
            if is_near(0.0) || is_near(180.0) {
                horizontal.push(confidence::Line::new([x1, x2], [y1, y2]));
            } else if is_near(90.0) || is_near(-90.0) {
                vertical.push(confidence::Line::new([y1, y2], [x1, x2]));
            }
        }
        let counts =
            Grid { confidence: 0.0, horizontal: horizontal.len(), vertical: vertical.len() };
        let wanted = [self.min_horizontal_lines, self.min_vertical_lines];
        if horizontal.is_empty() || vertical.is_empty() {
            counts
        } else if wanted.contains(&0) {
            // Data-Juicer divides by these, and answers any exception with zeros.
            Grid::default()
        } else {
            Grid {
                confidence: confidence::score([horizontal, vertical], wanted, image.size()),
                ..counts
            }
        }
    }

    fn segments(&self, image: Rgb) -> Vec<Segment> {
        if image.is_empty() || i32::try_from(image.width.max(image.height)).is_err() {
            return Vec::new();
        }
        let blurred = blur_5x5(&image.to_grey());
        let edges = canny(&blurred, self.canny_thresholds);
        drop(blurred);
        let hough = Hough {
            min_votes: self.hough_threshold.try_into().unwrap_or(i32::MAX),
            min_length: self.min_line_length.round_ties_even() as i32,
            max_gap: self.max_line_gap.round_ties_even() as i32,
        };
        hough.segments(edges)
    }
}
