//! Splits text into the words that n-grams are made of.

use std::ops::Range;
use std::sync::LazyLock;

use regex_syntax::hir::{Class, HirKind};
use xxhash_rust::xxh3::xxh3_128;

const WORD: &str = r"[\p{L}\p{N}\p{M}]";
/// The long vowel and voicing signs of kana belong to no one script.
const UNSPACED: &str =
    r"[[\p{L}\p{N}\p{M}]&&[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ーｰﾞﾟ]]";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Gap,
    /// Part of a word, and its own lower case.
    Lower,
    /// Part of a word, and not its own lower case.
    Upper,
    /// A word by itself.
    Alone,
}

/// For each code point.
static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    let mut kinds = vec![Kind::Gap; char::MAX as usize + 1];
    for c in members(WORD) {
        kinds[c as usize] = if lower(c).eq([c]) { Kind::Lower } else { Kind::Upper };
    }
    members(UNSPACED).for_each(|c| kinds[c as usize] = Kind::Alone);
    kinds
});

fn members(class: &str) -> impl Iterator<Item = char> {
    let Ok(HirKind::Class(Class::Unicode(class))) =
        regex_syntax::parse(class).map(|h| h.into_kind())
    else {
        unreachable!("the pattern is a constant class")
    };
    Vec::from(class.ranges()).into_iter().flat_map(|range| range.start()..=range.end())
}

/// Σ has two lower cases, by its place in the word, so they count as one.
fn lower(c: char) -> impl Iterator<Item = char> {
    c.to_lowercase().map(|c| if c == 'ς' { 'σ' } else { c })
}

/// Each word's hash in lower case, and its bytes in the text.
pub struct Words<'a> {
    text: &'a str,
    at: usize,
    kinds: &'a [Kind],
    lowered: String,
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, kinds: &KINDS, lowered: String::new() }
    }

    /// The kind and length of the next character.
    #[inline(always)]
    fn peek(&self) -> Option<(Kind, usize)> {
        let byte = *self.text.as_bytes().get(self.at)?;
        if byte.is_ascii() {
            return Some((self.kinds[byte as usize], 1));
        }
        let c = self.text[self.at..].chars().next()?;
        Some((self.kinds[c as usize], c.len_utf8()))
    }
}

impl Iterator for Words<'_> {
    type Item = (u128, Range<usize>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (first, start) = loop {
            let (kind, length) = self.peek()?;
            self.at += length;
            if kind != Kind::Gap {
                break (kind, self.at - length);
            }
        };
        if let Some((packed, length)) = short_ascii_word(&self.text.as_bytes()[start..]) {
            self.at = start + length;
            return Some((mix(packed), start..self.at));
        }
        let mut upper = first == Kind::Upper;
        if first != Kind::Alone {
            while let Some((kind @ (Kind::Lower | Kind::Upper), length)) = self.peek() {
                upper |= kind == Kind::Upper;
                self.at += length;
            }
        }
        let mut word = &self.text[start..self.at];
        if upper {
            self.lowered.clear();
            if word.is_ascii() {
                self.lowered.push_str(word);
                self.lowered.make_ascii_lowercase();
            } else {
                self.lowered.extend(word.chars().flat_map(lower));
            }
            word = &self.lowered;
        }
        Some((hash(word.as_bytes()), start..self.at))
    }
}

/// The ASCII word of under 16 bytes that `text` starts with, in lower case, and its length. It tests
/// all bytes at once, because a loop would mispredict the end of nearly every word.
#[inline(always)]
fn short_ascii_word(text: &[u8]) -> Option<(u128, usize)> {
    const ONES: u128 = u128::MAX / 0xff;
    const HIGH: u128 = ONES * 0x80;
    let bytes = text.first_chunk::<16>().filter(|bytes| bytes[0].is_ascii())?;
    let packed = u128::from_le_bytes(*bytes);
    let within = |ascii: u128, first: u8, last: u8| {
        let reaches = |byte: u8| ascii + ONES * u128::from(0x80 - byte);
        reaches(first) & !reaches(last + 1)
    };
    let (ascii, lowered) = (packed & !HIGH, packed & !HIGH | (ONES * 0x20));
    let in_word = (within(lowered, b'a', b'z') | within(ascii, b'0', b'9')) & !packed;
    let length = (!in_word & HIGH).trailing_zeros() as usize / 8;
    bytes.get(length)?.is_ascii().then(|| (lowered & ((1 << (length * 8)) - 1), length))
}

fn hash(word: &[u8]) -> u128 {
    if word.len() >= 16 {
        return xxh3_128(word);
    }
    mix(word.iter().rfold(0, |packed, &byte| packed << 8 | u128::from(byte)))
}

/// It is one to one, and no word has a zero byte, so short words never collide.
fn mix(packed: u128) -> u128 {
    const ODD: u128 = 0xda94_2042_e4dd_58b5_d6e8_feb8_6659_fd93;
    let fold = |bits: u128| bits ^ bits >> 64;
    fold(fold(fold(packed).wrapping_mul(ODD)).wrapping_mul(ODD))
}
