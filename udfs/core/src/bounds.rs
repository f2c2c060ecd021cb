use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::Deserialize;

/// The arguments that every filter takes, which say how its range is read.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ends {
    /// Whether a value equal to the minimum is kept.
    min_closed_interval: bool,
    /// Whether a value equal to the maximum is kept.
    max_closed_interval: bool,
    /// Keep what lies outside the range. A closed end is kept either way.
    reversed_range: bool,
}

impl Default for Ends {
    fn default() -> Self {
        Self { min_closed_interval: true, max_closed_interval: true, reversed_range: false }
    }
}

impl Ends {
    /// Whether the minimum and the maximum are kept, and whether the range is turned around.
    pub fn new(
        [min_closed_interval, max_closed_interval]: [bool; 2],
        reversed_range: bool,
    ) -> Self {
        Self { min_closed_interval, max_closed_interval, reversed_range }
    }

    /// The values that a filter with this range keeps.
    pub fn of(self, range: RangeInclusive<f64>) -> Bounds {
        Bounds::from(range).with_ends(self)
    }

    /// Whether the filter is to keep what it would otherwise drop.
    pub fn is_reversed(self) -> bool {
        self.reversed_range
    }
}

/// The values of a statistic that a filter keeps.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bounds {
    min: f64,
    max: f64,
    ends: Ends,
    needs_all: bool,
}

impl From<RangeInclusive<f64>> for Bounds {
    fn from(range: RangeInclusive<f64>) -> Self {
        Self { min: *range.start(), max: *range.end(), ends: Ends::default(), needs_all: false }
    }
}

impl Bounds {
    /// For a statistic with several values a row: whether all must be in range, or any one.
    pub fn needing_all(self, needs_all: bool) -> Self {
        Self { needs_all, ..self }
    }

    pub(crate) fn with_ends(self, ends: Ends) -> Self {
        Self { ends, ..self }
    }

    /// The minimum and the maximum, each with whether it is kept.
    pub fn ends(&self) -> [(f64, bool); 2] {
        [(self.min, self.ends.min_closed_interval), (self.max, self.ends.max_closed_interval)]
    }

    /// See [`Ends::is_reversed`].
    pub fn is_reversed(&self) -> bool {
        self.ends.reversed_range
    }

    /// See [`Self::needing_all`].
    pub fn needs_all(&self) -> bool {
        self.needs_all
    }

    /// Which of its [`ends`](Self::ends) a value that is not kept lies beyond. NaN is beyond neither.
    pub fn broken_end(&self, value: f64) -> Option<usize> {
        let is_max = match self.ends.reversed_range {
            true => self.max - value < value - self.min,
            false => value > self.min || (self.ends.min_closed_interval && value == self.min),
        };
        (!value.is_nan()).then_some(is_max.into())
    }

    /// Whether a row with this value is kept.
    pub fn keeps(&self, value: f64) -> bool {
        let on_closed_end = (self.ends.min_closed_interval && value == self.min)
            || (self.ends.max_closed_interval && value == self.max);
        if self.ends.reversed_range {
            // Data-Juicer keeps whatever is not inside, and NaN is not.
            value < self.min || value > self.max || on_closed_end || value.is_nan()
        } else {
            let above = value > self.min || (self.ends.min_closed_interval && value == self.min);
            let below = value < self.max || (self.ends.max_closed_interval && value == self.max);
            above && below
        }
    }

    /// Whether a row with these values is kept. A row with none is.
    pub fn keeps_list(&self, values: &[f64]) -> bool {
        if self.needs_all || values.is_empty() {
            values.iter().all(|value| self.keeps(*value))
        } else {
            values.iter().any(|value| self.keeps(*value))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(closed: bool, reversed_range: bool) -> Vec<u8> {
        let ends =
            Ends { min_closed_interval: closed, max_closed_interval: closed, reversed_range };
        let bounds = Bounds::from(2.0..=4.0).with_ends(ends);
        (1..=5).filter(|value| bounds.keeps(f64::from(*value))).collect()
    }

    #[test]
    fn a_closed_end_is_kept_in_either_direction() {
        assert_eq!(kept(true, false), [2, 3, 4]);
        assert_eq!(kept(false, false), [3]);
        assert_eq!(kept(true, true), [1, 2, 4, 5]);
        assert_eq!(kept(false, true), [1, 5]);
    }

    #[test]
    fn the_broken_end_is_the_one_that_would_have_to_move() {
        let broken = |ends, value| Bounds::from(2.0..=6.0).with_ends(ends).broken_end(value);
        let (open, reversed) = (Ends::new([false; 2], false), Ends::new([true; 2], true));
        assert_eq!([1.0, 2.0, 6.0, 7.0].map(|it| broken(open, it)), [0, 0, 1, 1].map(Some));
        assert_eq!([3.0, 5.0].map(|it| broken(reversed, it)), [0, 1].map(Some));
        assert_eq!(broken(open, f64::NAN), None);
    }

    #[test]
    fn lists_need_any_or_all_and_an_empty_one_is_kept() {
        let bounds = Bounds::from(0.0..=0.5);
        assert!(bounds.keeps_list(&[0.9, 0.1]));
        assert!(!bounds.needing_all(true).keeps_list(&[0.9, 0.1]));
        assert!(bounds.keeps_list(&[]));
    }
}
