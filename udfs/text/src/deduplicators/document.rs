use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{Array, FixedSizeBinaryArray, StringViewArray};
use dj_sql_core::{Deduplicator, Method, OperatorError, Signed, Signer, Values};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::signing::keys::{NOT_LETTERS, cased, keys};
use crate::signing::parameters;
use crate::squeeze;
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
    const ALIAS: Option<&str> = Some("dedup_exact");
    const HASH: Option<&str> = Some("__dj__hash");

    fn signer(self) -> Result<Arc<dyn Signer>, OperatorError> {
        Ok(Arc::new(self))
    }
}

impl Signer for DocumentDeduplicator {
    fn method(&self) -> Method {
        Method::Exact
    }

    fn parameters(&self) -> Values {
        parameters([
            ("algorithm", "md5".into()),
            ("lowercase", self.lowercase.into()),
            ("ignore_non_character", self.ignore_non_character.into()),
        ])
    }

    fn sign(&self, texts: &StringViewArray) -> Signed {
        let compared: Vec<_> = texts.iter().map(|text| self.compared(text.unwrap_or(""))).collect();
        let keys = keys(&compared).into_flattened();
        let signatures = FixedSizeBinaryArray::new(16, keys.into(), texts.nulls().cloned());
        Signed { signatures: Arc::new(signatures), rejected: Vec::new() }
    }
}

impl DocumentDeduplicator {
    fn compared<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let text = cased(text, self.lowercase);
        if !self.ignore_non_character {
            return text;
        }
        squeeze::without(&text, NOT_LETTERS, |c| c.is_whitespace() || DIGIT.contains(c)).into()
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;

    use super::*;

    fn key(lowercase: bool, ignore_non_character: bool, text: &str) -> u128 {
        let operator = DocumentDeduplicator { lowercase, ignore_non_character };
        let signatures = operator.sign(&vec![None, Some(text)].into()).signatures;
        assert!(signatures.is_null(0));
        u128::from_be_bytes(signatures.as_fixed_size_binary().value(1).try_into().unwrap())
    }

    #[test]
    fn the_key_is_the_md5_of_what_is_compared() {
        const ABC: u128 = 0x900150983cd24fb0d6963f7d28e17f72;
        assert_eq!(key(false, false, "\x1c abc\n"), ABC);
        assert_ne!(key(false, true, "ABC"), ABC);
        assert_eq!(key(true, false, "ABC"), ABC);
        assert_eq!(key(false, true, "a, b\u{a0}٣ c1!"), ABC);
        assert_ne!(key(false, true, "abc。"), ABC);
        assert_ne!(key(false, true, "a\x1cbc"), ABC);
    }
}
