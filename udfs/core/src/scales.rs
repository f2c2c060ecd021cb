//! The rule of a filter that has a value for each of a row's files.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Bounds, Ends};

// The variants have no doc comments, which would turn the argument's type into a list of choices.
#[allow(missing_docs)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AnyOrAll {
    #[default]
    Any,
    All,
}

impl AnyOrAll {
    /// The bounds by which any or all of a row's values must be in `range`.
    pub fn within(self, range: RangeInclusive<f64>) -> Option<Bounds> {
        Some(Bounds::from(range).needing_all(self == Self::All))
    }

    /// Whether it holds for these files. It does for none.
    pub fn holds(self, mut passes: impl ExactSizeIterator<Item = bool>) -> bool {
        match self {
            Self::Any if passes.len() > 0 => passes.any(|it| it),
            _ => passes.all(|it| it),
        }
    }

    /// The rule for `ranges`, each with its statistic and the names of its two arguments.
    pub fn of<const N: usize>(
        self,
        ranges: [(&'static str, [&'static str; 2], RangeInclusive<f64>); N],
    ) -> Scales {
        let scales = ranges.into_iter().filter_map(|(statistic, arguments, range)| {
            Some(Scale { statistic, arguments, bounds: self.within(range)? })
        });
        Scales { each: scales.collect(), quantifier: self }
    }
}

/// One list in a filter's result, and the values that are kept of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Scale {
    /// The list's key.
    pub statistic: &'static str,
    /// The arguments that set the minimum and the maximum.
    pub arguments: [&'static str; 2],
    /// Their values.
    pub bounds: Bounds,
}

impl Scale {
    /// Its values in `result`. That may have come with the input, so it can have any shape.
    pub fn values(&self, result: &Value) -> Vec<f64> {
        let number = |value: &Value| value.as_f64().unwrap_or(f64::NAN);
        match &result[self.statistic] {
            Value::Array(values) => values.iter().map(number).collect(),
            Value::Null => Vec::new(),
            value => vec![number(value)],
        }
    }
}

/// A file passes if it is within all of them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scales {
    /// None, for a filter of another kind.
    pub each: Vec<Scale>,
    quantifier: AnyOrAll,
}

impl Scales {
    pub(crate) fn with_ends(mut self, ends: Ends) -> Self {
        self.each.iter_mut().for_each(|scale| scale.bounds = scale.bounds.with_ends(ends));
        self
    }

    /// For each file in `result`, the first scale that it fails, with its value there.
    pub fn failures(&self, result: &Value) -> Vec<Option<(&Scale, f64)>> {
        let lists = Vec::from_iter(self.each.iter().map(|scale| (scale, scale.values(result))));
        let files = lists.iter().map(|(_, values)| values.len()).min().unwrap_or(0);
        let failure = |file: usize| {
            let mut values = lists.iter().map(|(scale, values)| (*scale, values[file]));
            values.find(|(scale, value)| !scale.bounds.keeps(*value))
        };
        (0..files).map(failure).collect()
    }

    pub(crate) fn keep(&self, result: &Value) -> bool {
        self.quantifier.holds(self.failures(result).iter().map(Option::is_none))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn one_file_must_be_within_every_scale() {
        let scales = |it: AnyOrAll| it.of([("w", [""; 2], 2.0..=9.0), ("h", [""; 2], 2.0..=9.0)]);
        let (any, all) = (scales(AnyOrAll::Any), scales(AnyOrAll::All));
        assert!(!any.keep(&json!({"w": [1, 5], "h": [5, 1]})));
        assert!(any.keep(&json!({"w": [1, 5], "h": [5, 5]})));
        assert!(!all.keep(&json!({"w": [1, 5], "h": [5, 5]})));
        assert!(any.keep(&json!({"w": [], "h": []})) && !any.keep(&json!({"w": "a", "h": 5})));
    }
}
