//! fastText's supervised classifiers, dense (`.bin`) or quantised (`.ftz`).
//!
//! A text's words, their character n-grams and their word n-grams each stand for a row of the input
//! matrix. The labels are scored from the mean of those rows. The rows are added in the library's
//! order, one by one, because any other sum would round differently.

mod buckets;
mod cache;
mod dictionary;
mod header;
mod input;
mod matrix;
mod output;
mod tokens;
mod tree;

use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;

use self::buckets::Visit;
use self::cache::Cache;
pub use self::dictionary::LABEL_PREFIX;
use self::dictionary::{Dictionary, END};
use self::header::Header;
use self::input::{Input, Sum};
use self::matrix::Matrix;
use self::output::Output;
use self::tokens::Token;
use crate::bytes::{self, Cursor};
use crate::{Result, require};

/// The words whose look-ups wait for memory together.
const GROUP: usize = 32;

/// A label's score for a text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Prediction {
    /// An index into [`Model::labels`].
    pub label: usize,
    /// The probability. fastText adds 0.00001 before it takes a logarithm, so this can exceed 1.
    pub score: f32,
}

/// A classifier, which threads can share.
pub struct Model {
    bytes: Mmap,
    dictionary: Dictionary,
    input: Input,
    output: Output,
    /// What the threads' caches know this model by.
    identity: Arc<()>,
}

impl Model {
    /// Opens a dense or a quantised model, whatever its name. A dense one is mapped, not copied.
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = bytes::map(path)?;
        let mut cursor = Cursor::new(&bytes);
        let header = Header::read(&mut cursor)?;
        let dictionary = Dictionary::read(&mut cursor, &header)?;
        let is_quantised = cursor.byte()? != 0;
        let input = Matrix::read(&mut cursor, header.dimension, is_quantised)?;
        require(input.rows >= dictionary.rows(), "its words and n-grams lack vectors")?;
        let is_quantised = cursor.byte()? != 0 && is_quantised;
        let output = Matrix::read(&mut cursor, header.dimension, is_quantised)?;
        let output = Output::new(&bytes, &output, header.loss, &dictionary.label_counts)?;
        let input = Input::new(&bytes, input)?;
        Ok(Self { bytes, dictionary, input, output, identity: Arc::new(()) })
    }

    /// The labels, with their `__label__`.
    pub fn labels(&self) -> &[String] {
        &self.dictionary.labels
    }

    /// The best label, or the score of `label` if that is given.
    ///
    /// Line feeds count as spaces. As in fastText, the word `</s>` ends the text, and there is no
    /// prediction if the model has no vector for anything in it.
    pub fn predict(&self, text: &str, label: Option<usize>) -> Result<Option<Prediction>> {
        let Some(mean) = self.mean(text.as_bytes()) else { return Ok(None) };
        let found = match label {
            Some(label) => self.output.log_score(&mean, label)?.map(|score| (label, score)),
            None => self.output.best(&mean)?,
        };
        Ok(found.map(|(label, log_score)| Prediction { label, score: log_score.exp() }))
    }

    fn mean(&self, text: &[u8]) -> Option<Vec<f32>> {
        let mut sum = Sum::new(&self.input, &self.bytes);
        let phrases = self.dictionary.buckets.as_ref().filter(|it| it.have_word_ngrams());
        let words = tokens::split(text).take_while(|token| token.spelling != END);
        let mut words = words.chain(tokens::split(END)).peekable();
        let (mut group, mut hashes) = (Vec::with_capacity(GROUP), Vec::new());
        Cache::with(&self.identity, |cache| {
            while words.peek().is_some() {
                group.extend(words.by_ref().take(GROUP));
                self.prefetch(&group, cache);
                for token in group.drain(..) {
                    let hash = self.add(&token, cache, &mut sum);
                    hashes.extend(phrases.and(hash));
                }
            }
        });
        if let Some(buckets) = phrases {
            buckets.word_ngrams(&hashes, &mut |rows| sum.extend(rows));
        }
        sum.mean()
    }

    fn prefetch(&self, group: &[Token<'_>], cache: &Cache) {
        group.iter().filter_map(|token| token.packed).for_each(|word| cache.prefetch_slot(word));
        for token in group {
            if !token.packed.is_some_and(|word| cache.prefetch_rows(word)) {
                self.dictionary.prefetch(token.spelling);
            }
        }
    }

    /// Adds a word's rows to the sum, and returns its hash unless it is a label.
    #[inline(always)]
    fn add(&self, token: &Token<'_>, cache: &mut Cache, sum: &mut Sum<'_>) -> Option<u32> {
        let look_up =
            |visit: Visit<'_>| self.dictionary.rows_of(&self.bytes, token.spelling, visit);
        let Some(word) = token.packed else { return look_up(&mut |rows| sum.extend(rows)) };
        let (rows, hash) = cache.get(word, look_up);
        sum.extend(rows);
        hash
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matrix_that_stays_packed_gives_the_same_mean() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/reference/lm");
        let text = "the tide turns, la marée tourne ".repeat(300);
        for name in ["ns.ftz", "pruned.ftz"] {
            let mut model = Model::open(&folder.join(name)).unwrap();
            let unpacked = model.mean(text.as_bytes()).unwrap();
            model.input.leave_packed();
            assert_eq!(model.mean(text.as_bytes()).unwrap(), unpacked, "{name}");
        }
    }
}
