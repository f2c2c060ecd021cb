use std::borrow::Cow;

use dj_sql_core::{Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::splice::Splice;
use crate::{python, scan};

/// Strips whitespace from both ends, then turns each tab, unusual space and zero-width character
/// into a plain space. Line breaks and runs of spaces stay.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WhitespaceNormalization {}

impl Mapper for WhitespaceNormalization {
    const NAME: &str = "whitespace_normalization_mapper";

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        let text = python::strip(document.text());
        let mut splice = Splice::new(text);
        for (at, character) in scan::chars(text, FIRST_BYTES) {
            if becomes_space(character) {
                splice.cut_char(at, character).push(' ');
            }
        }
        Ok(splice.finish())
    }
}

/// What the characters that are replaced start with.
const FIRST_BYTES: scan::Bytes = &[b'\t'..=b'\t', 0xc2..=0xc2, 0xe2..=0xe3, 0xef..=0xef];

fn becomes_space(character: char) -> bool {
    matches!(character, '\t' | '\u{84}' | '\u{a0}' | '\u{2000}'..='\u{200d}' | '\u{202f}')
        || matches!(character, '\u{205f}' | '\u{2060}' | '\u{3000}' | '\u{fffc}')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::map;

    #[test]
    fn strips_before_it_replaces() {
        let text = "\n \u{200b}a\t\u{3000}b\nc\u{a0}";
        assert_eq!(map::<WhitespaceNormalization>(json!({}), text), " a  b\nc");
    }

    #[test]
    fn the_scan_misses_no_character() {
        for character in ('\0'..='\u{ffff}').filter(|&c| becomes_space(c)) {
            assert_eq!(
                scan::chars(&character.to_string(), FIRST_BYTES).count(),
                1,
                "{character:?}"
            );
        }
    }
}
