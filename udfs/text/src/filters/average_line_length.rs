use std::ops::RangeInclusive;

use dj_sql_core::{Document, Filter, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::ratio;
use crate::lines::Lines;

/// Keeps texts whose average line length, line breaks included, is in range.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct AverageLineLength {
    /// The smallest average that is kept, in characters.
    min_len: i64,
    /// The largest average that is kept, in characters.
    max_len: i64,
}

impl Default for AverageLineLength {
    fn default() -> Self {
        Self { min_len: 10, max_len: i64::MAX }
    }
}

impl Filter for AverageLineLength {
    const NAME: &str = "average_line_length_filter";
    const STAT: &str = "avg_line_length";
    const BOUNDS: &[&str] = &["min_len", "max_len"];
    type Stat = f64;

    fn measure(&self, document: &Document<'_>) -> Result<f64, OperatorError> {
        Ok(ratio(document.text().chars().count(), document.derived::<Lines>().count))
    }

    fn range(&self) -> RangeInclusive<f64> {
        self.min_len as f64..=self.max_len as f64
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::measure;

    #[test]
    fn divides_the_whole_length_by_the_lines() {
        assert_eq!(measure::<AverageLineLength>(json!({}), "ab\r\n中文\n"), 3.5);
        assert_eq!(measure::<AverageLineLength>(json!({}), "\n\n"), 1.0);
        assert_eq!(measure::<AverageLineLength>(json!({}), ""), 0.0);
    }
}
