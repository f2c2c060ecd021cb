use std::ops::RangeInclusive;

use dj_sql_core::{Asset, Document, Filter, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::splitting::Splitting;

/// Keeps texts whose number of words is in range. Spaces, tabs and line feeds separate words, and
/// one made only of special characters does not count.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct WordsNum {
    #[serde(flatten)]
    splitting: Splitting,
    /// The fewest words that a kept text has.
    min_num: i64,
    /// The most words that a kept text has.
    max_num: i64,
}

impl Default for WordsNum {
    fn default() -> Self {
        Self { splitting: Splitting::default(), min_num: 10, max_num: i64::MAX }
    }
}

impl Filter for WordsNum {
    const NAME: &str = "words_num_filter";
    const STAT: &str = "num_words";
    const BOUNDS: &[&str] = &["min_num", "max_num"];
    type Stat = u64;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.splitting.prepare()
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        self.splitting.assets()
    }

    fn measure(&self, document: &Document<'_>) -> Result<u64, OperatorError> {
        Ok(self.splitting.count(document)? as u64)
    }

    fn range(&self) -> RangeInclusive<f64> {
        self.min_num as f64..=self.max_num as f64
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{measure, pieces_language};

    #[test]
    fn skips_numbers_and_punctuation() {
        assert_eq!(measure::<WordsNum>(json!({}), "one\ttwo - 3\nfour\rfive"), 3.0);
        assert_eq!(measure::<WordsNum>(json!({}), ""), 0.0);
    }

    #[test]
    fn a_space_mark_makes_a_piece_a_word() {
        let arguments = json!({"tokenization": true, "lang": pieces_language("char")});
        assert_eq!(measure::<WordsNum>(arguments, "at 1."), 4.0);
    }
}
