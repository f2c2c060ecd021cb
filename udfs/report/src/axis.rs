//! Where a statistic's values are drawn, and the round numbers that its bounds can be moved to.

use crate::Statistic;

const BINS: usize = 60;
/// Values too far out to be drawn get at most so many stops on each side.
const TAIL_STOPS: usize = 30;
/// No axis goes further, so that differences on it are finite.
const FARTHEST: f64 = 1e300;

pub(crate) struct Axis {
    /// Ascending from one infinity to the other. The current bounds are among them.
    pub(crate) stops: Vec<f64>,
    /// The stops between a histogram's bins. A bin holds its lower edge, and the last one both.
    pub(crate) edges: Vec<f64>,
    /// The values to label.
    pub(crate) ticks: Vec<f64>,
    /// On a logarithmic axis, the value below which it is linear, so that it can show zero.
    pub(crate) knee: Option<f64>,
}

impl Axis {
    /// An axis for these values of the statistic, with up to about `stops` stops.
    pub(crate) fn new(statistic: &Statistic, numbers: &[f64], stops: usize) -> Self {
        let ends = statistic.bounds().map_or(Vec::new(), |range| range.ends().to_vec());
        let is_integer = statistic.is_count || ends.iter().any(|end| end.is_integer);
        let finite =
            || numbers.iter().filter(|n| n.is_finite()).map(|n| n.clamp(-FARTHEST, FARTHEST));
        // An odd stride, so that data that alternates is seen in both its kinds.
        let mut some: Vec<f64> = finite().step_by((numbers.len() / 4096) | 1).collect();
        some.sort_unstable_by(f64::total_cmp);
        let extremes = finite().fold((f64::MAX, f64::MIN), |(a, b), n| (a.min(n), b.max(n)));
        let (least, most) = if some.is_empty() { (0.0, 1.0) } else { extremes };

        let (mut low, mut high) = bulk(&some, least, most);
        let positive = &some[some.partition_point(|number| *number <= 0.0)..];
        let median = positive.get(positive.len() / 2);
        let is_skewed =
            low >= 0.0 && high > 1e-290 && median.is_some_and(|median| 15.0 * median < high);
        // A bound near the data is worth showing. One far off would squeeze the data into a corner.
        let (reach_down, reach_up) = (low - (high - low), high + (high - low));
        for value in ends.iter().filter(|end| end.is_limit()).map(|end| end.value) {
            if (reach_down..=reach_up).contains(&value) && (value >= 0.0 || !is_skewed) {
                (low, high) = (low.min(value), high.max(value));
            }
        }
        let mut axis = if is_skewed {
            Self::logarithmic(low, high, positive[positive.len() / 100], is_integer, stops)
        } else {
            Self::linear(low, high, is_integer, stops)
        };

        let (first, last) = (axis.edges[0], axis.edges[axis.edges.len() - 1]);
        axis.stops.extend(tail(last, most, is_integer));
        axis.stops.extend(tail(-first, -least, is_integer).iter().map(|stop| 0.0 - stop));
        axis.stops.extend(ends.iter().map(|end| end.value + 0.0));
        axis.stops.extend([f64::NEG_INFINITY, f64::INFINITY]);
        axis.stops.sort_unstable_by(f64::total_cmp);
        axis.stops.dedup();
        axis
    }

    fn linear(low: f64, high: f64, is_integer: bool, stops: usize) -> Self {
        let span = (high - low).max(high.abs() * 1e-9).max(1e-290);
        let finest = if is_integer { 1.0 } else { 0.0 };
        let step = Round::at_least((span / stops as f64).max(finest), &[1, 5]);
        let bin = Round::at_least((span / BINS as f64).max(step.times(1)), &[1, 2, 5]);
        let first = (low / bin.times(1)).floor() as i64;
        let mut last = ((high / bin.times(1)).ceil() as i64).max(first + 1);
        // Or the largest integer would share a bin with the one before it.
        last += i64::from(is_integer && bin.times(last) == high);
        let edges: Vec<f64> = (first..=last).map(|index| bin.times(index)).collect();
        let (start, end) = (bin.times(first), bin.times(last));
        let tick = Round::at_least(((end - start) / 6.0).max(finest), &[1, 2, 5]);
        let stops = [step.between(start, end), edges.clone()].concat();
        Self { stops, edges, ticks: tick.between(start, end), knee: None }
    }

    fn logarithmic(low: f64, high: f64, small: f64, is_integer: bool, stops: usize) -> Self {
        let top = high.log10().floor() as i32;
        let bottom = (small.log10().floor() as i32).max(top - 7);
        let bottom = if is_integer { bottom.max(0) } else { bottom };
        let top = top.max(bottom);
        // In hundredths of a decade's start: 125 is among them if there is room, and else 120.
        let has_room = |stride: &usize| (top - bottom + 1) as usize * 900 / stride <= stops;
        let stride = [5, 10, 50].into_iter().find(has_room).unwrap_or(100);
        let mut all = Vec::new();
        for exponent in bottom..=top {
            let start = if exponent == bottom { 0 } else { 100 };
            let unit = Round { digit: 1, exponent: exponent - 2 };
            all.extend((start..=1000).step_by(stride).map(|count| unit.times(count)));
        }
        all.retain(|stop| !is_integer || stop.fract() == 0.0);
        all.dedup();
        let first = all.partition_point(|stop| *stop <= low).saturating_sub(1);
        let last = all.partition_point(|stop| *stop <= high).clamp(first + 1, all.len() - 1);
        let (start, end) = (all[first], all[last]);

        let knee = Some(Round { digit: 1, exponent: bottom }.times(1));
        let mut axis = Self { stops: all, edges: vec![start, end], ticks: Vec::new(), knee };
        let edge = |bin: usize| {
            let before = |stop: &f64| axis.position(*stop) < bin as f64 / BINS as f64;
            axis.stops[axis.stops.partition_point(before).clamp(first, last)]
        };
        axis.edges = (0..BINS).map(edge).chain([end]).collect();
        axis.edges.dedup();
        let digits: &[i64] = if end < 300.0 * start { &[1, 3] } else { &[1] };
        let rounds = (bottom..=top + 1).flat_map(|exponent| {
            digits.iter().map(move |&digit| Round { digit, exponent }.times(1))
        });
        axis.ticks =
            [0.0].into_iter().chain(rounds).filter(|n| (start..=end).contains(n)).collect();
        axis
    }

    /// From 0 at the first edge to 1 at the last.
    pub(crate) fn position(&self, value: f64) -> f64 {
        let warp = |value: f64| self.knee.map_or(value, |knee| (value.max(0.0) / knee).ln_1p());
        let (first, last) = (warp(self.edges[0]), warp(self.edges[self.edges.len() - 1]));
        (warp(value) - first) / (last - first)
    }

    /// A small number that compares with a stop's code as the value does with that stop: an even
    /// one from 2 for a stop, and an odd one between two. NaN is 1, which leaves 0 for no value.
    pub(crate) fn code(&self, value: f64) -> u32 {
        let below = self.stops.partition_point(|stop| *stop < value);
        2 * below as u32 + 1 + u32::from(self.stops[below] == value)
    }
}

/// The span that is drawn. It leaves out the few values that would squeeze all others.
fn bulk(sorted: &[f64], least: f64, most: f64) -> (f64, f64) {
    if least == most {
        return ((2.0 * least).min(0.0), if most == 0.0 { 1.0 } else { (2.0 * most).max(0.0) });
    }
    let outliers = sorted.len() / 250;
    match (sorted.get(outliers), sorted.iter().rev().nth(outliers)) {
        (Some(&low), Some(&high)) if low < high => {
            let slack = (high - low) / 2.0;
            (
                if least < low - slack { low } else { least },
                if most > high + slack { high } else { most },
            )
        }
        _ => (least, most),
    }
}

/// Round numbers above `edge`, up to one that is not below `most`.
fn tail(edge: f64, most: f64, is_integer: bool) -> Vec<f64> {
    let mut stops = Vec::new();
    if most > edge {
        let finest = if is_integer { 1.0 } else { 1e-290 };
        let mut last = edge;
        while last < most && stops.len() < TAIL_STOPS {
            let step =
                Round::at_least((last.abs() / 10.0).max((most - edge) / 1e6).max(finest), &[1, 5]);
            last = step.times((last / step.times(1) + 1e-9).floor() as i64 + 1);
            stops.push(last);
        }
        if last < most {
            stops.push(if most > 0.0 { Round::at_least(most, &[1, 2, 5]).times(1) } else { 0.0 });
        }
    }
    stops
}

/// A digit and its power of ten.
#[derive(Clone, Copy)]
struct Round {
    digit: i64,
    exponent: i32,
}

impl Round {
    fn at_least(number: f64, digits: &[i64]) -> Self {
        let exponent = number.log10().floor() as i32;
        let mut rounds = digits.iter().map(|&digit| Self { digit, exponent });
        rounds
            .find(|round| round.times(1) >= number)
            .unwrap_or(Self { digit: 1, exponent: exponent + 1 })
    }

    /// Through text, so that three tenths is the 0.3 of a recipe and not 0.30000000000000004.
    fn times(self, count: i64) -> f64 {
        format!("{}e{}", self.digit * count, self.exponent).parse().expect("it is a number")
    }

    fn between(self, start: f64, end: f64) -> Vec<f64> {
        let counts = (start / self.times(1)).floor() as i64..=(end / self.times(1)).ceil() as i64;
        counts.map(|count| self.times(count)).filter(|n| (start..=end).contains(n)).collect()
    }
}
