//! Decodes HTML character references that end in a semicolon.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::code_pages;
use crate::splice::Splice;
use crate::tables::ENTITIES;

const LONGEST_NAME: usize = 24;

static NAMED: LazyLock<HashMap<&str, String>> = LazyLock::new(|| {
    let character = |hex| char::from_u32(u32::from_str_radix(hex, 16).ok()?);
    let entries = ENTITIES.lines().filter_map(|line| line.split_once('\t'));
    entries.map(|(name, codes)| (name, codes.split(' ').filter_map(character).collect())).collect()
});

/// Decodes one layer of references.
pub fn unescape(text: &str) -> Cow<'_, str> {
    let mut splice = Splice::new(text);
    for at in memchr::memchr_iter(b'&', text.as_bytes()) {
        let is_numeric = text[at + 1..].starts_with('#');
        let start = at + 1 + usize::from(is_numeric);
        let name = text[start..].bytes().take(LONGEST_NAME).take_while(u8::is_ascii_alphanumeric);
        let end = start + name.count();
        if !text[end..].starts_with(';') {
            continue;
        }
        let name = &text[start..end];
        if !is_numeric {
            if let Some(decoded) = NAMED.get(name) {
                splice.cut(at..end + 1).push_str(decoded);
            }
        } else if let Some(code) = number(name)
            // ftfy takes a semicolon in the result for a reference that was decoded only in part.
            && code != u32::from(b';')
        {
            splice.cut(at..end + 1).extend(numbered(code));
        }
    }
    splice.finish()
}

fn number(name: &str) -> Option<u32> {
    let (digits, radix) = name.strip_prefix(['x', 'X']).map_or((name, 10), |digits| (digits, 16));
    // No name is long enough to overflow this.
    let number = u128::from_str_radix(digits, radix).ok()?;
    Some(number.try_into().unwrap_or(u32::MAX))
}

/// The character that Python's `html.unescape` gives for a number, if it gives one.
fn numbered(code: u32) -> Option<char> {
    match code {
        0 | 0x11_0000.. => Some(char::REPLACEMENT_CHARACTER),
        0x80..=0x9f => Some(code_pages::windows_1252(code as u8)),
        0x01..=0x08 | 0x0b | 0x0e..=0x1f | 0x7f | 0xfdd0..=0xfdef => None,
        _ if code & 0xfffe == 0xfffe => None,
        _ => Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_names_and_numbers() {
        assert_eq!(unescape("&eacute;&EACUTE;&#233;&#xE9;&#133;&amp;lt;"), "éÉéé…&lt;");
        assert_eq!(unescape("&#0;&#xd800;&#99999999999;&#1;&#xffff;"), "\u{fffd}".repeat(3));
    }

    #[test]
    fn leaves_what_is_not_a_whole_reference() {
        let text = "&amp &nope; &#12a; &#x; &#; &; &#59; &";
        assert_eq!(unescape(text), text);
    }
}
