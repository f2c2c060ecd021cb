use std::borrow::Cow;

use dj_sql_core::{Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::repair::{self, Form};

/// Repairs text as ftfy does. It undoes mojibake and HTML entities; replaces ligatures, wide
/// characters, curly quotes and odd line breaks; removes control characters and terminal escapes;
/// and normalises the result.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FixUnicode {
    /// The Unicode normal form: NFC, NFKC, NFD or NFKD. NFC if left out.
    normalization: Option<String>,
    #[serde(skip)]
    form: Form,
}

impl Mapper for FixUnicode {
    const NAME: &str = "fix_unicode_mapper";

    fn prepare(&mut self) -> Result<(), OperatorError> {
        let name = self.normalization.as_deref().unwrap_or_default();
        self.form = match name.to_uppercase().as_str() {
            "" | "NFC" => Form::Nfc,
            "NFKC" => Form::Nfkc,
            "NFD" => Form::Nfd,
            "NFKD" => Form::Nfkd,
            _ => {
                return Err(OperatorError::new(format!(
                    "argument `normalization`: expected NFC, NFKC, NFD or NFKD, found `{name}`"
                )));
            }
        };
        Ok(())
    }

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        repair::fix_text(document.text(), self.form)
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::json;

    use super::*;
    use crate::testing::{map, refusal};

    #[test]
    fn normalises_to_the_form_that_is_named() {
        let fix = |form: &str| map::<FixUnicode>(json!({"normalization": form}), "cafÃ© x²");
        assert_eq!(fix(""), "café x²");
        assert_eq!(fix("nfkc"), "café x2");
        assert_eq!(fix("NFD"), "cafe\u{301} x²");
        assert_eq!(fix("NFKD"), "cafe\u{301} x2");
    }

    #[test]
    fn refuses_an_unknown_form() {
        let message = refusal(Definition::mapper::<FixUnicode>(), json!({"normalization": "NFX"}));
        assert!(message.starts_with("argument `normalization`"), "{message}");
    }
}
