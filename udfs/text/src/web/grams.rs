//! Gopher's two measures of repeated runs of words, exactly.
//!
//! At its defaults that is nine hash tables of all the runs in a text. Sketches rule out most of
//! the work: they bound how often a run occurs, find the few runs that may repeat, and bound how
//! much of the text those cover.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::ops::Range;

use foldhash::{HashMap, HashSet, HashSetExt};

use super::english::Span;
use super::sketch::{Sieve, counts_at_most, fingerprint, pair};

/// Equal runs of at least this many bytes start with the same this many.
const HEAD: usize = 12;
/// The bytes of a word that are copied at once, whatever its length.
const STRIDE: usize = 16;

/// The words of a text, with nothing between them.
pub struct Grams {
    /// It ends in padding.
    bytes: Vec<u8>,
    /// Where each word starts, and where the last one ends.
    starts: Vec<u32>,
    /// For each word but the last, a bound on how often it occurs with the next.
    pair_counts: OnceCell<Vec<u32>>,
    /// For each word, a bound on how many words start the same [`HEAD`] bytes.
    head_counts: OnceCell<Vec<u32>>,
}

impl Grams {
    /// The runs of these words of `text`.
    pub fn new(text: &str, words: &[Span]) -> Self {
        let (text, mut end) = (text.as_bytes(), 0);
        let mut bytes = vec![0; text.len() + STRIDE];
        let mut starts = vec![0; words.len() + 1];
        for (word, next) in words.iter().map(|word| word.range()).zip(&mut starts[1..]) {
            match text[word.start..].first_chunk::<STRIDE>() {
                Some(many) if word.len() <= STRIDE => bytes[end..][..STRIDE].copy_from_slice(many),
                _ => bytes[end..][..word.len()].copy_from_slice(&text[word.clone()]),
            }
            end += word.len();
            *next = end as u32;
        }
        Self { bytes, starts, pair_counts: OnceCell::new(), head_counts: OnceCell::new() }
    }

    /// The place of each run of `n` words.
    fn runs(&self, n: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
        let ends = self.starts.get(n..).unwrap_or_default();
        self.starts.iter().zip(ends).map(|(&start, &end)| start as usize..end as usize)
    }

    /// Whether the most frequent run of `n` words takes up too many characters, with a space
    /// between its words and over all its occurrences. Of equally frequent runs it is the first.
    pub fn top_is(&self, n: usize, too_many: impl Fn(usize) -> bool) -> bool {
        n < self.starts.len() && (n == 1 || too_many(self.top_at_most(n))) && too_many(self.top(n))
    }

    /// A run is no more frequent than its first two words, or than its last two.
    fn top_at_most(&self, n: usize) -> usize {
        let counts = self
            .pair_counts
            .get_or_init(|| counts_at_most(self.runs(2).map(|run| fingerprint(&self.bytes, run))));
        let counts = counts.iter().zip(&counts[n - 2..]).map(|(first, last)| *first.min(last));
        let sizes =
            self.runs(n).zip(counts).map(|(run, count)| (run.len() + n - 1) * count as usize);
        sizes.max().unwrap_or(0)
    }

    fn top(&self, n: usize) -> usize {
        let mut spaced = Vec::with_capacity(self.bytes.len() + self.starts.len());
        for word in self.runs(1) {
            spaced.extend_from_slice(&self.bytes[word]);
            spaced.push(b' ');
        }
        let mut counts = HashMap::<&[u8], (u32, Reverse<u32>)>::default();
        counts.reserve(self.starts.len().min(1 << 12));
        for (index, run) in self.runs(n).enumerate() {
            let run = &spaced[run.start + index..run.end + index + n - 1];
            counts.entry(run).or_insert((0, Reverse(index as u32))).0 += 1;
        }
        let top = counts.into_iter().max_by_key(|&(_, rank)| rank);
        top.map_or(0, |(run, (count, _))| characters(run) * count as usize)
    }

    /// Whether too many characters are in runs of `n` words that spell what an earlier run does.
    /// The search goes on after the end of each such run.
    pub fn repeated_are(&self, n: usize, too_many: impl Fn(usize) -> bool) -> bool {
        let counts = self.head_counts.get_or_init(|| {
            let eight = |start| fingerprint(&self.bytes, start..start + 8);
            let head = |start| pair(eight(start), eight(start + HEAD - 8));
            counts_at_most(self.runs(1).map(|word| head(word.start)))
        });
        let (mut suspects, mut found) = (vec![0; counts.len()], 0);
        for (index, (run, &count)) in self.runs(n).zip(counts).enumerate() {
            suspects[found] = index as u32;
            found += usize::from((count > 1) | (run.len() < HEAD));
        }
        let suspects = &suspects[..found];
        too_many(self.repeated_at_most(n, suspects)) && too_many(self.repeated(n, suspects))
    }

    /// The bytes that are in any run with the same length and ends as an earlier one.
    fn repeated_at_most(&self, n: usize, suspects: &[u32]) -> usize {
        let (mut seen, mut covered, mut done) = (Sieve::default(), 0, 0);
        for index in suspects.iter().map(|&index| index as usize) {
            let (start, end) = (self.starts[index] as usize, self.starts[index + n] as usize);
            let last_eight = fingerprint(&self.bytes, start.max(end.saturating_sub(8))..end);
            let may_repeat = seen.add(pair(fingerprint(&self.bytes, start..end), last_eight));
            covered += usize::from(may_repeat) * (end - start.max(done));
            done = done.max(usize::from(may_repeat) * end);
        }
        covered
    }

    fn repeated(&self, n: usize, suspects: &[u32]) -> usize {
        let mut seen = HashSet::with_capacity(suspects.len().min(1 << 16));
        let (mut repeated, mut next) = (0, 0);
        for index in suspects.iter().map(|&index| index as usize) {
            let run = &self.bytes[self.starts[index] as usize..self.starts[index + n] as usize];
            if index >= next && !seen.insert(run) {
                repeated += characters(run);
                next = index + n;
            }
        }
        repeated
    }
}

fn characters(utf8: &[u8]) -> usize {
    utf8.iter().filter(|byte| !matches!(byte, 0x80..0xc0)).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::for_texts;
    use crate::web::english;

    const PIECES: &[&str] = &[
        "a ",
        "b ",
        "ab ",
        "é ",
        "a, ",
        "somewhat ",
        "some what ",
        "one two three four five ",
        "on etwo three four five ",
        "antidisestablishmentarian ",
    ];

    fn plain_top(words: &[&str], n: usize) -> Option<usize> {
        let count = |run: &[&str]| words.windows(n).filter(|other| *other == run).count();
        let top = words.windows(n).rev().max_by_key(|run| count(run))?;
        Some(top.join(" ").chars().count() * count(top))
    }

    fn plain_repeated(mut words: &[&str], n: usize) -> usize {
        let (mut seen, mut repeated) = (HashSet::new(), 0);
        while let Some(run) = words.get(..n).map(<[_]>::concat) {
            let is_new = seen.insert(run.clone());
            repeated += if is_new { 0 } else { run.chars().count() };
            words = &words[if is_new { 1 } else { n }..];
        }
        repeated
    }

    #[test]
    fn measures_what_the_plain_loops_do() {
        for_texts(PIECES, 24, |text| {
            let spans = english::words(text).unwrap();
            let words: Vec<&str> = spans.iter().map(|span| &text[span.range()]).collect();
            let grams = Grams::new(text, &spans);
            for n in [1, 2, 3, 5, 9] {
                let (top, repeated) = (plain_top(&words, n), plain_repeated(&words, n));
                assert_eq!(grams.top_is(n, |size| Some(size) >= top), top.is_some());
                assert!(!grams.top_is(n, |size| Some(size) > top));
                assert!(grams.repeated_are(n, |size| size >= repeated));
                assert!(!grams.repeated_are(n, |size| size > repeated));
            }
        });
    }
}
