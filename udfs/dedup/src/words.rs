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

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (first, start) = loop {
            let (kind, length) = self.peek()?;
            self.at += length;
            if kind != Kind::Gap {
                break (kind, self.at - length);
            }
        };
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
        Some((xxh3_128(word.as_bytes()), start..self.at))
    }
}
