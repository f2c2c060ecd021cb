//! JSON's string escapes.

use std::borrow::Cow;

/// Whether a byte cannot stand for itself in a string.
fn is_special(byte: u8) -> bool {
    byte < 0x20 || byte == b'"' || byte == b'\\'
}

fn find_special_plainly(bytes: &[u8]) -> Option<usize> {
    bytes.iter().position(|byte| is_special(*byte))
}

/// The index of the first quote, backslash or control character.
#[inline]
pub fn find_special(bytes: &[u8]) -> Option<usize> {
    let (blocks, rest) = bytes.as_chunks::<16>();
    for (index, block) in blocks.iter().enumerate() {
        if let Some(at) = find_in_block(block) {
            return Some(index * 16 + at);
        }
    }
    find_special_plainly(rest).map(|at| blocks.len() * 16 + at)
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn find_in_block(block: &[u8; 16]) -> Option<usize> {
    use std::arch::x86_64::*;
    // SAFETY: every x86-64 CPU has SSE2, and the unaligned load reads exactly the block.
    let mask = unsafe {
        let bytes = _mm_loadu_si128(block.as_ptr().cast());
        let control = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(0x1f)), bytes);
        let quote = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'"' as i8));
        let backslash = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'\\' as i8));
        _mm_movemask_epi8(_mm_or_si128(control, _mm_or_si128(quote, backslash)))
    };
    (mask != 0).then(|| mask.trailing_zeros() as usize)
}

#[cfg(not(target_arch = "x86_64"))]
#[inline]
fn find_in_block(block: &[u8; 16]) -> Option<usize> {
    let any = block.iter().fold(false, |any, byte| any | is_special(*byte));
    if any { find_special_plainly(block) } else { None }
}

/// The code unit of the `\uXXXX` that `bytes` starts with.
pub fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.first_chunk::<4>()?;
    digits
        .iter()
        .try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
}

/// The character of the `\uXXXX`, or the pair of them, that `bytes` starts with, and its length
/// in bytes. A lone surrogate gives no character.
pub fn unicode_escape(bytes: &[u8]) -> Option<(Option<char>, usize)> {
    let first = code_unit(bytes)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some((Some(character), 6));
    }
    let pair =
        code_unit(&bytes[6..]).and_then(|second| char::decode_utf16([first, second]).next()?.ok());
    Some((pair, if pair.is_some() { 12 } else { 6 }))
}

/// The text of a valid JSON string, given with its quotes. `buffer` holds it if it has escapes.
pub fn unescape<'a>(quoted: &'a str, buffer: &'a mut String) -> &'a str {
    let mut rest = &quoted[1..quoted.len() - 1];
    let mut next = find_special(rest.as_bytes());
    if next.is_none() {
        return rest;
    }
    buffer.clear();
    while let Some(at) = next {
        buffer.push_str(&rest[..at]);
        let escape = &rest.as_bytes()[at..];
        let (character, length) = match escape[1] {
            b'n' => (Some('\n'), 2),
            b't' => (Some('\t'), 2),
            b'r' => (Some('\r'), 2),
            b'b' => (Some('\u{8}'), 2),
            b'f' => (Some('\u{c}'), 2),
            b'u' => unicode_escape(escape).unwrap_or((None, 2)),
            other => (Some(char::from(other)), 2),
        };
        buffer.push(character.unwrap_or(char::REPLACEMENT_CHARACTER));
        rest = &rest[at + length..];
        next = find_special(rest.as_bytes());
    }
    buffer.push_str(rest);
    buffer
}

/// [`unescape`] for a key, which seldom has escapes.
pub fn unescape_key(quoted: &str) -> Cow<'_, str> {
    if quoted.contains('\\') {
        Cow::Owned(unescape(quoted, &mut String::new()).to_owned())
    } else {
        Cow::Borrowed(&quoted[1..quoted.len() - 1])
    }
}

/// Appends `text` as a JSON string.
pub fn escape(text: &str, out: &mut Vec<u8>) {
    let mut rest = text.as_bytes();
    out.reserve(rest.len() + 2);
    out.push(b'"');
    while let Some(at) = find_special(rest) {
        out.extend_from_slice(&rest[..at]);
        match rest[at] {
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\t' => out.extend_from_slice(b"\\t"),
            b'\r' => out.extend_from_slice(b"\\r"),
            0x08 => out.extend_from_slice(b"\\b"),
            0x0c => out.extend_from_slice(b"\\f"),
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            byte => {
                let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
                out.extend_from_slice(&[
                    b'\\',
                    b'u',
                    b'0',
                    b'0',
                    digit(byte >> 4),
                    digit(byte & 15),
                ]);
            }
        }
        rest = &rest[at + 1..];
    }
    out.extend_from_slice(rest);
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn surrogates_pair_up_or_become_the_replacement_character() {
        let text = |quoted| unescape(quoted, &mut String::new()).to_owned();
        assert_eq!(text(r#""\ud842\udfb7""#), "\u{20bb7}");
        assert_eq!(text(r#""a\ud83d \udc00\ud83d\u0041""#), "a\u{fffd} \u{fffd}\u{fffd}A");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_fast_search_equals_the_plain_one(bytes in prop::collection::vec(20u8.., 0..80)) {
            prop_assert_eq!(find_special(&bytes), find_special_plainly(&bytes));
        }

        #[test]
        fn escapes_agree_with_serde_json(text in "(?s)([\\x00-\\x7f]|.){0,60}") {
            let expected = serde_json::to_string(&text).unwrap();
            let mut escaped = Vec::new();
            escape(&text, &mut escaped);
            prop_assert_eq!(&escaped, expected.as_bytes());
            prop_assert_eq!(unescape(&expected, &mut String::new()).to_owned(), text);
        }
    }
}
