//! The accumulator of a Hough transform, in steps of one degree and one pixel.

use super::hough::Point;

const ANGLES: usize = 180;

pub struct Votes {
    cosines: [f32; ANGLES],
    sines: [f32; ANGLES],
    /// For each angle, where in `counts` the line through the origin is.
    origins: [isize; ANGLES],
    counts: Vec<i32>,
}

impl Votes {
    pub fn new((width, height): (usize, usize)) -> Self {
        // OpenCV holds the step in single precision.
        let radians = |angle: usize| angle as f64 * f64::from(1_f64.to_radians() as f32);
        let mut votes = Self {
            cosines: std::array::from_fn(|angle| radians(angle).cos() as f32),
            sines: std::array::from_fn(|angle| radians(angle).sin() as f32),
            origins: [0; ANGLES],
            counts: Vec::new(),
        };
        // Each angle has room only for the distances that it can have, which peak at corners.
        let (right, bottom) = (width as i32 - 1, height as i32 - 1);
        let corners = [[0, 0], [right, 0], [0, bottom], [right, bottom]];
        let corners = corners.map(|corner| votes.distances(corner));
        let mut length = 0;
        for (angle, origin) in votes.origins.iter_mut().enumerate() {
            let mut distances = corners.each_ref().map(|corner| corner[angle] as isize);
            distances.sort_unstable();
            *origin = length - distances[0];
            length = *origin + distances[3] + 1;
        }
        votes.counts = vec![0; length as usize];
        votes
    }

    /// Votes for every line through `point`. Gives the most votes that one now has, and the
    /// direction of the first that has them.
    #[inline(always)]
    pub fn cast(&mut self, point: Point) -> (i32, [f32; 2]) {
        let (mut most, mut best) = (i32::MIN, 0);
        for (angle, distance) in self.distances(point).into_iter().enumerate() {
            let count = &mut self.counts[(self.origins[angle] + distance as isize) as usize];
            *count += 1;
            if *count > most {
                (most, best) = (*count, angle);
            }
        }
        (most, [-self.sines[best], self.cosines[best]])
    }

    /// OpenCV does this for points that have not voted too, so counts can be negative.
    #[inline(always)]
    pub fn withdraw(&mut self, point: Point) {
        for (origin, distance) in self.origins.iter().zip(self.distances(point)) {
            self.counts[(origin + distance as isize) as usize] -= 1;
        }
    }

    #[inline(always)]
    fn distances(&self, [x, y]: Point) -> [i32; ANGLES] {
        let mut distances = [0; ANGLES];
        for (angle, distance) in distances.iter_mut().enumerate() {
            let exact = x as f32 * self.cosines[angle] + y as f32 * self.sines[angle];
            // Adding 1.5 × 2⁵² leaves the nearest integer in the low bits. Unlike a cast, that
            // vectorises.
            *distance = (f64::from(exact) + 6_755_399_441_055_744.0).to_bits() as i32;
        }
        distances
    }
}
