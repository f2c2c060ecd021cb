//! Splits a text into words as Data-Juicer's filters do.
//!
//! Spaces, tabs and line feeds separate words. Special characters are stripped from both ends of
//! each, and a word with nothing left is no word.

use std::ops::Range;
use std::rc::Rc;

use dj_sql_core::{Derived, Document, OperatorError};

use crate::census::SPECIAL_ASCII;
use crate::tables::special::SPECIAL;
use crate::{python, scan};

/// Refuses the `tokenization` argument, which asks for a model's tokens in place of words.
pub fn refuse_tokenization(tokenization: bool) -> Result<(), OperatorError> {
    if tokenization {
        return Err(OperatorError::new(
            "argument `tokenization`: splitting with a tokenizer model is not supported yet. \
             Set it to false.",
        ));
    }
    Ok(())
}

/// The number of words in `text`.
pub fn count(text: &str) -> usize {
    let mut count = 0;
    for_each_block(text, |_, _, starts| count += starts.count_ones() as usize);
    count
}

/// The words of a text after it is put in lower case.
///
/// Their number can differ from [`count`], since some letters are special in one case only.
pub struct LowerWords {
    /// The whole text in lower case.
    pub text: String,
    spans: Vec<(u32, u32)>,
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

    /// Where each word lies in the lower-case text.
    pub fn spans(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.spans.iter().map(|&(start, end)| start as usize..end as usize)
    }

    /// The text from the start of word `first` to the end of word `last`.
    pub fn between(&self, first: usize, last: usize) -> &str {
        &self.text[self.spans[first].0 as usize..self.spans[last].1 as usize]
    }
}

impl Derived for LowerWords {
    fn derive(document: &Document<'_>) -> Self {
        let text = python::lower(document.text());
        let mut spans = Vec::with_capacity(text.len() / 5);
        // A word's end is known only at the next word's start: it is the last solid byte before.
        let (mut start, mut solid_end) = (None, 0);
        for_each_block(&text, |offset, solid, starts| {
            let end_of = |solid: u64, earlier: u32| match solid {
                0 => earlier,
                _ => offset as u32 + 64 - solid.leading_zeros(),
            };
            for index in scan::bits(starts) {
                if let Some(start) = start.replace((offset + index) as u32) {
                    spans.push((start, end_of(solid & ((1 << index) - 1), solid_end)));
                }
            }
            solid_end = end_of(solid, solid_end);
        });
        spans.extend(start.map(|start| (start, solid_end)));
        Self { text, spans }
    }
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
    let stripped =
        text.split([' ', '\t', '\n']).map(|word| word.trim_matches(|c| SPECIAL.contains(c)));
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
