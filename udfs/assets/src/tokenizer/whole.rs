//! All the tokens of a text, for operators that count them or cut at them.

use dj_sql_core::OperatorError;

use super::count::Counter;
use super::{Vocabulary, unless_it_gives_up};

/// What `clean_up_tokenization_spaces` joins to the word before, in order.
const JOINED: [(&str, &str); 10] = [
    (" .", "."),
    (" ?", "?"),
    (" !", "!"),
    (" ,", ","),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" 's", "'s"),
    (" 've", "'ve"),
    (" 're", "'re"),
];

impl Vocabulary {
    /// The number of tokens that transformers' `tokenize` gives.
    pub fn count(&self, text: &str) -> Result<usize, OperatorError> {
        let counter = self.counter.get_or_init(|| Counter::new(&self.inner)).as_ref();
        unless_it_gives_up(|| match counter.and_then(|it| it.count(self.inner.get_model(), text)) {
            Some(count) => Ok(count),
            None => Ok(self.inner.encode_fast(text, false)?.len()),
        })
    }

    /// The ids that transformers' `encode` gives, with those of [`frame`](Self::frame).
    pub fn encode(&self, text: &str) -> Result<Vec<u32>, OperatorError> {
        let encoding = unless_it_gives_up(|| self.inner.encode_fast(text, false))?;
        Ok([&self.frame[0], encoding.get_ids(), &self.frame[1]].concat())
    }

    /// The ids that go before and after every text.
    pub fn frame(&self) -> &[Vec<u32>; 2] {
        &self.frame
    }

    /// The text that transformers' `decode` gives, special tokens included.
    pub fn decode(&self, ids: &[u32]) -> Result<String, OperatorError> {
        let text = unless_it_gives_up(|| self.inner.decode(ids, false))?;
        let joined = JOINED.iter().filter(|_| self.cleans_up);
        Ok(joined.fold(text, |text, (apart, together)| text.replace(apart, together)))
    }
}
