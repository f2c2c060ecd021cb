//! Decodes HTML character references that end in a semicolon.

use std::borrow::Cow;

use crate::entities::{named, number, python_numbered};
use crate::splice::Splice;

const LONGEST_NAME: usize = 24;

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
            if let Some(entity) = named(name) {
                splice.cut(at..end + 1).push_str(&entity.text);
            }
        } else if let Some((code, length)) = number(name)
            && length == name.len()
            // ftfy takes a semicolon in the result for a reference that was decoded only in part.
            && code != u32::from(b';')
        {
            splice.cut(at..end + 1).extend(python_numbered(code));
        }
    }
    splice.finish()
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
