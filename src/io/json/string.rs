//! JSON's string escapes.

use std::borrow::Cow;

/// A set of bytes.
#[derive(Clone, Copy)]
struct Set {
    listed: &'static [u8],
    has_controls: bool,
}

impl Set {
    const fn of(listed: &'static [u8]) -> Self {
        Self { listed, has_controls: false }
    }

    fn has(self, byte: u8) -> bool {
        self.listed.contains(&byte) || (self.has_controls && byte < 0x20)
    }

    /// Bit `i` says whether byte `i` is in the set. `N` is 16, 32, 48 or 64.
    #[inline(always)]
    fn mask<const N: usize>(self, block: &[u8; N]) -> u64 {
        block.as_chunks().0.iter().rev().fold(0, |mask, lanes| mask << 16 | self.lanes(lanes))
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn lanes(self, lanes: &[u8; 16]) -> u64 {
        use std::arch::x86_64::*;
        // SAFETY: every x86-64 CPU has SSE2, and the unaligned load reads exactly the lanes.
        unsafe {
            let bytes = _mm_loadu_si128(lanes.as_ptr().cast());
            let mut found = _mm_setzero_si128();
            if self.has_controls {
                found = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(0x1f)), bytes);
            }
            for &byte in self.listed {
                found = _mm_or_si128(found, _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8)));
            }
            _mm_movemask_epi8(found) as u64
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    #[inline(always)]
    fn lanes(self, lanes: &[u8; 16]) -> u64 {
        lanes.iter().rev().fold(0, |mask, &byte| mask << 1 | u64::from(self.has(byte)))
    }
}

/// The bytes that cannot stand for themselves in a string.
const SPECIAL: Set = Set { listed: b"\"\\", has_controls: true };
const CONTROLS: Set = Set { listed: b"", has_controls: true };
const BACKSLASH: Set = Set::of(b"\\");

/// What each byte stands for after a backslash. It is 0 for `u`, and where there is no such escape.
const ESCAPED: [u8; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    let (letters, meanings) = (b"\"\\/bfnrt", b"\"\\/\x08\x0c\n\r\t");
    while index < letters.len() {
        table[letters[index] as usize] = meanings[index];
        index += 1;
    }
    table
};

/// The index of the first quote, backslash or control character.
#[inline]
pub fn find_special(bytes: &[u8]) -> Option<usize> {
    let (blocks, rest) = bytes.as_chunks::<16>();
    for (index, block) in blocks.iter().enumerate() {
        let found = SPECIAL.mask(block);
        if found != 0 {
            return Some(index * 16 + found.trailing_zeros() as usize);
        }
    }
    rest.iter().position(|&byte| SPECIAL.has(byte)).map(|at| blocks.len() * 16 + at)
}

/// The length of a start of `bytes` that has only plain characters and the commonest escapes.
///
/// Text has such an escape on each line, and stopping at each costs a mispredicted branch.
pub fn skip_common(bytes: &[u8]) -> usize {
    let (blocks, mut is_open) = (bytes.as_chunks::<64>().0, 0);
    for (index, block) in blocks.iter().enumerate() {
        let (backslashes, quotes) = (BACKSLASH.mask(block), Set::of(b"\"").mask(block));
        // This is wrong after an escaped backslash, but that is a stop.
        let escaped = backslashes << 1 | is_open;
        let common = quotes | Set::of(b"nrt").mask(block);
        let stops = CONTROLS.mask(block) | (quotes & !escaped) | (escaped & !common);
        if stops != 0 {
            let at = stops.trailing_zeros();
            return index * 64 + at as usize - (escaped >> at & 1) as usize;
        }
        is_open = backslashes >> 63;
    }
    blocks.len() * 64 - is_open as usize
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
    let inner = &quoted[1..quoted.len() - 1];
    let (mut rest, mut next) = (inner.as_bytes(), find_special(inner.as_bytes()));
    if next.is_none() {
        return inner;
    }
    let mut out = std::mem::take(buffer).into_bytes();
    out.clear();
    while let Some(at) = next {
        out.extend_from_slice(&rest[..at]);
        rest = &rest[at..];
        let byte = rest.get(1).map_or(0, |&letter| ESCAPED[usize::from(letter)]);
        if byte != 0 {
            out.push(byte);
            rest = unescape_short(&rest[2..], &mut out);
        } else {
            let (character, length) = unicode_escape(rest).unwrap_or((None, 1));
            let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
            out.extend(character.encode_utf8(&mut [0; 4]).bytes());
            rest = &rest[length..];
        }
        next = find_special(rest);
    }
    out.extend_from_slice(rest);
    // SAFETY: it is `inner`, with whole characters in place of some runs of ASCII.
    *buffer = unsafe { String::from_utf8_unchecked(out) };
    buffer
}

/// Unescapes into `out` up to a `\u` or nearly the end, and gives what is left. It copies too much
/// and cuts back, since a copy of a fixed length needs no call and no branch.
fn unescape_short<'a>(mut rest: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
    while let Some(window) = rest.first_chunk::<192>() {
        let [block, ..] = window.as_chunks::<64>().0 else { break };
        let (mut backslashes, mut from) = (BACKSLASH.mask(block), 0);
        let mut end = out.len();
        out.extend_from_slice(block);
        while backslashes != 0 {
            let at = backslashes.trailing_zeros() as usize;
            let byte = ESCAPED[usize::from(window[at + 1])];
            out.truncate(end + at - from);
            if byte == 0 {
                return &rest[at..];
            }
            out.push(byte);
            (end, from) = (out.len(), at + 2);
            out.extend_from_slice(&window[from..][..64]);
            backslashes &= !(3 << at);
        }
        let done = from.max(64);
        out.truncate(end + done - from);
        rest = &rest[done..];
    }
    rest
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
            let plainly = bytes.iter().position(|byte| matches!(byte, ..0x20 | b'"' | b'\\'));
            prop_assert_eq!(find_special(&bytes), plainly);
        }

        #[test]
        fn long_strings_unescape_as_in_serde_json(
            quoted in r#""([au é😀]{0,70}(\\["\\/bfnrt]|\\n|\\u00e9|\\ud842\\udfb7){0,3}){0,8}""#
        ) {
            let expected: String = serde_json::from_str(&quoted).unwrap();
            prop_assert_eq!(unescape(&quoted, &mut "stale".to_owned()).to_owned(), expected);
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
