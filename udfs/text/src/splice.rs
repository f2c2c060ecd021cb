//! Edits a text from left to right, and copies it only once something changes.

use std::borrow::Cow;
use std::ops::Range;

use dj_sql_core::OperatorError;

/// A text with the edits made so far.
pub struct Splice<'a> {
    text: &'a str,
    edited: Option<String>,
    /// How much of `text` is accounted for in `edited`.
    done: usize,
}

impl<'a> Splice<'a> {
    /// Starts with no edits.
    pub fn new(text: &'a str) -> Self {
        Self { text, edited: None, done: 0 }
    }

    /// Drops `range`, which lies after all earlier edits. Append its replacement to the result.
    #[inline]
    pub fn cut(&mut self, range: Range<usize>) -> &mut String {
        // Some room to grow, so that a few longer replacements do not double the allocation.
        let capacity = self.text.len() + self.text.len() / 16;
        let edited = self.edited.get_or_insert_with(|| String::with_capacity(capacity));
        edited.push_str(&self.text[self.done..range.start]);
        self.done = range.end;
        edited
    }

    /// Drops the `character` at byte `at`, as [`cut`](Self::cut) does.
    #[inline]
    pub fn cut_char(&mut self, at: usize, character: char) -> &mut String {
        self.cut(at..at + character.len_utf8())
    }

    /// The edited text, borrowed if there was no edit.
    pub fn finish(self) -> Cow<'a, str> {
        match self.edited {
            Some(edited) => Cow::Owned(edited + &self.text[self.done..]),
            None => Cow::Borrowed(self.text),
        }
    }
}

/// Edits `text` once more. `edit` must borrow all of its input, or nothing.
pub fn then<'a>(
    text: Cow<'a, str>,
    edit: impl FnOnce(&str) -> Result<Cow<'_, str>, OperatorError>,
) -> Result<Cow<'a, str>, OperatorError> {
    Ok(match edit(&text)? {
        Cow::Owned(edited) => Cow::Owned(edited),
        Cow::Borrowed(_) => text,
    })
}
