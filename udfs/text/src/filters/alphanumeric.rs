use std::ops::RangeInclusive;

use dj_sql_core::{Document, Filter, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::ratio;
use crate::census::Census;
use crate::words;

/// Keeps texts whose share of letters and numbers is in range.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Alphanumeric {
    /// Measure letters per token of a language model instead. Not supported yet.
    tokenization: bool,
    /// The smallest share that is kept.
    min_ratio: f64,
    /// The largest share that is kept.
    max_ratio: f64,
}

impl Default for Alphanumeric {
    fn default() -> Self {
        Self { tokenization: false, min_ratio: 0.25, max_ratio: i64::MAX as f64 }
    }
}

impl Filter for Alphanumeric {
    const NAME: &str = "alphanumeric_filter";
    const STAT: &str = "alnum_ratio";
    const BOUNDS: &[&str] = &["min_ratio", "max_ratio"];
    type Stat = f64;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        words::refuse_tokenization(self.tokenization)
    }

    fn measure(&self, document: &Document<'_>) -> Result<f64, OperatorError> {
        let census = document.derived::<Census>();
        Ok(ratio(census.alphanumeric, census.characters))
    }

    fn range(&self) -> RangeInclusive<f64> {
        self.min_ratio..=self.max_ratio
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::json;

    use super::*;
    use crate::testing::{measure, refusal};

    #[test]
    fn counts_letters_and_numbers_but_not_marks() {
        assert_eq!(measure::<Alphanumeric>(json!({}), "abc!!"), 0.6);
        assert_eq!(measure::<Alphanumeric>(json!({}), "²中कि"), 0.75);
        assert_eq!(measure::<Alphanumeric>(json!({}), ""), 0.0);
    }

    #[test]
    fn refuses_tokenization() {
        let message = refusal(Definition::filter::<Alphanumeric>(), json!({"tokenization": true}));
        assert!(message.starts_with("argument `tokenization`"), "{message}");
    }
}
