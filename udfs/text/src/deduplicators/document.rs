use std::borrow::Cow;

use dj_sql_core::{Deduplicator, Document, OperatorError};
use md5::{Digest, Md5};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::python;
use crate::tables::regex_module::DIGIT;

/// Keeps the first of the texts that are equal, apart from whitespace at their ends.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DocumentDeduplicator {
    /// Compare the texts in lower case.
    lowercase: bool,
    /// Compare the texts without their whitespace, digits and ASCII punctuation.
    ignore_non_character: bool,
}

impl Deduplicator for DocumentDeduplicator {
    const NAME: &str = "document_deduplicator";
    const ALIAS: &str = "dedup_exact";
    const HASH: &str = "__dj__hash";

    fn key(&self, document: &Document<'_>) -> Result<[u8; 16], OperatorError> {
        let mut text = Cow::Borrowed(document.text());
        if self.lowercase {
            text = python::lower(&text).into();
        }
        if self.ignore_non_character {
            let ignored =
                |c: char| c.is_whitespace() || c.is_ascii_punctuation() || DIGIT.contains(c);
            text.to_mut().retain(|character| !ignored(character));
        }
        Ok(Md5::digest(python::strip(&text)).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(lowercase: bool, ignore_non_character: bool, text: &str) -> u128 {
        let operator = DocumentDeduplicator { lowercase, ignore_non_character };
        u128::from_be_bytes(operator.key(&Document::new(text)).unwrap())
    }

    #[test]
    fn the_key_is_the_md5_of_what_is_compared() {
        const ABC: u128 = 0x900150983cd24fb0d6963f7d28e17f72;
        assert_eq!(key(false, false, "\x1c abc\n"), ABC);
        assert_ne!(key(false, true, "ABC"), ABC);
        assert_eq!(key(true, false, "ABC"), ABC);
        assert_eq!(key(false, true, "a, b\u{a0}٣ c1!"), ABC);
        assert_ne!(key(false, true, "abc。"), ABC);
    }
}
