//! fastText's supervised classifiers, dense (`.bin`) or quantised (`.ftz`).
//!
//! A text's words, their character n-grams and their word n-grams each stand for a row of the input
//! matrix. The labels are scored from the mean of those rows. The rows are added in the library's
//! order, one by one, because any other sum would round differently.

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

use self::cache::Cache;
use self::dictionary::{Dictionary, END};
use self::header::Header;
use self::input::{Input, Sum};
use self::matrix::Matrix;
use self::output::Output;
use crate::bytes::{self, Cursor};
use crate::{Result, require};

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
    /// Opens a dense or a quantised model, whatever its name. A large one is mapped, not copied.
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
        let mut hashes = Vec::new();
        let keeps_hashes = self.dictionary.has_word_ngrams();
        let look_up = |word: &[u8], visit: &mut dyn FnMut(&[u32])| {
            self.dictionary.rows_of_word(&self.bytes, word, visit)
        };
        Cache::with(&self.identity, |cache| {
            let words = tokens::split(text).take_while(|token| token.spelling != END);
            for token in words.chain(tokens::split(END)) {
                let hash = match token.packed {
                    Some(packed) => {
                        let (rows, hash) =
                            cache.get(packed, |visit| look_up(token.spelling, visit));
                        sum.extend(rows);
                        hash
                    }
                    None => look_up(token.spelling, &mut |rows| sum.extend(rows)),
                };
                hashes.extend(hash.filter(|_| keeps_hashes));
            }
        });
        self.dictionary.rows_of_word_ngrams(&hashes, |row| sum.extend(&[row]));
        sum.mean()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matrix_that_stays_in_its_file_gives_the_same_mean() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/reference/lm");
        let text = "the tide turns, la marée tourne ".repeat(300);
        for name in ["softmax.bin", "ns.ftz", "pruned.ftz"] {
            let mut model = Model::open(&folder.join(name)).unwrap();
            let unpacked = model.mean(text.as_bytes()).unwrap();
            model.input.leave_in_file();
            assert_eq!(model.mean(text.as_bytes()).unwrap(), unpacked, "{name}");
        }
    }
}
