//! The repairs that replace or remove single characters.

use std::borrow::Cow;

use crate::scan;
use crate::splice::Splice;
use crate::tables::ftfy::{CONTROLS, REPLACEMENTS};
use crate::tables::unicode::DECIMAL;

/// What `character` becomes, if it is replaced.
pub fn replacement(character: char) -> Option<&'static str> {
    let index = REPLACEMENTS.binary_search_by_key(&character, |&(old, _)| old).ok()?;
    Some(REPLACEMENTS[index].1)
}

/// Replaces C1 controls, ligatures, wide and narrow forms, curly quotes and line breaks.
pub fn replace(text: &str) -> Cow<'_, str> {
    let mut splice = Splice::new(text);
    for (at, character) in scan::chars(text, FIRST_BYTES) {
        if text[at..].starts_with("\r\n") {
            splice.cut_char(at, character);
        } else if let Some(new) = replacement(character) {
            splice.cut_char(at, character).push_str(new);
        }
    }
    splice.finish()
}

/// What the characters that are replaced start with.
const FIRST_BYTES: scan::Bytes = &[b'\r'..=b'\r', 0xc2..=0xca, 0xe2..=0xe3, 0xef..=0xef];

/// Removes terminal escape sequences and control characters.
pub fn remove(text: &str) -> Cow<'_, str> {
    let mut splice = Splice::new(text);
    for (at, character) in text.char_indices().filter(|&(_, c)| CONTROLS.contains(c)) {
        let after = after_escape(&text[at..]).unwrap_or(&text[at + character.len_utf8()..]);
        splice.cut(at..text.len() - after.len());
    }
    splice.finish()
}

/// What follows the escape sequence that `text` starts with.
fn after_escape(text: &str) -> Option<&str> {
    text.strip_prefix("\x1b[")?
        .trim_start_matches(|c| c == ';' || DECIMAL.contains(c))
        .strip_prefix(|c: char| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_through_the_whole_chain() {
        assert_eq!(replace("\u{93}ﬁ\u{94} ŉ Ａｶ\r\n\r\u{2028}"), "\"fi\" 'n Aカ\n\n\n");
    }

    #[test]
    fn the_scan_misses_no_character() {
        for (character, _) in REPLACEMENTS {
            assert_eq!(
                scan::chars(&character.to_string(), FIRST_BYTES).count(),
                1,
                "{character:?}"
            );
        }
    }

    #[test]
    fn removes_whole_escapes_but_only_the_start_of_a_broken_one() {
        assert_eq!(remove("\x1b[1;31mred\x1b[?25l\0\u{feff}\t\x0c"), "red[?25l\t\x0c");
    }
}
