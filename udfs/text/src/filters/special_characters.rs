use std::ops::RangeInclusive;

use dj_sql_core::{Document, Filter, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::ratio;
use crate::census::Census;

/// Keeps texts whose share of special characters is in range: punctuation, digits, whitespace,
/// emoji and assorted symbols.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct SpecialCharacters {
    /// The smallest share that is kept.
    min_ratio: f64,
    /// The largest share that is kept.
    max_ratio: f64,
}

impl Default for SpecialCharacters {
    fn default() -> Self {
        Self { min_ratio: 0.0, max_ratio: 0.25 }
    }
}

impl Filter for SpecialCharacters {
    const NAME: &str = "special_characters_filter";
    const STAT: &str = "special_char_ratio";
    const BOUNDS: &[&str] = &["min_ratio", "max_ratio"];
    type Stat = f64;

    fn measure(&self, document: &Document<'_>) -> Result<f64, OperatorError> {
        let census = document.derived::<Census>();
        Ok(ratio(census.special, census.characters))
    }

    fn range(&self) -> RangeInclusive<f64> {
        self.min_ratio..=self.max_ratio
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::measure;

    #[test]
    fn follows_data_juicers_list() {
        assert_eq!(measure::<SpecialCharacters>(json!({}), "a 1!"), 0.75);
        assert_eq!(measure::<SpecialCharacters>(json!({}), "一二😀\u{a0}"), 0.5);
        assert_eq!(measure::<SpecialCharacters>(json!({}), ""), 0.0);
    }
}
