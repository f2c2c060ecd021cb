//! Reading a statistic's values, and judging them by a range.

use foldhash::HashMap;

use crate::{End, Range, Statistic, Values};

impl Values {
    /// A row's numbers, unless it has no value or these are labels.
    pub(crate) fn of(&self, row: usize) -> Option<&[f64]> {
        match self {
            Self::Numbers(values) => values[row].as_ref().map(std::slice::from_ref),
            Self::Lists(lists) => lists[row].as_deref(),
            Self::Labels(_) => None,
        }
    }

    /// The numbers of these rows, without NaN.
    pub(crate) fn numbers(&self, rows: impl Iterator<Item = usize>) -> Vec<f64> {
        let mut numbers = Vec::with_capacity(rows.size_hint().1.unwrap_or(0));
        for row in rows {
            for value in self.of(row).unwrap_or_default() {
                if !value.is_nan() {
                    numbers.push(*value);
                }
            }
        }
        numbers
    }
}

/// The labels of these rows with their counts: the most frequent first, and then the earliest.
pub(crate) fn count_labels(
    labels: &[Option<String>],
    rows: impl Iterator<Item = usize>,
) -> Vec<(&str, usize)> {
    let mut places = HashMap::default();
    let mut counts = Vec::new();
    for label in rows.filter_map(|row| labels[row].as_deref()) {
        let place = *places.entry(label).or_insert(counts.len());
        if place == counts.len() {
            counts.push((label, 0));
        }
        counts[place].1 += 1;
    }
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}

impl Statistic {
    /// Its range, if that can be drawn.
    pub(crate) fn bounds(&self) -> Option<&Range> {
        let has_numbers = !matches!(self.values, Values::Labels(_));
        self.range
            .as_ref()
            .filter(|range| has_numbers && range.ends().iter().all(|end| !end.value.is_nan()))
    }
}

impl End {
    pub(crate) fn is_limit(&self) -> bool {
        self.value.abs() < i64::MAX as f64
    }
}

impl Range {
    pub(crate) fn ends(&self) -> [&End; 2] {
        [&self.min, &self.max]
    }

    /// `dj_sql_core::Bounds::keeps`, which a test holds it equal to.
    pub(crate) fn keeps_value(&self, value: f64) -> bool {
        let on_min = self.min.is_closed & (value == self.min.value);
        let on_max = self.max.is_closed & (value == self.max.value);
        if self.is_reversed {
            (value < self.min.value) | (value > self.max.value) | on_min | on_max | value.is_nan()
        } else {
            ((value > self.min.value) | on_min) & ((value < self.max.value) | on_max)
        }
    }

    pub(crate) fn keeps(&self, values: Option<&[f64]>) -> bool {
        match values {
            None => false,
            Some([value]) => self.keeps_value(*value),
            Some(values) if self.needs_all || values.is_empty() => {
                values.iter().all(|value| self.keeps_value(*value))
            }
            Some(values) => values.iter().any(|value| self.keeps_value(*value)),
        }
    }
}

/// The quantiles at these ascending shares, interpolated as NumPy does. It reorders `numbers`.
pub(crate) fn quantiles(numbers: &mut [f64], shares: &[f64]) -> Vec<f64> {
    let Some(last) = numbers.len().checked_sub(1) else { return vec![f64::NAN; shares.len()] };
    // Selecting is several times as fast as sorting. What lies before `settled` is not read again.
    let mut settled = 0;
    let mut at = |rank: usize| {
        if rank >= settled {
            numbers[settled..].select_nth_unstable_by(rank - settled, f64::total_cmp);
            settled = rank + 1;
        }
        numbers[rank]
    };
    let quantile = |share: &f64| {
        let rank = share * last as f64;
        let (low, high, part) = (at(rank as usize), at(rank.ceil() as usize), rank.fract());
        if low == high {
            low
        } else if !(high - low).is_finite() {
            low * (1.0 - part) + high * part
        } else if part < 0.5 {
            low + (high - low) * part
        } else {
            high - (high - low) * (1.0 - part)
        }
    };
    shares.iter().map(quantile).collect()
}
