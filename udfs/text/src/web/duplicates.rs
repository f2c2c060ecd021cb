//! Counts the lines or paragraphs that repeat an earlier one.

use foldhash::{HashSet, HashSetExt};

/// The repeats among some pieces of text. The first of each kind is not one.
#[derive(Debug, Default, PartialEq)]
pub struct Duplicates {
    /// The number of pieces, repeats included.
    pub total: usize,
    /// The number of repeats.
    pub count: usize,
    /// The characters in them.
    pub characters: usize,
}

impl Duplicates {
    /// The repeats among `pieces`.
    pub fn among<'a>(pieces: impl Iterator<Item = &'a str>) -> Self {
        let (mut seen, mut found) = (HashSet::with_capacity(100), Self::default());
        for piece in pieces {
            found.total += 1;
            if !seen.insert(piece) {
                found.count += 1;
                found.characters += piece.chars().count();
            }
        }
        found
    }
}

/// The pieces of `text` between runs of at least `fewest` line feeds.
pub fn between_breaks(text: &str, fewest: usize) -> impl Iterator<Item = &str> {
    let mut feeds = memchr::memchr_iter(b'\n', text.as_bytes());
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let start = next.take()?;
        for at in feeds.by_ref().filter(|&at| at >= start) {
            let run = text[at..].bytes().take_while(|&byte| byte == b'\n').count();
            if run >= fewest {
                next = Some(at + run);
                return Some(&text[start..at]);
            }
        }
        Some(&text[start..])
    })
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;
    use crate::testing::for_texts;

    #[test]
    fn splits_as_a_pattern_does() {
        for fewest in [1, 2] {
            let breaks = Regex::new(&format!(r"\n{{{fewest},}}")).unwrap();
            for_texts(&["a", "é", "\n", "\n", "\r"], 20, |text| {
                assert!(between_breaks(text, fewest).eq(breaks.split(text)));
            });
        }
    }

    #[test]
    fn counts_all_but_the_first_of_each_kind() {
        let found = Duplicates::among(["né", "a", "né", "né"].into_iter());
        assert_eq!(found, Duplicates { total: 4, count: 2, characters: 4 });
    }
}
