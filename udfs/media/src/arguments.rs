//! Types of argument that several operators have.

use dj_sql_core::{AnyOrAll, OperatorError, Scales, size};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a text or a number")]
pub(crate) enum Amount {
    Text(String),
    Number(f64),
}

impl From<&str> for Amount {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

pub(crate) fn invalid(argument: &str, why: impl std::fmt::Display) -> OperatorError {
    OperatorError::new(format!("argument `{argument}`: {why}"))
}

/// Fails, saying what was `expected` of the argument, unless it `holds`.
pub(crate) fn expect(holds: bool, argument: &str, expected: &str) -> Result<(), OperatorError> {
    if holds { Ok(()) } else { Err(invalid(argument, format!("expected {expected}"))) }
}

impl Amount {
    /// Of `512`, `0.5KB` or `8 kib`.
    pub fn bytes(&self, argument: &str) -> Result<f64, OperatorError> {
        match self {
            Self::Number(bytes) => Ok(*bytes),
            Self::Text(text) => {
                size::parse(text, 1).map(|it| it as f64).map_err(|why| invalid(argument, why))
            }
        }
    }

    /// Of `16/9`, `16:9` or `1.5`: what is above the line, and what is below.
    pub fn fraction(&self, argument: &str) -> Result<Fraction, OperatorError> {
        let text = match self {
            Self::Number(number) => &number.to_string(),
            Self::Text(text) => text,
        };
        // A decimal is scaled to whole numbers, whose products are exact.
        let decimals = text.split_once('.').map_or(0, |(_, digits)| digits.trim().len().min(9));
        let scale = 10_f64.powi(decimals as i32);
        let whole = |part: &str| part.trim().parse::<f64>().ok().map(|it| (it * scale).round());
        let (above, below) = text.split_once(['/', ':']).unwrap_or((text, "1"));
        let fraction =
            whole(above).zip(whole(below)).map(|(above, below)| Fraction { above, below });
        fraction.filter(|it| it.above >= 0.0 && it.below > 0.0).ok_or_else(|| {
            invalid(argument, format!("expected a ratio such as 16/9, found `{text}`"))
        })
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Fraction {
    pub above: f64,
    pub below: f64,
}

impl Fraction {
    pub fn value(self) -> f64 {
        self.above / self.below
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Sides {
    /// The least width, in pixels.
    pub min_width: u64,
    /// The greatest width.
    pub max_width: u64,
    /// The least height.
    pub min_height: u64,
    /// The greatest height.
    pub max_height: u64,
}

impl Default for Sides {
    fn default() -> Self {
        Self {
            min_width: 1,
            max_width: i64::MAX as u64,
            min_height: 1,
            max_height: i64::MAX as u64,
        }
    }
}

impl Sides {
    pub const BOUNDS: &[&str] =
        &["min_width", "max_width", "min_height", "max_height", "any_or_all"];

    /// For a filter that has these statistics.
    pub fn scales(&self, [width, height]: [&'static str; 2], any_or_all: AnyOrAll) -> Scales {
        any_or_all.of([
            (width, ["min_width", "max_width"], self.min_width as f64..=self.max_width as f64),
            (height, ["min_height", "max_height"], self.min_height as f64..=self.max_height as f64),
        ])
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Seconds {
    /// The fewest seconds that are in range.
    min_duration: f64,
    /// The most seconds that are in range.
    max_duration: f64,
}

impl Default for Seconds {
    fn default() -> Self {
        Self { min_duration: 0.0, max_duration: i64::MAX as f64 }
    }
}

impl Seconds {
    pub const BOUNDS: &[&str] = &["min_duration", "max_duration", "any_or_all"];

    /// For a filter that has this statistic.
    pub fn scales(&self, statistic: &'static str, any_or_all: AnyOrAll) -> Scales {
        any_or_all.of([(
            statistic,
            ["min_duration", "max_duration"],
            self.min_duration..=self.max_duration,
        )])
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Ratios {
    /// The lowest ratio of width to height that is in range, as in `9/21`, `9:21` or 0.43.
    min_ratio: Amount,
    /// The highest ratio that is in range.
    max_ratio: Amount,
    #[serde(skip)]
    pub ends: [Fraction; 2],
}

impl Default for Ratios {
    fn default() -> Self {
        Self { min_ratio: "9/21".into(), max_ratio: "21/9".into(), ends: Default::default() }
    }
}

impl Ratios {
    pub fn prepare(&mut self) -> Result<(), OperatorError> {
        self.ends = [self.min_ratio.fraction("min_ratio")?, self.max_ratio.fraction("max_ratio")?];
        Ok(())
    }
}

/// Data-Juicer reads video with FFmpeg's programs or with its libraries.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Backend {
    #[default]
    Ffmpeg,
    Av,
}

/// Data-Juicer can also put the bytes of new files in the row.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OutputFormat {
    #[default]
    Path,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_has_several_spellings() {
        for ratio in ["3/2".into(), " 3 : 2".into(), "1.5".into(), Amount::Number(1.5)] {
            assert_eq!(ratio.fraction("it").unwrap().value(), 1.5);
        }
        for text in ["", "1/0", "-1", "wide", "nan"] {
            assert!(Amount::from(text).fraction("it").is_err(), "{text}");
        }
    }
}
