use std::borrow::Cow;

use dj_sql_core::{Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::scan;
use crate::splice::Splice;

/// Replaces Chinese and typographic punctuation with ASCII.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PunctuationNormalization {}

impl Mapper for PunctuationNormalization {
    const NAME: &str = "punctuation_normalization_mapper";

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        let mut splice = Splice::new(document.text());
        for (at, character) in scan::chars(document.text(), FIRST_BYTES) {
            if let Some(ascii) = replacement(character) {
                splice.cut_char(at, character).push_str(ascii);
            }
        }
        Ok(splice.finish())
    }
}

/// What the characters that are replaced start with.
const FIRST_BYTES: scan::Bytes = &[0xc2..=0xc2, 0xe2..=0xe3, 0xef..=0xef];

fn replacement(character: char) -> Option<&'static str> {
    Some(match character {
        '，' | '、' => ",",
        '。' => ".",
        '．' => ". ",
        '…' => "...",
        // The wide digit one is no quote, but Data-Juicer lists it as one.
        '„' | '”' | '“' | '«' | '»' | '」' | '「' | '《' | '》' | '１' => "\"",
        '´' | '’' => "'",
        '∶' | '：' => ":",
        '；' => ";",
        '？' => "?",
        '！' => "!",
        '（' => "(",
        '）' => ")",
        '\u{3008}' => "<",
        '\u{3009}' => ">",
        '【' => "[",
        '】' => "]",
        '–' | '━' | '►' => "-",
        '—' => " - ",
        '～' => "~",
        '％' => "%",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::map;

    #[test]
    fn replaces_only_what_is_listed() {
        let text = "«好»，１２—‘a’…";
        assert_eq!(map::<PunctuationNormalization>(json!({}), text), "\"好\",\"２ - ‘a'...");
    }

    #[test]
    fn the_scan_misses_no_character() {
        for character in ('\0'..='\u{ffff}').filter(|&c| replacement(c).is_some()) {
            assert_eq!(
                scan::chars(&character.to_string(), FIRST_BYTES).count(),
                1,
                "{character:?}"
            );
        }
    }
}
