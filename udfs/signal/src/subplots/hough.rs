//! The progressive probabilistic Hough transform, in the order that `cv2.HoughLinesP` takes.

use super::votes::Votes;
use crate::image::Plane;
use crate::simd::widest;

pub type Point = [i32; 2];
pub type Segment = [Point; 2];

pub struct Hough {
    pub min_votes: i32,
    pub min_length: i32,
    pub max_gap: i32,
}

impl Hough {
    pub fn segments(&self, edges: Plane<u8>) -> Vec<Segment> {
        let mut points = Vec::with_capacity(edges.values.iter().filter(|&&edge| edge != 0).count());
        for y in 0..edges.height {
            let columns = (0..).zip(edges.row(y)).filter(|&(_, &edge)| edge != 0);
            points.extend(columns.map(|(x, _)| [x, y as i32]));
        }
        widest(
            #[inline(always)]
            || self.trace(points, Edges(edges)),
        )
    }

    #[inline(always)]
    fn trace(&self, mut points: Vec<Point>, mut edges: Edges) -> Vec<Segment> {
        let mut votes = Votes::new(edges.0.size());
        let mut random = MultiplyWithCarry(u64::MAX);
        let mut segments = Vec::new();
        while !points.is_empty() {
            let point = points.swap_remove(random.below(points.len()));
            if edges.get(point) != Some(true) {
                continue;
            }
            let (count, direction) = votes.cast(point);
            if count < self.min_votes {
                continue;
            }
            let rays = [1, -1].map(|sign| ray(point, direction, sign));
            let ends = rays.clone().map(|ray| self.end_of(ray, &edges).unwrap_or(point));
            let is_long =
                (0..2).any(|axis| (ends[0][axis] - ends[1][axis]).abs() >= self.min_length);
            for (ray, end) in rays.into_iter().zip(ends) {
                for point in ray.take_while(|&point| point != end).chain([end]) {
                    if edges.take(point) && is_long {
                        votes.withdraw(point);
                    }
                }
            }
            if is_long {
                segments.push(ends);
            }
        }
        segments
    }

    /// The last edge before the border or too long a gap.
    fn end_of(&self, ray: impl Iterator<Item = Point>, edges: &Edges) -> Option<Point> {
        let (mut end, mut gap) = (None, 0);
        for point in ray {
            match edges.get(point) {
                Some(true) => (end, gap) = (Some(point), 0),
                Some(false) if gap < self.max_gap => gap += 1,
                _ => break,
            }
        }
        end
    }
}

/// The pixels from `start` on, a whole one at a time along the axis nearer to `direction`.
fn ray(start: Point, direction: [f32; 2], sign: i64) -> impl Iterator<Item = Point> + Clone {
    let longer = direction[0].abs().max(direction[1].abs());
    let step = direction.map(|part| sign * (part * 65536.0 / longer).round_ties_even() as i64);
    let centre = start.map(|at| (i64::from(at) << 16) + (1 << 15));
    (0..).map(move |steps| [0, 1].map(|axis| ((centre[axis] + steps * step[axis]) >> 16) as i32))
}

/// The edge pixels that no line has claimed.
struct Edges(Plane<u8>);

impl Edges {
    /// None outside the image.
    fn get(&self, [x, y]: Point) -> Option<bool> {
        let (x, y) = (x as usize, y as usize);
        (x < self.0.width && y < self.0.height).then(|| self.0.row(y)[x] != 0)
    }

    fn take(&mut self, [x, y]: Point) -> bool {
        std::mem::take(&mut self.0.row_mut(y as usize)[x as usize]) != 0
    }
}

/// OpenCV's generator of random numbers.
struct MultiplyWithCarry(u64);

impl MultiplyWithCarry {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = (self.0 & 0xffff_ffff) * 4_164_903_690 + (self.0 >> 32);
        self.0 as u32 as usize % bound
    }
}
