//! Finds the exceptions that are only part of a chunk, which the affix rules have cut apart.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;

use super::Span;
use super::chunks::Splitter;
use super::exceptions::Exceptions;
use crate::web::sketch::{Sieve, fingerprint, pair};

/// The words that the affix rules alone make of each exception, where there are several.
pub struct Phrases {
    /// Each start of a phrase, with a space after every word, and whether it is a whole one.
    starts: HashMap<String, bool>,
    /// The first two words of each.
    sieve: Sieve,
}

impl Phrases {
    /// The phrases of these exceptions.
    pub fn of(exceptions: &Exceptions) -> Self {
        let (none, mut starts, mut pairs) = (Exceptions::new([]), HashMap::default(), Vec::new());
        for chunk in exceptions.chunks() {
            let mut splitter = Splitter::new(chunk, &none);
            splitter.split_all();
            let [first, second, ..] = splitter.words[..] else { continue };
            let print = |word: Span| fingerprint(chunk.as_bytes(), word.range());
            pairs.push(pair(print(first), print(second)));
            let mut start = String::new();
            for word in splitter.words {
                start.extend([&chunk[word.range()], " "]);
                *starts.entry(start.clone()).or_default() |= word.range().end == chunk.len();
            }
        }
        Self { starts, sieve: pairs.into_iter().collect() }
    }

    /// Cuts each phrase among `words` as its exception says.
    pub fn apply(&self, text: &str, words: Vec<Span>, exceptions: &Exceptions) -> Vec<Span> {
        let mut found = self.find(text, &words);
        if found.is_empty() {
            return words;
        }
        // The longest wins, and then the first. One that loses still stands in the way of the rest.
        found.sort_by_key(|phrase| Reverse(phrase.len()));
        let mut is_taken = vec![false; words.len()];
        found.retain(|phrase| {
            let is_free = !is_taken[phrase.start] && !is_taken[phrase.end - 1];
            is_taken[phrase.clone()].fill(true);
            is_free
        });
        found.sort_by_key(|phrase| phrase.start);

        let (mut recut, mut done) = (Vec::with_capacity(words.len()), 0);
        for phrase in found {
            recut.extend_from_slice(&words[done..phrase.start]);
            let bytes = words[phrase.start].range().start..words[phrase.end - 1].range().end;
            // A phrase with a space in it is no exception, and stays as it is.
            done =
                if exceptions.split(text, bytes, &mut recut) { phrase.end } else { phrase.start };
        }
        recut.extend_from_slice(&words[done..]);
        recut
    }

    /// Every run of words that is a phrase, in order. One space may come between its words.
    fn find(&self, text: &str, words: &[Span]) -> Vec<Range<usize>> {
        let (mut found, mut start) = (Vec::new(), String::new());
        let mut prints = words.iter().map(|word| fingerprint(text.as_bytes(), word.range()));
        let mut previous = prints.next().unwrap_or(0);
        for (first, next) in prints.enumerate() {
            if !self.sieve.may_hold(pair(std::mem::replace(&mut previous, next), next)) {
                continue;
            }
            start.clear();
            let mut end = words[first].range().start;
            for (count, word) in words[first..].iter().map(|word| word.range()).enumerate() {
                if !matches!(&text[end..word.start], "" | " ") {
                    break;
                }
                end = word.end;
                start.extend([&text[word], " "]);
                match self.starts.get(&start) {
                    Some(true) => found.push(first..first + count + 1),
                    Some(false) => {}
                    None => break,
                }
            }
        }
        found
    }
}
