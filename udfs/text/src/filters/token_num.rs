use std::ops::RangeInclusive;

use dj_sql_assets::HubTokenizer;
use dj_sql_core::{Asset, Document, Filter, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

/// The tokenizer that Data-Juicer counts with.
pub const PYTHIA: &str = "EleutherAI/pythia-6.9b-deduped";

/// Keeps texts whose number of tokens is in range. The special tokens that a model puts around a
/// text do not count.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct TokenNum {
    /// The model whose tokenizer is used: its name on the Hugging Face Hub, or a folder.
    hf_tokenizer: String,
    /// The fewest tokens that a kept text has.
    min_num: i64,
    /// The most tokens that a kept text has.
    max_num: i64,
    #[serde(skip)]
    tokenizer: HubTokenizer,
}

impl Default for TokenNum {
    fn default() -> Self {
        let tokenizer = HubTokenizer::default();
        Self { hf_tokenizer: PYTHIA.to_owned(), min_num: 10, max_num: i64::MAX, tokenizer }
    }
}

impl Filter for TokenNum {
    const NAME: &str = "token_num_filter";
    const STAT: &str = "num_token";
    const BOUNDS: &[&str] = &["min_num", "max_num"];
    type Stat = u64;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.tokenizer = HubTokenizer::new(&self.hf_tokenizer);
        Ok(())
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&self.tokenizer]
    }

    fn measure(&self, document: &Document<'_>) -> Result<u64, OperatorError> {
        Ok(self.tokenizer.get()?.count(document.text())? as u64)
    }

    fn range(&self) -> RangeInclusive<f64> {
        self.min_num as f64..=self.max_num as f64
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{measure, tokenizer_folder};

    #[test]
    fn counts_special_tokens_only_where_the_text_has_them() {
        for (kind, text, count) in
            [("bert", "the tide [SEP]", 3), ("roberta", "the tide <mask>", 3), ("roberta", "", 0)]
        {
            let arguments = json!({"hf_tokenizer": tokenizer_folder(kind)});
            assert_eq!(measure::<TokenNum>(arguments, text), f64::from(count), "{kind}");
        }
    }
}
