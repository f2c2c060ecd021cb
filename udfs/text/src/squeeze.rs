//! Removes characters that are too frequent to cut out one by one, 64 bytes at a time.

use crate::scan::{self, Block, Bytes};
use crate::tables::regex_module::PUNCTUATION;

/// The bytes that start a character in `\p{P}` or may do so.
pub const PUNCTUATION_STARTS: Bytes =
    &[b'!'..=b'/', b':'..=b'@', b'['..=b'_', b'{'..=0x7e, 0xc0..=0xff];

/// `\p{P}` in ASCII, which leaves out symbols such as `$` and `+`.
const ASCII_PUNCTUATION: Bytes = &[
    b'!'..=b'#',
    b'%'..=b'*',
    b','..=b'/',
    b':'..=b';',
    b'?'..=b'@',
    b'['..=b']',
    b'_'..=b'_',
    b'{'..=b'{',
    b'}'..=b'}',
];

/// Marks the bytes of certain characters, given a text's blocks in order.
struct Marker<'a, F> {
    text: &'a str,
    ascii: Bytes,
    is_marked: F,
    /// The bytes of a marked character that reach into the next block.
    overhang: u64,
}

impl<F: Fn(char) -> bool> Marker<'_, F> {
    #[inline(always)]
    fn mark(&mut self, block: &Block) -> u64 {
        let mut marked = u128::from(self.overhang | block.mask(self.ascii));
        for index in scan::bits(block.mask(scan::LEADS)) {
            let character = scan::char_at(self.text, block.offset + index);
            if (self.is_marked)(character) {
                marked |= ((1 << character.len_utf8()) - 1) << index;
            }
        }
        self.overhang = (marked >> 64) as u64;
        marked as u64
    }
}

/// `text` without the ASCII characters in `ascii`, and the others for which `is_marked` holds.
#[inline(always)]
pub fn without(text: &str, ascii: Bytes, is_marked: impl Fn(char) -> bool) -> String {
    let mut marker = Marker { text, ascii, is_marked, overhang: 0 };
    let kept = keep(text, |block| !marker.mark(block));
    String::from_utf8(kept).expect("only whole characters are removed")
}

/// `text` without `\p{P}`.
pub fn without_punctuation(text: &str) -> String {
    without(text, ASCII_PUNCTUATION, |character| PUNCTUATION.contains(character))
}

/// The words between the spaces of `text`, joined by one space.
pub fn words(text: &str) -> Vec<u8> {
    join_words(text, |_| 0)
}

/// [`words`] of [`without_punctuation`], in one pass.
pub fn words_without_punctuation(text: &str) -> Vec<u8> {
    let is_marked = |character| PUNCTUATION.contains(character);
    let mut marker = Marker { text, ascii: ASCII_PUNCTUATION, is_marked, overhang: 0 };
    join_words(text, |block| marker.mark(block))
}

#[inline(always)]
fn join_words(text: &str, mut removed: impl FnMut(&Block) -> u64) -> Vec<u8> {
    let mut after_word = false;
    let mut joined = keep(text, |block| {
        let (removed, spaces) = (removed(block), block.mask(&[b' '..=b' ']));
        let solid = !(removed | spaces);
        // The bit after each solid byte carries across removed bytes, to the next one that is left.
        let (next, carry) = removed.carrying_add(solid << 1, after_word);
        after_word = carry || solid >> 63 == 1;
        solid | (next & spaces)
    });
    joined.pop_if(|last| *last == b' ');
    joined
}

/// The bytes that `mask` picks from each block.
#[inline(always)]
fn keep(text: &str, mut mask: impl FnMut(&Block) -> u64) -> Vec<u8> {
    let mut kept = Vec::with_capacity(text.len() + 64);
    for block in scan::blocks(text) {
        let picked = mask(&block) & block.mask(&[0..=0xff]);
        let ends = scan::bits(picked & !(picked >> 1));
        for (first, last) in scan::bits(picked & !(picked << 1)).zip(ends) {
            let (rest, length) = (&text.as_bytes()[block.offset + first..], last + 1 - first);
            // Copying too much at a fixed size beats a call that copies just enough.
            match rest.first_chunk::<64>() {
                Some(more) => {
                    kept.extend_from_slice(more);
                    kept.truncate(kept.len() - 64 + length);
                }
                None => kept.extend_from_slice(&rest[..length]),
            }
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{AWKWARD, for_texts};

    fn plain_words(text: &str) -> Vec<u8> {
        text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").into()
    }

    #[test]
    fn removes_what_a_plain_loop_removes() {
        let check = |text: &str| {
            let plain = text.replace(|c| PUNCTUATION.contains(c), "");
            assert_eq!(without_punctuation(text), plain);
            assert_eq!(words(text), plain_words(text));
            assert_eq!(words_without_punctuation(text), plain_words(&plain));
        };
        for_texts(AWKWARD, 120, check);
        for_texts(
            &["a", " ", " ", ".", "。", "........................................"],
            90,
            check,
        );
        check(&('\0'..'\u{80}').collect::<String>());
    }
}
