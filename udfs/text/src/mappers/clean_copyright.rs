use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use dj_sql_core::{Document, Mapper, OperatorError};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

/// Removes the first `/* */` comment if it speaks of copyright. A text with no such comment at all
/// loses its first lines, as long as they are empty or start with `//`, `#` or `--`.
#[derive(Default, Deserialize, JsonSchema)]
pub struct CleanCopyright {}

/// Python takes `İ` for a capital `i`.
static COPYRIGHT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?i)copyr[iİ]ght").expect("the pattern is a constant"));

impl Mapper for CleanCopyright {
    const NAME: &str = "clean_copyright_mapper";

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        let text = document.text();
        Ok(match first_block_comment(text) {
            Some(comment) if !COPYRIGHT.is_match(&text[comment.clone()]) => text.into(),
            Some(Range { start: 0, end }) => text[end..].into(),
            Some(Range { start, end }) => [&text[..start], &text[end..]].concat().into(),
            None => without_leading_comments(text).into(),
        })
    }
}

fn first_block_comment(text: &str) -> Option<Range<usize>> {
    let start = memchr::memmem::find(text.as_bytes(), b"/*")?;
    let inside = memchr::memmem::find(&text.as_bytes()[start + 2..], b"*/")?;
    Some(start..start + inside + 4)
}

fn without_leading_comments(mut text: &str) -> &str {
    while ["\n", "//", "#", "--"].iter().any(|mark| text.starts_with(mark)) {
        text = text.split_once('\n').map_or("", |(_, rest)| rest);
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{for_texts, map};

    #[test]
    fn removes_a_notice_or_the_leading_comments() {
        for [text, expected] in [
            ["a /* COPYRİGHT\n*/ b /* copyright */", "a  b /* copyright */"],
            ["// a\n/* b */ /* copyright */", "// a\n/* b */ /* copyright */"],
            ["// a\n\n# b\n-- c\nd\n# e /*", "d\n# e /*"],
            ["# a", ""],
        ] {
            assert_eq!(map::<CleanCopyright>(json!({}), text), expected);
        }
    }

    #[test]
    fn finds_what_the_pattern_finds() {
        let plain = Regex::new(r"/\*[^*]*\*+(?:[^/*][^*]*\*+)*/").unwrap();
        for_texts(&["/", "*", "é", "\n"], 20, |text| {
            assert_eq!(first_block_comment(text), plain.find(text).map(|found| found.range()));
        });
    }
}
