//! HTML's character references.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::tables::ENTITIES;
use crate::tables::ftfy::WINDOWS_1252;

/// The length of the longest name that needs no semicolon.
const LONGEST_BARE: usize = 6;

/// What a name stands for.
pub struct Entity {
    pub text: String,
    /// Whether HTML has the name. ftfy adds others.
    pub is_standard: bool,
    may_be_bare: bool,
}

static NAMED: LazyLock<HashMap<&str, Entity>> = LazyLock::new(|| {
    let character = |hex| char::from_u32(u32::from_str_radix(hex, 16).ok()?);
    let entry = |line: &'static str| {
        let mut columns = line.split('\t');
        let (name, codes, mark) = (columns.next()?, columns.next()?, columns.next());
        let text = codes.split(' ').filter_map(character).collect();
        let (is_standard, may_be_bare) = (mark != Some("ftfy"), mark == Some("bare"));
        Some((name, Entity { text, is_standard, may_be_bare }))
    };
    ENTITIES.lines().filter_map(entry).collect()
});

/// The entity with this name, which is without `&` and `;`.
pub fn named(name: &str) -> Option<&'static Entity> {
    NAMED.get(name)
}

/// The number that starts `text`, which follows `&#`, and its length.
pub fn number(text: &str) -> Option<(u32, usize)> {
    let (start, radix) = if text.starts_with(['x', 'X']) { (1, 16) } else { (0, 10) };
    let digits = text[start..].chars().map_while(|character| character.to_digit(radix));
    let (code, end) = digits.fold((0_u32, start), |(code, end), digit| {
        (code.saturating_mul(radix).saturating_add(digit), end + 1)
    });
    (end > start).then_some((code, end))
}

/// The character that HTML gives for a number.
pub fn numbered(code: u32) -> char {
    match code {
        0 => char::REPLACEMENT_CHARACTER,
        0x80..=0x9f => WINDOWS_1252[code as usize - 0x80],
        _ => char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER),
    }
}

/// The character that Python's `html.unescape` gives for a number, if it gives one.
pub fn python_numbered(code: u32) -> Option<char> {
    let is_dropped = matches!(code, 0x01..=0x08 | 0x0b | 0x0e..=0x1f | 0x7f | 0xfdd0..=0xfdef)
        || (code & 0xfffe == 0xfffe && code < 0x11_0000);
    (!is_dropped).then(|| numbered(code))
}

/// Appends `text` with its references decoded as HTML decodes them, with or without semicolons.
pub fn decode(mut text: &str, numbered: impl Fn(u32) -> Option<char>, decoded: &mut String) {
    while let Some(at) = memchr::memchr(b'&', text.as_bytes()) {
        decoded.push_str(&text[..at]);
        text = &text[at + 1..];
        if let Some((code, length)) = text.strip_prefix('#').and_then(number) {
            decoded.extend(numbered(code));
            text = &text[1 + length..];
            text = text.strip_prefix(';').unwrap_or(text);
        } else {
            let (replacement, length) = longest_name(text).unwrap_or(("&", 0));
            decoded.push_str(replacement);
            text = &text[length..];
        }
    }
    decoded.push_str(text);
}

fn longest_name(text: &str) -> Option<(&'static str, usize)> {
    let length = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
    if text[length..].starts_with(';')
        && let Some(entity) = named(&text[..length]).filter(|entity| entity.is_standard)
    {
        return Some((&entity.text, length + 1));
    }
    (2..=length.min(LONGEST_BARE)).rev().find_map(|length| {
        let entity = named(&text[..length]).filter(|entity| entity.may_be_bare)?;
        Some((entity.text.as_str(), length))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_the_longest_name_and_only_old_ones_without_a_semicolon() {
        let mut decoded = String::new();
        let text = "&notin; &notit; &middot &hellip &EACUTE; &#x41&#133;&#99999999999; &#; &";
        decode(text, python_numbered, &mut decoded);
        assert_eq!(decoded, "∉ ¬it; · &hellip &EACUTE; A…\u{fffd} &#; &");
    }
}
