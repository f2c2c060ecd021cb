//! Splits a text into words as Data-Juicer's filters do.
//!
//! Spaces, tabs and line feeds separate words. Special characters are stripped from both ends of
//! each, and a word with nothing left is no word.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::rc::Rc;

use dj_sql_assets::Pieces;
use dj_sql_core::{Derived, Document, OperatorError};

use crate::census::SPECIAL_ASCII;
use crate::tables::special::SPECIAL;
use crate::tables::unicode::HAS_LOWERCASE;
use crate::{python, scan};

/// `word` without the special characters at its ends.
#[inline]
pub fn strip(word: &str) -> &str {
    word.trim_matches(|character| SPECIAL.contains(character))
}

/// Whether [`strip`] leaves anything.
#[inline]
pub fn is_solid(word: &str) -> bool {
    word.chars().any(|character| !SPECIAL.contains(character))
}

/// The bytes of a word of up to 16, as an integer.
#[inline(always)]
pub fn packed(text: &[u8], span: &Range<usize>) -> Option<u128> {
    /// For each length, ones in as many low bytes.
    const MASKS: [u128; 17] = {
        let mut masks = [0; 17];
        let mut len = 1;
        while len <= 16 {
            masks[len] = u128::MAX >> (128 - 8 * len);
            len += 1;
        }
        masks
    };

    let mask = MASKS.get(span.len())?;
    // Loading a fixed width avoids branching on the length, which cannot be predicted.
    let padded = text[span.start..].first_chunk().copied().unwrap_or_else(|| {
        std::array::from_fn(|index| text.get(span.start + index).copied().unwrap_or(0))
    });
    Some(u128::from_le_bytes(padded) & mask)
}

/// The number of words in `text`.
pub fn count(text: &str) -> usize {
    scan::widely!(|| {
        let mut count = 0;
        for_each_block(
            text,
            #[inline(always)]
            |_, _, starts| count += starts.count_ones() as usize,
        );
        count
    })
}

/// The words of a text after it is put in lower case.
///
/// Their number can differ from [`count`], since some letters are special in one case only.
pub struct LowerWords {
    /// The whole text in lower case.
    pub text: String,
    /// Where the gap before each word starts and ends, and then where the one after the last starts.
    gaps: Vec<(u32, u32)>,
    /// Whether the text itself shows where the words end, as it does not for pieces.
    pub is_spaced: bool,
}

impl LowerWords {
    /// The document's words, split once for all operators.
    pub fn of(document: &Document<'_>) -> Result<Rc<Self>, OperatorError> {
        // Lower case takes up to half as many bytes again, and offsets have 32 bits.
        if document.text().len() > i32::MAX as usize {
            return Err(OperatorError::new("the text is over 2 GiB, too long to split into words"));
        }
        Ok(document.derived())
    }

    /// Takes each piece for a word.
    pub fn of_pieces(pieces: &Pieces) -> Self {
        let whole = pieces.text();
        // Lowering the whole would move the cuts, or let a sigma see past its piece.
        let is_awkward = |c: char| {
            let length = || c.to_lowercase().map(char::len_utf8).sum::<usize>();
            HAS_LOWERCASE.contains(c) && (c == 'Σ' || length() != c.len_utf8())
        };
        let (mut text, mut moved) = (String::new(), Vec::new());
        let ends = if scan::chars(whole, scan::LEADS).any(|(_, c)| is_awkward(c)) {
            for piece in pieces.iter() {
                text.push_str(&python::lower(piece));
                moved.push(text.len() as u32);
            }
            &moved
        } else {
            text = python::lower(whole);
            pieces.ends()
        };
        let (mut gaps, mut start, mut word_end) = (Vec::with_capacity(ends.len() + 1), 0, 0);
        for &end in ends {
            let piece = &text[std::mem::replace(&mut start, end as usize)..end as usize];
            let piece = piece.trim_start_matches(|c| SPECIAL.contains(c));
            let first = end - piece.len() as u32;
            let length = piece.trim_end_matches(|c| SPECIAL.contains(c)).len() as u32;
            if length > 0 {
                gaps.push((std::mem::replace(&mut word_end, first + length), first));
            }
        }
        gaps.push((word_end, word_end));
        Self { text, gaps, is_spaced: false }
    }

    /// Where each word lies in the lower-case text.
    pub fn spans(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.gaps.array_windows().map(|[gap, next]| gap.1 as usize..next.0 as usize)
    }

    /// The text from the start of word `first` to the end of word `last`.
    pub fn between(&self, first: usize, last: usize) -> &str {
        &self.text[self.gaps[first].1 as usize..self.gaps[last + 1].0 as usize]
    }
}

impl Derived for LowerWords {
    fn derive(document: &Document<'_>) -> Self {
        let text = python::lower(document.text());
        let gaps = scan::widely!(|| gaps(&text));
        Self { text, gaps, is_spaced: true }
    }
}

/// See [`LowerWords::gaps`].
#[inline(always)]
fn gaps(text: &str) -> Vec<(u32, u32)> {
    // A word's end is known only at the next word's start: it is the last solid byte before.
    let (mut gaps, mut solid_end) = (Vec::with_capacity(text.len() / 5), 0);
    for_each_block(
        text,
        #[inline(always)]
        |offset, solid, mut starts| {
            let end_of = |solid: u64| {
                select_unpredictable(
                    solid == 0,
                    solid_end,
                    offset as u32 + 64 - solid.leading_zeros(),
                )
            };
            gaps.extend((0..starts.count_ones()).map(
                #[inline(always)]
                |_| {
                    let (index, below) =
                        (starts.trailing_zeros(), !starts & starts.wrapping_sub(1));
                    starts &= starts.wrapping_sub(1);
                    (end_of(solid & below), offset as u32 + index)
                },
            ));
            solid_end = end_of(solid);
        },
    );
    gaps.push((solid_end, solid_end));
    gaps
}

/// Calls `visit` with each block's offset, its solid bytes (those of characters that are not
/// special), and the bytes at which words start.
#[inline(always)]
fn for_each_block(text: &str, mut visit: impl FnMut(usize, u64, u64)) {
    let (mut separated, mut overhang) = (true, 0);
    for block in scan::blocks(text) {
        let mut special: u128 = overhang;
        for index in scan::bits(block.mask(scan::LEADS)) {
            let character = scan::char_at(text, block.offset + index);
            if SPECIAL.contains(character) {
                special |= ((1 << character.len_utf8()) - 1) << index;
            }
        }
        overhang = special >> 64;
        let solid = block.mask(&[0..=0xff]) & !block.mask(SPECIAL_ASCII) & !(special as u64);
        let separators = block.mask(&[b'\t'..=b'\n', b' '..=b' ']);
        // Adding a separator's bit to the gap that it lies in carries into the solid byte after.
        let (sum, carry) = (!solid).carrying_add(separators, separated);
        separated = carry;
        visit(block.offset, solid, sum & solid);
    }
}

#[cfg(test)]
pub fn plain_words(text: &str) -> Vec<&str> {
    let stripped = text.split([' ', '\t', '\n']).map(strip);
    stripped.filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{AWKWARD, for_texts};

    #[test]
    fn splits_as_a_plain_split_does() {
        for_texts(AWKWARD, 120, |text| {
            assert_eq!(count(text), plain_words(text).len());
            let words = LowerWords::of(&Document::new(text)).unwrap();
            let found: Vec<&str> = words.spans().map(|span| &words.text[span]).collect();
            assert_eq!(found, plain_words(&text.to_lowercase()));
        });
    }

    #[test]
    fn a_word_or_a_gap_can_span_many_blocks() {
        let dots = ".".repeat(200);
        assert_eq!(count(&format!("a{dots}b {dots}c{dots} {dots}")), 2);
    }
}
