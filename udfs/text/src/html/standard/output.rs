//! Collects text, some of which belongs before text that came earlier.

use std::ops::Range;

/// Where an element's text goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// After all text so far.
    End,
    /// At a [mark](Output::mark).
    Mark(u32),
    /// The content of a template is not in the document.
    Nowhere,
}

/// The text so far.
#[derive(Default)]
pub struct Output {
    text: String,
    /// Offsets in `text`.
    marks: Vec<usize>,
    moved_text: String,
    /// Marks, and the parts of `moved_text` that go there.
    moved: Vec<(u32, Range<usize>)>,
}

impl Output {
    /// Starts with room for this many bytes.
    pub fn with_capacity(capacity: usize) -> Self {
        Self { text: String::with_capacity(capacity), ..Self::default() }
    }

    /// Remembers the present end of the text.
    pub fn mark(&mut self) -> u32 {
        self.marks.push(self.text.len());
        self.marks.len() as u32 - 1
    }

    /// Forgets everything from `mark` on.
    pub fn truncate(&mut self, mark: u32) {
        self.text.truncate(self.marks[mark as usize]);
        self.moved.retain(|(at, _)| *at < mark);
    }

    /// Adds text.
    #[inline]
    pub fn push(&mut self, place: Place, text: &str) {
        match place {
            Place::End => self.text.push_str(text),
            Place::Mark(mark) => {
                let start = self.moved_text.len();
                self.moved_text.push_str(text);
                self.moved.push((mark, start..self.moved_text.len()));
            }
            Place::Nowhere => {}
        }
    }

    /// All text, in order.
    pub fn finish(mut self) -> String {
        if self.moved.is_empty() {
            return self.text;
        }
        self.moved.sort_by_key(|(mark, _)| *mark);
        let mut whole = String::with_capacity(self.text.len() + self.moved_text.len());
        let mut done = 0;
        for (mark, range) in self.moved {
            let offset = self.marks[mark as usize];
            whole.extend([&self.text[done..offset], &self.moved_text[range]]);
            done = offset;
        }
        whole + &self.text[done..]
    }
}
