use std::ops::RangeInclusive;

use dj_sql_core::{Asset, Document, Filter, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::listed::Listed;

/// Keeps texts whose share of flagged words is in range. Words are put in lower case and stripped of
/// special characters; those in the list are taken as they are.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct FlaggedWords {
    #[serde(flatten)]
    listed: Listed,
    /// The smallest share that is kept.
    min_ratio: f64,
    /// The largest share that is kept.
    max_ratio: f64,
    /// The folder whose files `*flagged_words*.json` hold a list for each language. Left out, it is
    /// Data-Juicer's cache of assets.
    flagged_words_dir: Option<String>,
}

impl Default for FlaggedWords {
    fn default() -> Self {
        Self {
            listed: Listed::default(),
            min_ratio: 0.0,
            max_ratio: 0.045,
            flagged_words_dir: None,
        }
    }
}

impl Filter for FlaggedWords {
    const NAME: &str = "flagged_words_filter";
    const STAT: &str = "flagged_words_ratio";
    const BOUNDS: &[&str] = &["min_ratio", "max_ratio"];
    type Stat = f64;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.listed.prepare("flagged_words", self.flagged_words_dir.as_deref());
        Ok(())
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        self.listed.assets()
    }

    fn measure(&self, document: &Document<'_>) -> Result<f64, OperatorError> {
        self.listed.share(document)
    }

    fn range(&self) -> RangeInclusive<f64> {
        self.min_ratio..=self.max_ratio
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{measure, word_lists};

    #[test]
    fn groups_of_words_count_as_words() {
        let folder = word_lists("flagged_words", json!({"en": ["rot", "free money"]}));
        let (mut arguments, text) =
            (json!({"flagged_words_dir": folder.path()}), "FREE money, rot!");
        assert_eq!(measure::<FlaggedWords>(arguments.clone(), text), 1.0 / 3.0);
        arguments["use_words_aug"] = true.into();
        arguments["words_aug_join_char"] = " ".into();
        assert_eq!(measure::<FlaggedWords>(arguments, text), 0.4);
    }
}
