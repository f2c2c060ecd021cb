use std::borrow::Cow;

use dj_sql_core::{Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::sieve::Sieve;
use crate::strings::Strings;

/// Removes certain characters.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct RemoveSpecificChars {
    /// The characters. Each one in a string counts by itself, also in a list of strings.
    chars_to_remove: Option<Strings>,
    #[serde(skip)]
    sieve: Sieve,
}

impl Default for RemoveSpecificChars {
    fn default() -> Self {
        Self {
            chars_to_remove: Some("◆●■►▼▲▴∆▻▷❖♡□".into()), sieve: Sieve::default()
        }
    }
}

impl Mapper for RemoveSpecificChars {
    const NAME: &str = "remove_specific_chars_mapper";

    fn prepare(&mut self) -> Result<(), OperatorError> {
        let strings = self.chars_to_remove.iter().flat_map(Strings::as_slice);
        self.sieve = Sieve::removing(strings.flat_map(|string| string.chars()));
        Ok(())
    }

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        Ok(self.sieve.apply(document.text()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::map;

    #[test]
    fn takes_each_character_literally() {
        let map = |arguments| map::<RemoveSpecificChars>(arguments, "●a-c^b]");
        assert_eq!(map(json!({})), "a-c^b]");
        assert_eq!(map(json!({"chars_to_remove": ["^a-c", "]"]})), "●b");
        assert_eq!(map(json!({"chars_to_remove": ""})), "●a-c^b]");
    }
}
