//! Normalises texts and cuts them into shingles, for MinHash and SimHash.

mod arguments;

use std::borrow::Cow;
use std::rc::Rc;

use arrow_array::{Array, StringViewArray};
use arrow_buffer::NullBuffer;
use dj_sql_assets::SentencePiece;
use dj_sql_core::{Asset, Document, OperatorError, Values};
use dj_sql_hash::{Shingles, Span};

use super::cutter::{Cutter, Scratch};
use super::keys::cased;
use super::unspaced::{BYTES_PER_TOKEN, Unspaced};
use crate::pattern::Substitution;
use crate::splice::Splice;
use crate::tables::regex_module::PUNCTUATION;
use crate::{scan, squeeze};
pub use arguments::Shingling;
use arguments::ShortTexts;

/// A way to find tokens. Each joins them as its shingles do, and tells a [`Cutter`] their starts.
enum Splitter {
    Space,
    Punctuation,
    Character,
    Pieces(SentencePiece),
}

enum Ignored {
    Nothing,
    /// The usual pattern, which has faster code.
    Punctuation,
    Matches(Substitution),
}

/// Checked [`Shingling`].
pub struct Shingler {
    splitter: Splitter,
    window: usize,
    lowercase: bool,
    ignored: Ignored,
    short_texts: ShortTexts,
    parameters: Values,
    unspaced: Unspaced,
}

/// Rows that could not be cut, in order.
pub type Rejected = Vec<(usize, OperatorError)>;

impl Shingler {
    /// All that decides the shingles, and the algorithm. A model is known by its content, and is
    /// null if it cannot be read.
    pub fn parameters(&self) -> Values {
        let mut parameters = self.parameters.clone();
        if let Splitter::Pieces(model) = &self.splitter {
            let hash = model.get().ok().map(|it| format!("xxh3:{:032x}", it.fingerprint()));
            parameters.insert("tokenizer_model".to_owned(), hash.into());
        }
        parameters
    }

    /// The model, if it has one.
    pub fn assets(&self) -> Vec<&dyn Asset> {
        match &self.splitter {
            Splitter::Pieces(model) => vec![model],
            _ => Vec::new(),
        }
    }

    /// See [`Signer::take_notice`](dj_sql_core::Signer::take_notice).
    pub fn take_notice(&self) -> Option<String> {
        let consequence = match self.short_texts {
            ShortTexts::Distinct => "only their exact copies are found",
            ShortTexts::Merge => "they all count as duplicates of each other",
        };
        self.unspaced.take_notice(self.window, consequence)
    }

    /// Gives `hash` the shingles of all texts in order, a few thousand at a time. Also returns the
    /// nulls of their signatures.
    pub fn batches(
        &self,
        texts: &StringViewArray,
        mut hash: impl FnMut(&Shingles),
    ) -> (Option<NullBuffer>, Rejected) {
        let mut shingles = Shingles::default();
        let rejected = self.pieces(texts, |row, bytes, spans| {
            shingles.push(row, bytes, spans);
            if shingles.is_full() {
                hash(&shingles);
                shingles.clear();
            }
        });
        hash(&shingles);
        (nulls(texts, &rejected), rejected)
    }

    /// Gives `take` each piece's row, bytes and shingles. A rejected row has no piece.
    pub fn pieces(
        &self,
        texts: &StringViewArray,
        mut take: impl FnMut(usize, &[u8], &[Span]),
    ) -> Rejected {
        let (mut scratch, mut rejected, mut unspaced) = (Scratch::default(), Vec::new(), 0);
        for (row, text) in texts.iter().enumerate() {
            let Some(text) = text else { continue };
            match self.cut(text, &mut scratch, |bytes, spans| take(row, bytes, spans)) {
                Ok(is_unspaced) => unspaced += u64::from(is_unspaced),
                Err(error) => rejected.push((row, error)),
            }
        }
        self.unspaced.count((texts.len() - texts.null_count()) as u64, unspaced);
        rejected
    }

    /// Says whether the text is long, yet has fewer tokens than the window.
    fn cut(
        &self,
        text: &str,
        scratch: &mut Scratch,
        take: impl FnMut(&[u8], &[Span]),
    ) -> Result<bool, OperatorError> {
        // Lower case takes up to half as many bytes again, and offsets have 32 bits.
        if text.len() > i32::MAX as usize {
            return Err(OperatorError::new(
                "the text is over 2 GiB, too long to cut into shingles",
            ));
        }
        let cased = cased(text, self.lowercase);
        let text = match &self.ignored {
            Ignored::Matches(pattern) => pattern.apply(&cased)?,
            Ignored::Punctuation if !matches!(self.splitter, Splitter::Space) => {
                squeeze::without_punctuation(&cased).into()
            }
            _ => Cow::Borrowed(&*cased),
        };
        let mut pieces = Rc::default();
        let (joined, gap): (Cow<'_, [u8]>, u32) = match (&self.splitter, &self.ignored) {
            (Splitter::Space, Ignored::Punctuation) => {
                (squeeze::words_without_punctuation(&text).into(), 1)
            }
            (Splitter::Space, _) => (squeeze::words(&text).into(), 1),
            (Splitter::Punctuation, _) => (spaces_for_marks(&text).into(), 1),
            (Splitter::Character, _) => (text.as_bytes().into(), 0),
            (Splitter::Pieces(model), _) => {
                pieces = model.pieces(&Document::new(&*text))?;
                (pieces.text().as_bytes().into(), 0)
            }
        };
        let mut cutter = Cutter::new(&joined, gap, self.window, scratch, take);
        match self.splitter {
            Splitter::Space if joined.is_empty() => {}
            Splitter::Space => {
                cutter.token(0);
                cutter.tokens(|block| block.mask(&[b' '..=b' ']));
            }
            // These tokens can be empty, and can hold spaces.
            Splitter::Punctuation => {
                cutter.token(0);
                let mut saved = 0;
                for (at, mark) in marks(&text) {
                    cutter.token(at - saved + 1);
                    saved += mark.len_utf8() - 1;
                }
            }
            Splitter::Character => cutter.tokens(|block| block.mask(&[0..=0x7f, 0xc0..=0xff])),
            Splitter::Pieces(_) => {
                let starts = [&0].into_iter().chain(pieces.ends()).take(pieces.ends().len());
                starts.for_each(|start| cutter.token(*start as usize));
            }
        }
        let is_short = !cutter.finish(self.short_texts == ShortTexts::Distinct);
        Ok(is_short && joined.len() >= BYTES_PER_TOKEN * self.window.max(4))
    }
}

fn nulls(texts: &StringViewArray, rejected: &Rejected) -> Option<NullBuffer> {
    let is_signed = |row| rejected.binary_search_by_key(&row, |(row, _)| *row).is_err();
    let signed = (!rejected.is_empty()).then(|| (0..texts.len()).map(is_signed).collect());
    NullBuffer::union(texts.nulls(), signed.as_ref())
}

fn marks(text: &str) -> impl Iterator<Item = (usize, char)> {
    scan::chars(text, squeeze::PUNCTUATION_STARTS).filter(|&(_, c)| PUNCTUATION.contains(c))
}

fn spaces_for_marks(text: &str) -> Vec<u8> {
    let mut splice = Splice::new(text);
    for (at, mark) in marks(text) {
        splice.cut_char(at, mark).push(' ');
    }
    splice.finish().into_owned().into()
}

#[cfg(test)]
mod tests;
