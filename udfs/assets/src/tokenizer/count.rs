//! Counts the tokens of GPT-2 and its kin, Pythia among them, without making the tokens.
//!
//! The `tokenizers` crate keeps an alignment for every byte and a string for every token. Here it
//! only merges the words that a thread has not seen lately.

use std::borrow::Cow;
use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering};

use aho_corasick::{AhoCorasick, MatchKind};
use foldhash::fast::FixedState;
use tokenizers::{Model, ModelWrapper, NormalizerWrapper, PreTokenizerWrapper, Tokenizer};
use unicode_normalization_alignments::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use super::words::word_length;

/// They take 2 MiB.
const SLOTS: usize = 1 << 16;

pub(super) struct Counter {
    /// Tells its words from those of other tokenizers in a thread's cache. Never zero.
    id: u32,
    composes: bool,
    /// The tokens that are kept whole: those found before normalising, and those found after.
    added: [Added; 2],
}

struct Added {
    finder: Option<AhoCorasick>,
    /// For each token, whether it is one that takes no notice of its neighbours.
    is_plain: Vec<bool>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// A word of up to 15 bytes, and its length in the top byte.
    key: u128,
    counter: u32,
    tokens: u32,
}

impl Counter {
    /// `None` for a tokenizer of another kind.
    pub fn new(tokenizer: &Tokenizer) -> Option<Self> {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);

        let composes = match tokenizer.get_normalizer() {
            None => false,
            Some(NormalizerWrapper::NFC(_)) => true,
            Some(_) => return None,
        };
        match (tokenizer.get_pre_tokenizer()?, tokenizer.get_model()) {
            (PreTokenizerWrapper::ByteLevel(bytes), ModelWrapper::BPE(merges))
                if bytes.use_regex && !bytes.add_prefix_space && merges.dropout.is_none() => {}
            _ => return None,
        }
        let tokens = tokenizer.get_added_tokens_decoder();
        let added = |is_normalized: bool| {
            let tokens = tokens.values().filter(|token| token.normalized == is_normalized);
            let texts = tokens.clone().map(|it| compose(&it.content, composes && is_normalized));
            let texts = Vec::from_iter(texts.map(Cow::into_owned));
            let is_plain = Vec::from_iter(tokens.map(|it| {
                let is_split = it.special && tokenizer.get_encode_special_tokens();
                !(it.single_word || it.lstrip || it.rstrip || is_split || it.content.is_empty())
            }));
            let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(texts);
            Some(Added { finder: Some(finder.ok()?).filter(|_| !is_plain.is_empty()), is_plain })
        };
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Some(Self { id, composes, added: [added(false)?, added(true)?] })
    }

    /// `None` if only the whole tokenizer can tell.
    pub fn count(&self, model: &ModelWrapper, text: &str) -> Option<usize> {
        thread_local!(static CACHE: RefCell<Vec<Slot>> = RefCell::new(vec![Slot::default(); SLOTS]));

        let [before, after] = &self.added;
        CACHE.with_borrow_mut(|cache| {
            before.count(text, |part| {
                after.count(&compose(part, self.composes), |it| self.count_words(model, it, cache))
            })
        })
    }

    fn count_words(
        &self,
        model: &ModelWrapper,
        mut rest: &str,
        cache: &mut [Slot],
    ) -> Option<usize> {
        let mut tokens = 0;
        while !rest.is_empty() {
            let length = word_length(rest);
            let merged = || {
                let spelt = String::from_iter(rest.as_bytes()[..length].iter().copied().map(spell));
                model.tokenize(&spelt).ok().map(|tokens| tokens.len())
            };
            tokens += match rest.as_bytes().first_chunk().filter(|_| length < 16) {
                Some(bytes) => {
                    let word = u128::from_le_bytes(*bytes) & ((1 << (8 * length)) - 1);
                    let key = word | (length as u128) << 120;
                    let slot = &mut cache[self.slot_of(key)];
                    if (slot.key, slot.counter) != (key, self.id) {
                        *slot = Slot { key, counter: self.id, tokens: merged()? as u32 };
                    }
                    slot.tokens as usize
                }
                None => merged()?,
            };
            rest = &rest[length..];
        }
        Some(tokens)
    }

    fn slot_of(&self, key: u128) -> usize {
        FixedState::with_seed(self.id.into()).hash_one(key) as usize % SLOTS
    }
}

impl Added {
    /// One for each of these tokens in `text`, plus what `between` gives for the other parts.
    fn count(&self, text: &str, mut between: impl FnMut(&str) -> Option<usize>) -> Option<usize> {
        let (mut tokens, mut done) = (0, 0);
        for found in self.finder.iter().flat_map(|finder| finder.find_iter(text)) {
            self.is_plain[found.pattern()].then_some(())?;
            tokens += between(&text[done..found.start()])? + 1;
            done = found.end();
        }
        Some(tokens + between(&text[done..])?)
    }
}

/// NFC, with the same version of Unicode as the `tokenizers` crate.
fn compose(text: &str, composes: bool) -> Cow<'_, str> {
    match !composes || text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        true => text.into(),
        false => text.nfc().map(|(character, _)| character).collect(),
    }
}

/// The printable character that stands for a byte in the vocabulary.
fn spell(byte: u8) -> char {
    let moved = match byte {
        0..=0x20 => byte,
        0x7f..=0xa0 => byte - 0x7f + 0x21,
        0xad => 0x43,
        _ => return byte.into(),
    };
    char::from_u32(0x100 + u32::from(moved)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{RngSeed, TestRunner};
    use tokenizers::AddedToken;
    use tokenizers::normalizers::NFC;
    use tokenizers::pre_tokenizers::byte_level::ByteLevel;

    use super::*;

    /// With `is_like_pythia`, it composes, and has tokens for runs of spaces.
    fn tokenizer(is_like_pythia: bool) -> Tokenizer {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/reference/tokenizers");
        let mut tokenizer =
            Tokenizer::from_file(format!("{folder}/roberta/tokenizer.json")).unwrap();
        if is_like_pythia {
            tokenizer.with_normalizer(Some(NFC)).unwrap();
            let tokens = ["  ", "   ", "e\u{301}e"].map(|text| AddedToken::from(text, false));
            tokenizer.add_tokens(tokens).unwrap();
        }
        tokenizer
    }

    #[test]
    fn counts_as_many_tokens_as_the_tokenizer_makes() {
        let text = concat!(
            r"(the|The|e|(the){5,8}| | | {2,7}|\n|\t|\.|'s|'ll|'|11|²|\x00|\x1c|\u{85}|\u{a0}|\u{ad}",
            r"|</s>|中|é|\u{301}|😀|\PC){0,40}"
        );
        for tokenizer in [false, true].map(tokenizer) {
            let counter = Counter::new(&tokenizer).unwrap();
            let config =
                ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..Default::default() };
            let result = TestRunner::new(config).run(&text, |text| {
                let plain = tokenizer.encode_fast(text.as_str(), false).unwrap().len();
                prop_assert_eq!(counter.count(tokenizer.get_model(), &text), Some(plain));
                Ok(())
            });
            result.unwrap();
            assert_eq!(counter.count(tokenizer.get_model(), "a <mask>"), None);
        }
    }

    #[test]
    fn each_byte_has_its_own_character_of_the_alphabet() {
        let alphabet = ByteLevel::alphabet();
        let spelt = std::collections::HashSet::<_>::from_iter((0..=255).map(spell));
        assert!(spelt.len() == 256 && spelt.iter().all(|it| alphabet.contains(it)));
    }
}
