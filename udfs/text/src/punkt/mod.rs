//! Splits sentences as the Punkt tokenizer of NLTK 3.10 does (Kiss and Strunk, 2006).

mod decision;
mod files;
mod parameters;
mod pickle;
#[cfg(test)]
mod tests;
mod words;

use std::ops::Range;

pub use files::{Language, Model};
pub use parameters::Parameters;

use crate::python;

/// A `.`, `?` or `!` that may end a sentence.
#[derive(Clone, Copy)]
struct Candidate {
    /// Where the word before it starts.
    word: usize,
    at: usize,
}

/// Visits the sentences of `text` in order.
pub fn sentences(text: &str, parameters: &Parameters, mut visit: impl FnMut(Range<usize>)) {
    // A sentence waits for the next, whose opening quotes and brackets may be its closing ones.
    let mut waiting: Option<Range<usize>> = None;
    let mut add = |mut sentence: Range<usize>| {
        if let Some(mut previous) = waiting.take() {
            if let Some((closers, gap)) = text.get(sentence.clone()).and_then(leading_closers) {
                previous.end = sentence.start + closers;
                sentence.start = previous.end + gap;
            }
            if !previous.is_empty() {
                visit(previous);
            }
        }
        waiting = Some(sentence);
    };
    let mut start = 0;
    for Candidate { word, at } in candidates(text) {
        let after = &text[at + 1..];
        let next = after.trim_start();
        let next_start = text.len() - next.len();
        let length = match next.len() == after.len() {
            true => next.ceil_char_boundary(1),
            false => next.find(char::is_whitespace).unwrap_or(next.len()),
        };
        if decision::has_break(&text[word..next_start + length], parameters) {
            add(start..at + 1);
            start = next_start;
        }
    }
    add(start..text.trim_end_matches(python::is_space).len());
    if let Some(last) = waiting.filter(|last| !last.is_empty()) {
        visit(last);
    }
}

/// Those that punctuation or another word follows. Of several in one word, only the last counts.
fn candidates(text: &str) -> impl Iterator<Item = Candidate> {
    let bytes = text.as_bytes();
    let last = text.trim_end().len();
    let is_followed = move |at: &usize| {
        at + 1 < last
            && text[at + 1..].starts_with(|c: char| c.is_whitespace() || words::is_stop(c))
    };
    let mut previous = Candidate { word: 0, at: 0 };
    let all = memchr::memchr3_iter(b'.', b'?', b'!', bytes).filter(is_followed).map(move |at| {
        let is_gap = |byte: &u8| matches!(byte, b' ' | b'\t'..=b'\r');
        // NLTK takes a gap at the very start for none.
        let gap = bytes[previous.at..at].iter().rposition(is_gap).filter(|gap| *gap > 0);
        previous = Candidate { word: gap.map_or(previous.word, |gap| previous.at + gap + 1), at };
        previous
    });
    let mut all = all.peekable();
    std::iter::from_fn(move || {
        loop {
            let candidate = all.next()?;
            if all.peek().is_none_or(|next| candidate.at <= next.word) {
                return Some(candidate);
            }
        }
    })
}

/// The length of the closing punctuation that `sentence` starts with, and of the space after it.
fn leading_closers(sentence: &str) -> Option<(usize, usize)> {
    let rest = sentence.trim_start_matches(|c| words::is_quote(c) || matches!(c, ')' | ']' | '}'));
    let (closers, gap) = (sentence.len() - rest.len(), rest.len() - rest.trim_start().len());
    (closers > 0 && (gap > 0 || rest.is_empty() || rest.starts_with("--")))
        .then_some((closers, gap))
}
