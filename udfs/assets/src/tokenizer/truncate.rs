//! The first or the last tokens of a text, without reading more of it than decides them.

use dj_sql_core::OperatorError;
use tokenizers::{Encoding, ModelWrapper};

use super::{SPACE_MARK, Vocabulary, marks_spaces, unless_it_panics};

/// A little more than English takes, so that the first part is usually enough.
const BYTES_PER_TOKEN: usize = 6;

/// Works on the calling thread: the `tokenizers` crate starts its own only to batch or to pad.
pub struct Tokenizer {
    vocabulary: Vocabulary,
    /// How many of a text's tokens fit beside the special ones.
    room: usize,
    /// How far from a cut the cut can change where words end, by breaking up an added token.
    margin: usize,
    /// Llama's takes a text as one word, but none of its tokens runs on into a space.
    never_merges_words: bool,
}

impl Tokenizer {
    pub(super) fn new(vocabulary: Vocabulary, max_tokens: usize) -> Result<Self, OperatorError> {
        let Vocabulary { inner, frame: [before, after], .. } = &vocabulary;
        let room = max_tokens.saturating_sub(before.len() + after.len());
        if room == 0 {
            return Err(OperatorError::new(format!(
                "a limit of {max_tokens} tokens leaves no room for a text; raise `max_length`"
            )));
        }
        let longest = inner.get_added_vocabulary().get_vocab().keys().map(String::len).max();
        // Normalising can make a character of four bytes into one of one.
        let margin = 4 * longest.unwrap_or(1);
        let is_one_word =
            |token: &String| !token.trim_start_matches(SPACE_MARK).contains(SPACE_MARK);
        let never_merges_words = matches!(inner.get_model(), ModelWrapper::BPE(_))
            && marks_spaces(inner)
            && inner.get_vocab(false).keys().all(is_one_word);
        Ok(Self { vocabulary, room, margin, never_merges_words })
    }

    /// The ids that tokenising all of `text` and truncating would give.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>, OperatorError> {
        let problem = "the tokenizer gave up, as some do on megabytes of spaces";
        let (encoding, _) = unless_it_panics(problem, || self.encode_enough(text))
            .map_err(|error| OperatorError::new(format!("cannot tokenise the text: {error}")))?;
        let (ids, [before, after]) = (encoding.get_ids(), &self.vocabulary.frame);
        let kept = ids.len().min(self.room);
        let start = if self.vocabulary.keeps_the_end { ids.len() - kept } else { 0 };
        Ok([before, &ids[start..][..kept], after].concat())
    }

    /// The tokens of a part of `text` that decides those that are kept, and the part's size.
    fn encode_enough(&self, text: &str) -> tokenizers::Result<(Encoding, usize)> {
        let Vocabulary { inner, keeps_the_end, .. } = &self.vocabulary;
        let mut size = self.room.saturating_mul(BYTES_PER_TOKEN).saturating_add(self.margin);
        while size < text.len() {
            let part = match keeps_the_end {
                true => &text[text.floor_char_boundary(text.len() - size)..],
                false => &text[..text.floor_char_boundary(size)],
            };
            let encoding = inner.encode(part, false)?;
            let decides = if *keeps_the_end { Self::decides_end } else { Self::decides_start };
            if decides(self, part, &encoding) {
                return Ok((encoding, part.len()));
            }
            size = size.saturating_mul(3);
        }
        Ok((inner.encode_fast(text, false)?, text.len()))
    }

    /// Words are tokenised one by one, so the first tokens stand once a later word starts well
    /// before the cut. Spaces do not count: how a run of them is split depends on how it ends.
    fn decides_start(&self, part: &str, encoding: &Encoding) -> bool {
        let mut dropped =
            (self.room..encoding.len()).skip_while(|it| !self.starts_word(encoding, *it));
        dropped.any(|index| {
            let (start, end) = encoding.get_offsets()[index];
            let is_visible = part.get(start..end).is_some_and(|it| !it.trim().is_empty());
            is_visible && start + self.margin <= part.len()
        })
    }

    /// Words are found from the left, so a cut can shift them, as it does groups of three digits.
    /// They are in step again at a space, or where letters and digits end.
    fn decides_end(&self, part: &str, encoding: &Encoding) -> bool {
        let ends_run = |at: usize| {
            let (before, after) = part.split_at_checked(at)?;
            let (last, next) = (before.chars().next_back()?, after.chars().next()?);
            let at_space = !last.is_whitespace() && next == ' ';
            Some(at_space || (last.is_alphanumeric() && !next.is_alphanumeric()))
        };
        (1..=encoding.len().saturating_sub(self.room)).any(|index| {
            let (_, at) = encoding.get_offsets()[index - 1];
            at >= self.margin && self.starts_word(encoding, index) && ends_run(at) == Some(true)
        })
    }

    fn starts_word(&self, encoding: &Encoding, index: usize) -> bool {
        let (words, tokens) = (encoding.get_word_ids(), encoding.get_tokens());
        let at_mark =
            tokens[index].starts_with(SPACE_MARK) && !tokens[index - 1].ends_with(SPACE_MARK);
        words[index] != words[index - 1] || (self.never_merges_words && at_mark)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;
    use proptest::test_runner::{RngSeed, TestRunner};

    use super::*;
    use crate::repository::Repository;

    /// One of each kind, keeping either end.
    fn tokenizers() -> impl Iterator<Item = (String, Tokenizer)> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/reference/tokenizers");
        let kinds = ["bert", "roberta", "clip", "qwen2", "llama", "llama3", "xlm-roberta"];
        kinds.into_iter().flat_map(|kind| [(kind, false), (kind, true)]).map(move |(kind, end)| {
            let repository = Repository::open(folder.join(kind).to_str().unwrap(), None).unwrap();
            let vocabulary =
                Vocabulary { keeps_the_end: end, ..Vocabulary::load(&repository).unwrap() };
            (format!("{kind}, keeping the end: {end}"), vocabulary.truncating(8).unwrap())
        })
    }

    #[test]
    fn a_part_gives_what_the_whole_text_gives() {
        let text = concat!(
            r"(the|B|(the){5,30}| | the | {20,60}|\n|\.|'s|'|1{1,70}|\x00{20}|\[SEP\]|</s>|<mask>",
            r"|<\|endoftext\|>|中|é|\u{301}|😀){0,50}"
        );
        for (name, tokenizer) in tokenizers() {
            let config =
                ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..Default::default() };
            let result = TestRunner::new(config).run(&text, |text| {
                let Vocabulary { inner, frame: [before, after], .. } = &tokenizer.vocabulary;
                let mut ids = inner.encode(text.as_str(), false).unwrap().get_ids().to_vec();
                match tokenizer.vocabulary.keeps_the_end {
                    true => drop(ids.drain(..ids.len().saturating_sub(tokenizer.room))),
                    false => ids.truncate(tokenizer.room),
                }
                prop_assert_eq!(
                    tokenizer.encode(&text).unwrap(),
                    [&before[..], &ids, after].concat()
                );
                Ok(())
            });
            assert!(result.is_ok(), "{name}: {result:?}");
        }
    }

    #[test]
    fn little_of_a_huge_text_is_read() {
        let (spaced, unspaced) =
            ("the tide turns ".repeat(100_000), "山高，水长。".repeat(100_000));
        for (name, tokenizer) in tokenizers() {
            let needs_spaces = marks_spaces(&tokenizer.vocabulary.inner);
            for text in [Some(&spaced), (!needs_spaces).then_some(&unspaced)].into_iter().flatten()
            {
                let (_, read) = tokenizer.encode_enough(text).unwrap();
                assert!(read < 2000, "{name}: {read} bytes");
            }
        }
    }
}
