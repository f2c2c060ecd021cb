//! Cuts a text into chunks of at most so many tokens. A chunk is what its tokens decode to.

use std::borrow::Cow;

use dj_sql_assets::Vocabulary;
use dj_sql_core::OperatorError;

use super::limit::{Chunks, Limit, last_match, offset};
use crate::pattern::Pattern;

/// So many tokens past a chunk's end, the rest of the text no longer changes the chunk.
const MARGIN: usize = 32;
/// A little more than English takes.
const BYTES_PER_TOKEN: usize = 6;

impl Limit {
    /// As [`evenly`](Self::evenly).
    pub fn evenly_in(
        self,
        tokenizer: &Vocabulary,
        text: &str,
        chunks: &mut Chunks,
    ) -> Result<(), OperatorError> {
        let ids = tokenizer.encode(text)?;
        if ids.len() <= self.most {
            return chunks.push(text);
        }
        (0..ids.len()).step_by(self.stride).try_for_each(|start| {
            chunks.push(&tokenizer.decode(&ids[start..ids.len().min(start + self.most)])?)
        })
    }

    /// As [`at_matches`](Self::at_matches).
    ///
    /// Data-Juicer encodes all that is left for each chunk, and decodes it again after each cut by
    /// length. Here that is done once, and otherwise only to the part around the chunk.
    pub fn at_matches_in(
        self,
        tokenizer: &Vocabulary,
        text: &str,
        pattern: &Pattern,
        chunks: &mut Chunks,
    ) -> Result<(), OperatorError> {
        let [before, after] = tokenizer.frame();
        let mut rest = Rest { head: String::new(), tail: text.into(), taken: 0 };
        let mut is_decoded = false;
        // What is decoded can have more tokens than it came from, so a step need not advance.
        for _ in 0..=2 * text.len() + MARGIN {
            let mut ids = rest.encode(tokenizer, self.most.saturating_add(MARGIN))?;
            if ids.len() <= self.most {
                return chunks.push(&rest.head);
            }
            let fitting = tokenizer.decode(&ids[..self.most])?;
            if let Some(found) = last_match(pattern, &fitting)? {
                chunks.push_unless_blank(&fitting[..found.start])?;
                rest.head.drain(..offset(&rest.head, fitting[..found.end].chars().count()));
                continue;
            }
            if self.stride <= before.len() + after.len() {
                break;
            }
            chunks.push_unless_blank(&fitting)?;
            if !std::mem::replace(&mut is_decoded, true) {
                ids = rest.encode(tokenizer, usize::MAX)?;
                let tail = tokenizer.decode(&ids[self.stride..])?.into();
                rest = Rest { head: String::new(), tail, taken: 0 };
                continue;
            }
            // The closing tokens belong at the end of all that is left.
            let framed = tokenizer.decode(&ids[self.stride..])?;
            let own = ids.get(self.stride..ids.len() - after.len()).unwrap_or_default();
            rest.head = tokenizer.decode(own)?;
            rest.tail.to_mut().push_str(framed.strip_prefix(&rest.head).unwrap_or_default());
        }
        Err(OperatorError::new(
            "the chunks do not advance through the text. Raise `max_len`, or lower `overlap_len`.",
        ))
    }
}

/// What is left of a text: `head`, and then `tail` without the bytes that are `taken`.
struct Rest<'a> {
    head: String,
    tail: Cow<'a, str>,
    taken: usize,
}

impl Rest<'_> {
    /// The tokens of the head, once it has more than `enough` or is all that is left.
    fn encode(&mut self, tokenizer: &Vocabulary, enough: usize) -> Result<Vec<u32>, OperatorError> {
        let mut size = enough.saturating_mul(BYTES_PER_TOKEN);
        loop {
            let tail = &self.tail[self.taken..];
            let length = word_end(tail, size.saturating_sub(self.head.len()));
            self.head.push_str(&tail[..length]);
            self.taken += length;
            let ids = tokenizer.encode(&self.head)?;
            if ids.len() > enough || length == tail.len() {
                return Ok(ids);
            }
            size = size.max(self.head.len()).saturating_mul(2);
        }
    }
}

/// The end of a word soon after byte `from`, or else that of a character. Decoding tends to drop
/// or add spaces anywhere else.
fn word_end(text: &str, from: usize) -> usize {
    if from == 0 {
        return 0;
    }
    let from = text.ceil_char_boundary(from);
    let mut near = text.as_bytes()[from..].windows(2).take(256);
    let found = near.position(|pair| !pair[0].is_ascii_whitespace() && pair[1] == b' ');
    found.map_or(from, |at| from + at + 1)
}
