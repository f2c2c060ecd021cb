//! How much a frame differs from the one before.

use super::mean;
use crate::image::{Plane, Rgb, canny, dilate, hsv_planes};

pub struct Content {
    weights: [f64; 4],
    kernel_size: Option<usize>,
    /// Hue, saturation, brightness and, if they count, edges.
    previous: Vec<Plane<u8>>,
}

impl Content {
    pub fn new(weights: [f64; 4], kernel_size: Option<usize>) -> Self {
        Self { weights, kernel_size, previous: Vec::new() }
    }

    pub fn check(&self) -> Result<(), String> {
        if let Some(size) = self.kernel_size.filter(|size| *size < 3 || size.is_multiple_of(2)) {
            return Err(format!("kernel_size must be odd and 3 or more, not {size}"));
        }
        if self.total_weight() == 0.0 || !self.total_weight().is_finite() {
            return Err(format!("weights must be finite and not all 0, not {:?}", self.weights));
        }
        Ok(())
    }

    /// 0 for the first frame, and for the first of a new size.
    pub fn change(&mut self, frame: Rgb) -> f64 {
        let mut planes = Vec::from(hsv_planes(frame));
        if self.weights[3] > 0.0 {
            planes.push(self.edges(&planes[2]));
        }
        let previous = std::mem::replace(&mut self.previous, planes);
        if previous.first().map(Plane::size) != Some(frame.size()) {
            return 0.0;
        }
        let distances = previous.iter().zip(&self.previous).map(|(old, new)| {
            mean(old.values.iter().zip(&new.values).map(|(old, &new)| old.abs_diff(new)))
        });
        let weighted = distances.zip(self.weights).map(|(distance, weight)| distance * weight);
        weighted.sum::<f64>() / self.total_weight()
    }

    fn total_weight(&self) -> f64 {
        self.weights.iter().map(|weight| weight.abs()).sum()
    }

    fn edges(&self, brightness: &Plane<u8>) -> Plane<u8> {
        let (median, third) = (median(&brightness.values), 1.0 / 3.0);
        let thresholds = [(1.0 - third) * median, f64::min((1.0 + third) * median, 255.0)];
        let fitting = ((brightness.values.len() as f64).sqrt() / 192.0).round_ties_even() as usize;
        dilate(&canny(brightness, thresholds), self.kernel_size.unwrap_or((4 + fitting) | 1))
    }
}

fn median(values: &[u8]) -> f64 {
    let mut values = values.to_vec();
    let middles = [(values.len() - 1) / 2, values.len() / 2];
    mean(middles.map(|rank| *values.select_nth_unstable(rank).1).into_iter())
}
