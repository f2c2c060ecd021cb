use std::ops::RangeInclusive;

use dj_sql_core::{Asset, Document, Filter, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::listed::Listed;

/// Keeps texts whose share of stop words is in range. Words are put in lower case and stripped of
/// special characters; those in the list are taken as they are.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stopwords {
    #[serde(flatten)]
    listed: Listed,
    /// The smallest share that is kept.
    min_ratio: f64,
    /// The largest share that is kept.
    max_ratio: f64,
    /// The folder whose files `*stopwords*.json` hold a list for each language. Left out, it is
    /// Data-Juicer's cache of assets.
    stopwords_dir: Option<String>,
}

impl Default for Stopwords {
    fn default() -> Self {
        Self { listed: Listed::default(), min_ratio: 0.3, max_ratio: 1.0, stopwords_dir: None }
    }
}

impl Filter for Stopwords {
    const NAME: &str = "stopwords_filter";
    const STAT: &str = "stopwords_ratio";
    const BOUNDS: &[&str] = &["min_ratio", "max_ratio"];
    type Stat = f64;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.listed.prepare("stopwords", self.stopwords_dir.as_deref());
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
    fn the_language_picks_the_list() {
        let folder = word_lists("stopwords", json!({"en": ["the", "of"], "de": ["der"]}));
        for (lang, share) in [("en", 0.5), ("de", 0.25), ("all", 0.75)] {
            let arguments = json!({"stopwords_dir": folder.path(), "lang": lang});
            assert_eq!(measure::<Stopwords>(arguments, "The 3 tides of (der)"), share);
        }
    }
}
