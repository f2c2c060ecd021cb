use std::ops::RangeInclusive;

use dj_sql_core::{Document, Filter, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

/// Keeps texts whose length is in range.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct TextLength {
    /// The smallest length that is kept, in characters.
    min_len: i64,
    /// The largest length that is kept, in characters.
    max_len: i64,
}

impl Default for TextLength {
    fn default() -> Self {
        Self { min_len: 10, max_len: i64::MAX }
    }
}

impl Filter for TextLength {
    const NAME: &str = "text_length_filter";
    const STAT: &str = "text_len";
    const BOUNDS: &[&str] = &["min_len", "max_len"];
    type Stat = u64;

    fn measure(&self, document: &Document<'_>) -> Result<u64, OperatorError> {
        Ok(document.text().chars().count() as u64)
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
    fn counts_code_points() {
        assert_eq!(measure::<TextLength>(json!({}), "e\u{301}中😀"), 4.0);
    }
}
