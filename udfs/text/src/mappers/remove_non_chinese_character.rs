use std::borrow::Cow;

use dj_sql_core::{Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::sieve::Sieve;

const PUNCTUATION: &str = ".， ,-。%《*》/•、&＆(—)（+）：？!！“”·";

/// Removes all but the Chinese characters from U+4E00 to U+9FA5. Line feeds go too.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct RemoveNonChineseCharacter {
    /// Keep the letters of ASCII.
    keep_alphabet: bool,
    /// Keep the digits of ASCII.
    keep_number: bool,
    /// Keep spaces and common punctuation.
    keep_punc: bool,
    #[serde(skip)]
    sieve: Sieve,
}

impl Default for RemoveNonChineseCharacter {
    fn default() -> Self {
        Self { keep_alphabet: true, keep_number: true, keep_punc: true, sieve: Sieve::default() }
    }
}

impl Mapper for RemoveNonChineseCharacter {
    const NAME: &str = "remove_non_chinese_character_mapper";

    fn prepare(&mut self) -> Result<(), OperatorError> {
        let kept = ('\u{4e00}'..='\u{9fa5}')
            .chain(('A'..='Z').chain('a'..='z').filter(|_| self.keep_alphabet))
            .chain(('0'..='9').filter(|_| self.keep_number))
            .chain(PUNCTUATION.chars().filter(|_| self.keep_punc));
        self.sieve = Sieve::keeping(kept);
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
    fn each_argument_spares_its_characters() {
        let map = |arguments| map::<RemoveNonChineseCharacter>(arguments, "中文 aZ7。é?\n\u{9fa6}");
        assert_eq!(map(json!({})), "中文 aZ7。");
        assert_eq!(map(json!({"keep_alphabet": false})), "中文 7。");
        assert_eq!(map(json!({"keep_number": false, "keep_punc": false})), "中文aZ");
    }
}
