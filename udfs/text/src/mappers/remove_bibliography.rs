use std::borrow::Cow;
use std::sync::LazyLock;

use dj_sql_core::{Document, Mapper, OperatorError};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

/// Cuts a LaTeX document off where its appendix or its bibliography starts.
#[derive(Default, Deserialize, JsonSchema)]
pub struct RemoveBibliography {}

static BACK_MATTER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?s)\\(?:appendix|begin\{(?:references|REFERENCES|thebibliography)\}|bibliography\{.*?\})";
    Regex::new(pattern).expect("the pattern is a constant")
});

impl Mapper for RemoveBibliography {
    const NAME: &str = "remove_bibliography_mapper";

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        let text = document.text();
        Ok(BACK_MATTER.find(text).map_or(text, |found| &text[..found.start()]).into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::map;

    #[test]
    fn cuts_at_the_first_command_that_is_complete() {
        for [text, expected] in [
            ["a\n\\begin{thebibliography}\nb\\appendix\n", "a\n"],
            ["a\\bibliography{b\\appendix\n}", "a"],
            ["a\\bibliography{b\\appendix", "a\\bibliography{b"],
            ["\\begin{References}", "\\begin{References}"],
        ] {
            assert_eq!(map::<RemoveBibliography>(json!({}), text), expected);
        }
    }
}
