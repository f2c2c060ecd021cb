//! From a text to its first tokens.

use dj_sql_core::OperatorError;
use tokenizers::{Encoding, PostProcessor, TruncationDirection};

use crate::repository::Repository;

const FILE: &str = "tokenizer.json";

/// A little more than English takes, so that the first prefix is usually enough.
const BYTES_PER_TOKEN: usize = 6;

/// Works on the calling thread: the `tokenizers` crate starts its own only to batch or to pad.
pub(crate) struct Tokenizer {
    inner: tokenizers::Tokenizer,
    /// How many of a text's tokens fit beside the special ones.
    room: usize,
    /// How far before a cut the cut can change where words end, by breaking up an added token.
    margin: usize,
}

impl Tokenizer {
    pub fn load(repository: &Repository<'_>, max_tokens: usize) -> Result<Self, OperatorError> {
        tokenizers::Tokenizer::from_file(repository.file(FILE)?)
            .and_then(|inner| Self::new(inner, max_tokens))
            .map_err(|error| repository.error(format!("{FILE}: {error}")))
    }

    fn new(mut inner: tokenizers::Tokenizer, max_tokens: usize) -> tokenizers::Result<Self> {
        // The file holds whatever was set when it was saved, which transformers ignores too.
        inner.with_padding(None).with_truncation(None)?;
        let special = inner.get_post_processor().map_or(0, |it| it.added_tokens(false));
        let room = max_tokens.checked_sub(special).filter(|room| *room > 0);
        let room = room.ok_or(format!("{max_tokens} tokens leave no room for a text"))?;
        let longest = inner.get_added_vocabulary().get_vocab().keys().map(String::len).max();
        // Normalising can make a character of four bytes into one of one.
        Ok(Self { inner, room, margin: 4 * longest.unwrap_or(1) })
    }

    /// The ids that tokenising all of `text` and truncating would give, from a prefix if it can.
    pub fn encode(&self, text: &str) -> tokenizers::Result<Vec<u32>> {
        let mut cut = self.room.saturating_mul(BYTES_PER_TOKEN).saturating_add(self.margin);
        let mut encoding = loop {
            let prefix = &text[..text.floor_char_boundary(cut)];
            let encoding = self.inner.encode(prefix, false)?;
            if prefix.len() == text.len() || self.is_settled(&encoding, prefix.len()) {
                break encoding;
            }
            cut = cut.saturating_mul(3);
        };
        encoding.truncate(self.room, 0, TruncationDirection::Right);
        encoding.take_overflowing();
        Ok(self.inner.post_process(encoding, None, true)?.get_ids().to_vec())
    }

    /// Whether no text after `cut` could change the tokens that are kept. Words are tokenised one
    /// by one, so that is so once a later word starts well before the cut.
    fn is_settled(&self, encoding: &Encoding, cut: usize) -> bool {
        let words = encoding.get_word_ids();
        let mut dropped = words.iter().zip(encoding.get_offsets()).skip(self.room);
        dropped
            .any(|(word, (start, _))| *word != words[self.room - 1] && start + self.margin <= cut)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;
    use tokenizers::TruncationParams;

    use super::*;

    fn word_piece() -> tokenizers::Tokenizer {
        let words =
            ["[UNK]", "[CLS]", "[SEP]", "a", "b", "ab", "##a", "##b", "##ab", "[", "中", "e"];
        let vocabulary: serde_json::Map<_, _> =
            words.iter().zip(0..).map(|(word, id)| (word.to_string(), json!(id))).collect();
        let file = json!({
            "added_tokens": [{
                "id": 2, "content": "[SEP]", "special": true, "normalized": false,
                "single_word": false, "lstrip": false, "rstrip": false
            }],
            "normalizer": {
                "type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
                "lowercase": true
            },
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 2], "cls": ["[CLS]", 1]},
            "model": {
                "type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 50, "vocab": vocabulary
            }
        });
        file.to_string().parse().unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_prefix_gives_what_the_whole_text_gives(
            text in r"(a|B|(ab){5,30}| | {20,40}|\x00{20}|\[SEP\]|中|é|😀){0,40}",
            max_length in 3..12_usize,
        ) {
            let mut whole = word_piece();
            let truncation = TruncationParams { max_length, ..Default::default() };
            whole.with_truncation(Some(truncation)).unwrap();
            let found = Tokenizer::new(word_piece(), max_length).unwrap().encode(&text).unwrap();
            prop_assert_eq!(found, whole.encode(text, true).unwrap().get_ids().to_vec());
        }
    }

    #[test]
    fn a_prefix_is_enough_with_or_without_spaces() {
        let tokenizer = Tokenizer::new(word_piece(), 8).unwrap();
        for prefix in ["ab ".repeat(20), "中".repeat(20)] {
            let encoding = tokenizer.inner.encode(prefix.as_str(), false).unwrap();
            assert!(tokenizer.is_settled(&encoding, prefix.len()));
        }
    }
}
