use std::ops::RangeInclusive;

use dj_sql_assets::HubTokenizer;
use dj_sql_core::{Asset, Document, Filter, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::ratio;
use super::token_num::PYTHIA;
use crate::census::{self, Census};

/// Keeps texts whose share of letters and numbers is in range.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Alphanumeric {
    /// Measure letters per token instead, as `alpha_token_ratio`. The tokenizer is that of
    /// `EleutherAI/pythia-6.9b-deduped`.
    tokenization: bool,
    /// The smallest share that is kept.
    min_ratio: f64,
    /// The largest share that is kept.
    max_ratio: f64,
    #[serde(skip)]
    tokenizer: Option<HubTokenizer>,
}

impl Default for Alphanumeric {
    fn default() -> Self {
        Self { tokenization: false, min_ratio: 0.25, max_ratio: i64::MAX as f64, tokenizer: None }
    }
}

impl Filter for Alphanumeric {
    const NAME: &str = "alphanumeric_filter";
    const STAT: &str = "alnum_ratio";
    const BOUNDS: &[&str] = &["min_ratio", "max_ratio"];
    const OTHER_STAT: Option<(&str, &str)> = Some(("tokenization", "alpha_token_ratio"));
    type Stat = f64;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.tokenizer = self.tokenization.then(|| HubTokenizer::new(PYTHIA));
        Ok(())
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        self.tokenizer.iter().map(|tokenizer| tokenizer as _).collect()
    }

    fn measure(&self, document: &Document<'_>) -> Result<f64, OperatorError> {
        if let Some(tokenizer) = &self.tokenizer {
            let text = document.text();
            return Ok(ratio(census::letters(text), tokenizer.get()?.count(text)?));
        }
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
    use crate::testing::{kernel, measure, tokenizer_folder};

    #[test]
    fn counts_letters_and_numbers_but_not_marks() {
        assert_eq!(measure::<Alphanumeric>(json!({}), "abc!!"), 0.6);
        assert_eq!(measure::<Alphanumeric>(json!({}), "²中कि"), 0.75);
        assert_eq!(measure::<Alphanumeric>(json!({}), ""), 0.0);
    }

    #[test]
    fn tokenization_counts_letters_for_each_token() {
        let usual = kernel(Definition::filter::<Alphanumeric>(), json!({"tokenization": true}));
        assert_eq!(usual.unwrap().assets()[0].name(), PYTHIA);
        let tokenizer = Some(HubTokenizer::new(&tokenizer_folder("bert")));
        let filter = Alphanumeric { tokenizer, ..Alphanumeric::default() };
        assert_eq!(filter.measure(&Document::new("the tide 中 1")), Ok(2.0));
        assert_eq!(filter.measure(&Document::new(" ")), Ok(0.0));
    }
}
