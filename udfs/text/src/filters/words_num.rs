use std::ops::RangeInclusive;

use dj_sql_core::{Document, Filter, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::words;

/// Keeps texts whose number of words is in range. Spaces, tabs and line feeds separate words, and
/// one made only of special characters does not count.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct WordsNum {
    /// The language of the tokenizer. Only `tokenization` reads it.
    lang: String,
    /// Split the text with a SentencePiece model. Not supported yet.
    tokenization: bool,
    /// The fewest words that a kept text has.
    min_num: i64,
    /// The most words that a kept text has.
    max_num: i64,
}

impl Default for WordsNum {
    fn default() -> Self {
        Self { lang: "en".to_owned(), tokenization: false, min_num: 10, max_num: i64::MAX }
    }
}

impl Filter for WordsNum {
    const NAME: &str = "words_num_filter";
    const STAT: &str = "num_words";
    const BOUNDS: &[&str] = &["min_num", "max_num"];
    type Stat = u64;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        words::refuse_tokenization(self.tokenization)
    }

    fn measure(&self, document: &Document<'_>) -> Result<u64, OperatorError> {
        Ok(words::count(document.text()) as u64)
    }

    fn range(&self) -> RangeInclusive<f64> {
        self.min_num as f64..=self.max_num as f64
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::json;

    use super::*;
    use crate::testing::{measure, refusal};

    #[test]
    fn skips_numbers_and_punctuation() {
        assert_eq!(measure::<WordsNum>(json!({}), "one\ttwo - 3\nfour\rfive"), 3.0);
        assert_eq!(measure::<WordsNum>(json!({}), ""), 0.0);
    }

    #[test]
    fn refuses_tokenization() {
        let message = refusal(Definition::filter::<WordsNum>(), json!({"tokenization": true}));
        assert!(message.starts_with("argument `tokenization`"), "{message}");
    }
}
