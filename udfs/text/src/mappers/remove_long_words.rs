use std::borrow::Cow;

use dj_sql_core::{Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::scan;
use crate::splice::Splice;
use crate::tables::special::SPECIAL;

/// Removes the words that are too long or too short. Empty lines and repeated spaces go too.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct RemoveLongWords {
    /// The fewest characters that a kept word has.
    min_len: i64,
    /// The most characters that a kept word has, not counting special characters at its ends.
    max_len: i64,
}

impl Default for RemoveLongWords {
    fn default() -> Self {
        Self { min_len: 1, max_len: i64::MAX }
    }
}

impl Mapper for RemoveLongWords {
    const NAME: &str = "remove_long_words_mapper";

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        Ok(retain_words(document.text(), |word| self.keeps(word)))
    }
}

impl RemoveLongWords {
    #[inline]
    fn keeps(&self, word: &str) -> bool {
        let fits = |len: usize| (self.min_len..=self.max_len).contains(&(len as i64));
        // A character takes one to four bytes, which settles most words without a count.
        if fits(word.len()) && fits(word.len().div_ceil(4)) {
            return true;
        }
        let len = word.chars().count();
        let stripped = || word.trim_matches(|c| SPECIAL.contains(c)).chars().count();
        fits(len) || len as i64 > self.max_len && fits(stripped())
    }
}

/// The kept words, with the strongest separator that lay between each two: a line feed, a tab or
/// a space.
pub(super) fn retain_words(text: &str, keeps: impl Fn(&str) -> bool) -> Cow<'_, str> {
    let mut splice = Splice::new(text);
    let (mut start, mut kept_end) = (0, 0);
    let mut end_word = |end: usize| {
        if start < end && keeps(&text[start..end]) {
            if start != kept_end + usize::from(kept_end > 0) {
                let gap = &text[kept_end..start];
                let strongest = ['\n', '\t', ' '].into_iter().find(|&it| gap.contains(it));
                splice.cut(kept_end..start).extend(strongest.filter(|_| kept_end > 0));
            }
            kept_end = end;
        }
        start = end + 1;
    };
    for block in scan::blocks(text) {
        for index in scan::bits(block.mask(&[b'\t'..=b'\n', b' '..=b' '])) {
            end_word(block.offset + index);
        }
    }
    end_word(text.len());
    if kept_end < text.len() {
        splice.cut(kept_end..text.len());
    }
    splice.finish()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{AWKWARD, for_texts, map};

    #[test]
    fn spares_a_long_word_that_fits_once_stripped() {
        let text = " a été  (word)...\n\nlonger\tok ..... ";
        let arguments = json!({"min_len": 2, "max_len": 4});
        assert_eq!(map::<RemoveLongWords>(arguments, text), "été (word)...\nok");
    }

    #[test]
    fn joins_as_a_plain_split_and_join_does() {
        fn rejoin(text: &str, separators: &[&str]) -> String {
            let Some((separator, weaker)) = separators.split_first() else {
                return if text.len().is_multiple_of(3) { String::new() } else { text.to_owned() };
            };
            let parts = text.split(separator).map(|part| rejoin(part, weaker));
            parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
        }
        for_texts(AWKWARD, 120, |text| {
            let plain = rejoin(text, &["\n", "\t", " "]);
            assert_eq!(retain_words(text, |word| word.len() % 3 != 0), plain);
        });
    }
}
