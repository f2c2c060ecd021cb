use std::hash::BuildHasher;
use std::num::NonZeroUsize;
use std::ops::{Range, RangeInclusive};

use dj_sql_core::{Asset, Document, Filter, OperatorError};
use foldhash::fast::RandomState;
use schemars::JsonSchema;
use serde::Deserialize;

use super::ratio;
use crate::ngrams::Repeats;
use crate::splitting::Splitting;
use crate::words::{self, LowerWords};

/// Keeps texts in which the word n-grams that occur more than once have a share in range. Case, and
/// special characters around a word, are ignored.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct WordRepetition {
    #[serde(flatten)]
    splitting: Splitting,
    /// The number of words in an n-gram.
    rep_len: NonZeroUsize,
    /// The smallest share that is kept.
    min_ratio: f64,
    /// The largest share that is kept.
    max_ratio: f64,
}

impl Default for WordRepetition {
    fn default() -> Self {
        Self {
            splitting: Splitting::default(),
            rep_len: const { NonZeroUsize::new(10).unwrap() },
            min_ratio: 0.0,
            max_ratio: 0.5,
        }
    }
}

impl Filter for WordRepetition {
    const NAME: &str = "word_repetition_filter";
    const STAT: &str = "word_rep_ratio";
    const BOUNDS: &[&str] = &["min_ratio", "max_ratio"];
    type Stat = f64;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.splitting.prepare()
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        self.splitting.assets()
    }

    fn measure(&self, document: &Document<'_>) -> Result<f64, OperatorError> {
        let words = self.splitting.lower_words(document)?;
        let hashes = hashes(&words);
        let n = self.rep_len.get();
        let word = |index| words.between(index, index);
        let repeats = Repeats::count(&hashes, self.rep_len, |a, b| {
            // A repeat mostly has the same spacing and punctuation too, which one comparison shows.
            hashes[a] == hashes[b]
                && ((words.is_spaced && words.between(a, a + n - 1) == words.between(b, b + n - 1))
                    || (0..n).all(|index| word(a + index) == word(b + index)))
        })?;
        Ok(ratio(repeats.repeated(usize::MAX), repeats.total))
    }

    fn range(&self) -> RangeInclusive<f64> {
        self.min_ratio..=self.max_ratio
    }
}

/// A hash of each word.
fn hashes(words: &LowerWords) -> Vec<u32> {
    let (state, text) = (RandomState::default(), words.text.as_bytes());
    let hash = |span: Range<usize>| match words::packed(text, &span) {
        Some(short) => state.hash_one(short),
        None => state.hash_one(&text[span]),
    };
    words.spans().map(|span| hash(span) as u32).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ngrams::plain_counts;
    use crate::testing::{for_texts, measure, pieces_language};

    #[test]
    fn ignores_case_and_punctuation() {
        assert_eq!(measure::<WordRepetition>(json!({"rep_len": 2}), "To be, or not: to BE!"), 0.4);
        assert_eq!(measure::<WordRepetition>(json!({}), "too short"), 0.0);
    }

    #[test]
    fn agrees_with_a_plain_count() {
        const PIECES: &[&str] =
            &["a ", "A, ", "b\n", "é ", "sixteen_letters_", "sixteen_lettersx ", "\0", " "];
        for_texts(PIECES, 60, |text| {
            for n in [1, 3] {
                let counts = plain_counts(&words::plain_words(&text.to_lowercase()), n);
                let repeated: u32 = counts.iter().filter(|&&count| count > 1).sum();
                let plain = ratio(repeated as usize, counts.iter().sum::<u32>() as usize);
                let filter =
                    WordRepetition { rep_len: n.try_into().unwrap(), ..Default::default() };
                assert_eq!(filter.measure(&Document::new(text)), Ok(plain));
            }
        });
    }

    #[test]
    fn pieces_can_be_the_words() {
        let arguments =
            json!({"tokenization": true, "lang": pieces_language("char"), "rep_len": 2});
        assert_eq!(measure::<WordRepetition>(arguments, "Te.ate"), 0.4);
    }
}
