use std::borrow::Cow;
use std::sync::LazyLock;

use dj_sql_core::{Document, Mapper, OperatorError};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

/// Removes what comes before the first heading of a LaTeX document.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct RemoveHeader {
    /// A text with no heading becomes empty.
    drop_no_head: bool,
}

impl Default for RemoveHeader {
    fn default() -> Self {
        Self { drop_no_head: true }
    }
}

static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(?s)\\(?:chapter|part|(?:sub){0,2}section|(?:sub)?paragraph)\*?(?:\[.*?\])?\{.*?\}";
    Regex::new(pattern).expect("the pattern is a constant")
});

impl Mapper for RemoveHeader {
    const NAME: &str = "remove_header_mapper";

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        let text = document.text();
        Ok(Cow::Borrowed(match HEADING.find(text) {
            Some(heading) => &text[heading.start()..],
            None if self.drop_no_head => "",
            None => text,
        }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::map;

    #[test]
    fn keeps_the_text_from_the_first_heading_on() {
        let body = "\\subsection*[a\n]{b} c \\section{d}";
        assert_eq!(map::<RemoveHeader>(json!({}), &format!("\\partial{{x}}\n{body}")), body);
    }

    #[test]
    fn a_text_with_no_heading_goes_or_stays() {
        assert_eq!(map::<RemoveHeader>(json!({}), "\\section{a"), "");
        assert_eq!(map::<RemoveHeader>(json!({"drop_no_head": false}), "a"), "a");
    }
}
