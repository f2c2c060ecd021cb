//! Cuts a text into chunks of at most so many characters.

use std::ops::Range;

use dj_sql_core::OperatorError;
use serde_json::Value;

use crate::pattern::Pattern;
use crate::python;

/// An overlap that is nearly the whole length multiplies a text.
const MAX_BYTES: usize = 1 << 30;

/// The chunks of one text.
#[derive(Default)]
pub struct Chunks {
    texts: Vec<Value>,
    bytes: usize,
}

impl Chunks {
    pub fn push(&mut self, chunk: &str) -> Result<(), OperatorError> {
        self.bytes += chunk.len() + size_of::<Value>();
        if self.bytes > MAX_BYTES {
            return Err(OperatorError::new(
                "the text's chunks take over 1 GiB. Raise `max_len`, or lower `overlap_len`.",
            ));
        }
        self.texts.push(chunk.into());
        Ok(())
    }

    pub fn push_unless_blank(&mut self, chunk: &str) -> Result<(), OperatorError> {
        if python::strip(chunk).is_empty() { Ok(()) } else { self.push(chunk) }
    }
}

impl From<Chunks> for Value {
    fn from(chunks: Chunks) -> Self {
        Self::Array(chunks.texts)
    }
}

/// The length of a chunk.
#[derive(Clone, Copy)]
pub struct Limit {
    pub most: usize,
    /// From the start of a chunk that is cut by length to the start of the next. Never zero.
    pub stride: usize,
}

impl Limit {
    pub fn new(most: usize, overlap: usize) -> Self {
        Self { most, stride: most.saturating_sub(overlap).max(1) }
    }

    /// A chunk starts at every stride, even within the one that reaches the end.
    pub fn evenly(self, mut rest: &str, chunks: &mut Chunks) -> Result<(), OperatorError> {
        if offset(rest, self.most) == rest.len() {
            return chunks.push(rest);
        }
        while !rest.is_empty() {
            chunks.push(&rest[..offset(rest, self.most)])?;
            rest = &rest[offset(rest, self.stride)..];
        }
        Ok(())
    }

    /// The last chunk stays even if it is blank.
    pub fn at_matches(
        self,
        mut rest: &str,
        pattern: &Pattern,
        chunks: &mut Chunks,
    ) -> Result<(), OperatorError> {
        loop {
            let fitting = &rest[..offset(rest, self.most)];
            if fitting.len() == rest.len() {
                return chunks.push(rest);
            }
            let (end, next) = match last_match(pattern, fitting)? {
                Some(found) => (found.start, found.end),
                None => (fitting.len(), offset(rest, self.stride)),
            };
            chunks.push_unless_blank(&fitting[..end])?;
            rest = &rest[next..];
        }
    }
}

/// An empty match at the very start does not count, since cutting there would not advance.
pub fn last_match(pattern: &Pattern, text: &str) -> Result<Option<Range<usize>>, OperatorError> {
    let last = pattern.find_iter(text).try_fold(None, |_, found| found.map(Some))?;
    Ok(last.filter(|found| found.end > 0))
}

/// The bytes of the first so many characters, or of all.
pub fn offset(text: &str, characters: usize) -> usize {
    let mut rest = text.chars();
    if let Some(last) = characters.checked_sub(1) {
        rest.nth(last);
    }
    text.len() - rest.as_str().len()
}
