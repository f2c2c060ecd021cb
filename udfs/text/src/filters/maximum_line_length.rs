use std::ops::RangeInclusive;

use dj_sql_core::{Document, Filter, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::lines::Lines;

/// Keeps texts whose longest line has a length in range.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct MaximumLineLength {
    /// The smallest length that is kept, in characters.
    min_len: i64,
    /// The largest length that is kept, in characters.
    max_len: i64,
}

impl Default for MaximumLineLength {
    fn default() -> Self {
        Self { min_len: 10, max_len: i64::MAX }
    }
}

impl Filter for MaximumLineLength {
    const NAME: &str = "maximum_line_length_filter";
    const STAT: &str = "max_line_length";
    const BOUNDS: &[&str] = &["min_len", "max_len"];
    type Stat = u64;

    fn measure(&self, document: &Document<'_>) -> Result<u64, OperatorError> {
        Ok(document.derived::<Lines>().longest as u64)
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
    fn counts_characters_without_the_line_break() {
        assert_eq!(measure::<MaximumLineLength>(json!({}), "中文字\u{2028}abcd\r\né"), 4.0);
        assert_eq!(measure::<MaximumLineLength>(json!({}), ""), 0.0);
    }
}
