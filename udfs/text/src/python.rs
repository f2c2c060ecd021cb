//! The methods of Python 3.11's `str` that differ from Rust's.

use std::borrow::Cow;

use crate::scan;
use crate::splice::Splice;
use crate::tables::unicode::{CASE_IGNORABLE, CASED, HAS_LOWERCASE};

/// `str.isspace`.
pub fn is_space(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\x1c'..='\x1f')
}

/// `str.strip`.
pub fn strip(text: &str) -> &str {
    text.trim_matches(is_space)
}

/// Whether `str.splitlines` breaks at this character.
#[inline(always)]
pub fn ends_line(character: char) -> bool {
    matches!(character, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// `str.splitlines`.
pub fn splitlines(text: &str) -> impl Iterator<Item = &str> {
    let mut breaks = scan::chars(text, &[b'\n'..=b'\r', 0x1c..=0x1e, 0xc2..=0xc2, 0xe2..=0xe2])
        .filter(|&(_, c)| ends_line(c));
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let Some((at, separator)) = breaks.find(|&(at, _)| at >= start) else {
            start = text.len();
            return Some(rest);
        };
        let line = &text[start..at];
        start = at + if text[at..].starts_with("\r\n") { 2 } else { separator.len_utf8() };
        Some(line)
    })
}

/// `str.lower`. Rust's own knows letters that Unicode 14 lacks.
pub fn lower(text: &str) -> String {
    scan::widely!(|| {
        let lowered = text.to_ascii_lowercase();
        let mut splice = Splice::new(&lowered);
        for (at, character) in scan::chars(text, scan::LEADS) {
            if character == 'Σ' && is_final_sigma(text, at) {
                splice.cut_char(at, character).push('ς');
            } else if HAS_LOWERCASE.contains(character) {
                splice.cut_char(at, character).extend(character.to_lowercase());
            }
        }
        match splice.finish() {
            Cow::Owned(edited) => edited,
            Cow::Borrowed(_) => lowered,
        }
    })
}

fn is_final_sigma(text: &str, at: usize) -> bool {
    fn reaches_letter(mut neighbours: impl Iterator<Item = char>) -> bool {
        neighbours.find(|&c| !CASE_IGNORABLE.contains(c)).is_some_and(|c| CASED.contains(c))
    }
    reaches_letter(text[..at].chars().rev()) && !reaches_letter(text[at..].chars().skip(1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{AWKWARD, for_texts};

    #[test]
    fn strips_the_information_separators_too() {
        assert_eq!(strip("\x1c\u{a0} a\u{200b}\x1f\n"), "a\u{200b}");
    }

    #[test]
    fn splits_lines_as_a_plain_split_does() {
        for_texts(AWKWARD, 80, |text| {
            let joined = text.replace("\r\n", "\n");
            let breaks = |c| "\n\r\x0b\x0c\x1c\x1d\x1e\u{85}\u{2028}\u{2029}".contains(c);
            assert!(splitlines(text).eq(joined.split_terminator(breaks)));
        });
    }

    #[test]
    fn lowers_as_rust_does_but_for_newer_letters() {
        for_texts(AWKWARD, 80, |text| assert_eq!(lower(text), text.to_lowercase()));
        assert_eq!(lower("ΟΔΟΣ Σ İ \u{a7cb}"), "οδος σ i\u{307} \u{a7cb}");
    }
}
