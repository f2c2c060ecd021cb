//! Measures a text's lines, in one pass.

use dj_sql_core::{Derived, Document};

use crate::{python, scan};

/// The lines of a text, as Python's `splitlines` finds them.
#[derive(Debug, Default, PartialEq)]
pub struct Lines {
    /// How many there are.
    pub count: usize,
    /// The characters in the longest, without its line break.
    pub longest: usize,
}

impl Derived for Lines {
    fn derive(document: &Document<'_>) -> Self {
        let text = document.text();
        Self::between_feeds(text).unwrap_or_else(|| Self::between_any_breaks(text))
    }
}

impl Lines {
    fn between_any_breaks(text: &str) -> Self {
        let mut lines = Self::default();
        for line in python::splitlines(text) {
            lines.count += 1;
            // A line has no more characters than bytes, so most need no counting.
            if line.len() > lines.longest {
                lines.longest = lines.longest.max(line.chars().count());
            }
        }
        lines
    }

    /// Counts bits in place of visiting lines. It gives up at any break but a line feed.
    fn between_feeds(text: &str) -> Option<Self> {
        scan::widely!(|| {
            let is_unended = !text.is_empty() && !text.ends_with('\n');
            let (mut count, mut longest, mut open) = (usize::from(is_unended), 0, 0);
            for block in scan::blocks(text) {
                let others = block.mask(&[0x0b..=0x0d, 0x1c..=0x1e, 0xc2..=0xc2, 0xe2..=0xe2]);
                if scan::bits(others)
                    .any(|at| python::ends_line(scan::char_at(text, block.offset + at)))
                {
                    return None;
                }
                let feeds = block.mask(&[b'\n'..=b'\n']);
                let starts = block.mask(&[0..=0x7f, 0xc0..=0xff]) & !feeds;
                let before = |index: u32| (starts.unbounded_shl(64 - index)).count_ones() as usize;
                count += feeds.count_ones() as usize;
                open += before(feeds.trailing_zeros());
                longest = longest.max(open);
                // Only then can a line within one block be the longest.
                if longest < 64 {
                    for (from, to) in scan::bits(feeds).zip(scan::bits(feeds).skip(1)) {
                        longest = longest.max(before(to as u32) - before(from as u32));
                    }
                }
                let last = before(64) - before(64 - feeds.leading_zeros());
                open = std::hint::select_unpredictable(feeds == 0, open, last);
            }
            Some(Self { count, longest: longest.max(open) })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{AWKWARD, for_texts};

    #[test]
    fn counting_bits_agrees_with_visiting_lines() {
        let pieces = &[
            "a",
            "é",
            "…",
            "\u{a0}",
            "😀",
            "\n",
            "\n",
            "a_rather_long_identifier",
            "一二三四五六七八九十",
        ];
        for_texts(pieces, 60, |text| {
            assert_eq!(Lines::between_feeds(text), Some(Lines::between_any_breaks(text)));
        });
    }

    #[test]
    fn it_gives_up_only_at_another_break() {
        for_texts(AWKWARD, 12, |text| {
            let has_other =
                python::splitlines(&format!("{}.", text.replace('\n', " "))).count() > 1;
            let expected = (!has_other).then(|| Lines::between_any_breaks(text));
            assert_eq!(Lines::between_feeds(text), expected);
        });
    }
}
