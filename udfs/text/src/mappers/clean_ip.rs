use std::borrow::Cow;
use std::ops::Range;

use dj_sql_core::{Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::pattern::{BuiltIn, Substitution};
use crate::scan::{self, Bytes};
use crate::tables::regex_module::DIGIT;

/// Removes or replaces IPv4 addresses, and IPv6 addresses that have all eight groups.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CleanIp {
    /// A Python regular expression to use in place of the built-in one.
    pattern: Option<String>,
    /// What each match becomes. `\1` and `\g<name>` stand for groups.
    repl: String,
    #[serde(skip)]
    substitution: Substitution,
}

impl Mapper for CleanIp {
    const NAME: &str = "clean_ip_mapper";

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.substitution = Substitution::with_default(self.pattern.as_deref(), &IP, &self.repl)?;
        Ok(())
    }

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        self.substitution.apply(document.text())
    }
}

const IP: BuiltIn = BuiltIn {
    pattern: concat!(
        r"(?:(?:1[0-9][0-9]|2[0-4][0-9]|25[0-5]|[1-9][0-9]|[0-9])\.){3}",
        r"(?:1[0-9][0-9]|2[0-4][0-9]|25[0-5]|[1-9][0-9]|[0-9])",
        r"|([\da-fA-F]{1,4}:){7}[\da-fA-F]{1,4}",
    ),
    whole_groups: 0,
    find_all: find_addresses,
};

/// Tries each `.` and `:` as the first separator of an address.
fn find_addresses(text: &str, found: &mut dyn FnMut(Range<usize>)) {
    const MAY_BE_DIGIT: Bytes = &[b'0'..=b'9', b'A'..=b'F', b'a'..=b'f', 0xc0..=0xff];
    let separators = scan::pairs(text, |first, second| {
        first.mask(&[b'.'..=b'.', b':'..=b':']) & second.mask(MAY_BE_DIGIT)
    });
    let mut done = 0;
    for at in separators {
        let Some(before) = text.get(done..at) else { continue };
        let (first, rest) = match text.as_bytes()[at] {
            b'.' => (last_octet(before.as_bytes()), fields(&text[at..], '.', 3, first_octet)),
            _ => (group(before.chars().rev()), fields(&text[at..], ':', 7, |it| group(it.chars()))),
        };
        if let (Some(first), Some(rest)) = (first, rest) {
            done = at + rest;
            found(at - first..done);
        }
    }
}

/// The bytes that so many fields take at the start of `text`, each after a separator.
fn fields(
    text: &str,
    separator: char,
    count: usize,
    field: impl Fn(&str) -> Option<usize>,
) -> Option<usize> {
    (0..count).try_fold(0, |at, _| Some(at + 1 + field(text[at..].strip_prefix(separator)?)?))
}

fn is_octet(digits: &[u8]) -> bool {
    matches!(
        digits,
        [b'0'..=b'9']
            | [b'1'..=b'9', b'0'..=b'9']
            | [b'1', b'0'..=b'9', b'0'..=b'9']
            | [b'2', b'0'..=b'4', b'0'..=b'9']
            | [b'2', b'5', b'0'..=b'5']
    )
}

fn first_octet(text: &str) -> Option<usize> {
    (1..=text.len().min(3)).rfind(|&len| is_octet(&text.as_bytes()[..len]))
}

fn last_octet(text: &[u8]) -> Option<usize> {
    (1..=text.len().min(3)).rfind(|&len| is_octet(&text[text.len() - len..]))
}

/// The bytes that the first one to four hexadecimal digits take.
fn group(characters: impl Iterator<Item = char>) -> Option<usize> {
    let digits = characters.take(4).take_while(|&c| c.is_ascii_hexdigit() || DIGIT.contains(c));
    digits.map(char::len_utf8).reduce(|sum, len| sum + len)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{for_texts, map};

    #[test]
    fn removes_or_replaces_addresses() {
        let text = "At 10.0.0.256, 1:2:3:4:5:6:7:ab or ::1.";
        assert_eq!(map::<CleanIp>(json!({}), text), "At 6,  or ::1.");
        assert_eq!(map::<CleanIp>(json!({"repl": r"<\1>"}), text), "At <>6, <7:> or ::1.");
    }

    #[test]
    fn finds_what_the_pattern_finds() {
        let fast = Substitution::with_default(None, &IP, r"<\g<0>>").unwrap();
        let plain = Substitution::new(IP.pattern, r"<\g<0>>").unwrap();
        const PIECES: &[&str] =
            &["0", "1.", "2", "5.", "25", "6.7.", ".", ":", "a:F:", "1:٣:3:4:", "beef", "é"];
        for_texts(PIECES, 40, |text| assert_eq!(fast.apply(text), plain.apply(text)));
    }
}
