use std::borrow::Cow;

use dj_sql_core::{Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::splice::{Splice, then};
use crate::strings::Strings;

/// Removes the `%` comments of LaTeX.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct RemoveComments {
    /// Has no effect: every text is taken for LaTeX.
    doc_type: Strings,
    /// Remove each comment up to the end of its line, and the character before it.
    inline: bool,
    /// Remove the lines that start with `%`.
    multiline: bool,
}

impl Default for RemoveComments {
    fn default() -> Self {
        Self { doc_type: "tex".into(), inline: true, multiline: true }
    }
}

impl Mapper for RemoveComments {
    const NAME: &str = "remove_comments_mapper";

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        let text = document.text();
        let text = if self.inline { without_inline_comments(text) } else { text.into() };
        if self.multiline { then(text, |text| Ok(without_comment_lines(text))) } else { Ok(text) }
    }
}

fn without_inline_comments(text: &str) -> Cow<'_, str> {
    let mut splice = Splice::new(text);
    let mut from = 0;
    while let Some(at) = find(b'%', text, from) {
        from = at + 1;
        if let Some(before) = text[..at].chars().next_back().filter(|&before| before != '\\')
            && text.as_bytes().get(from).is_some_and(|&after| after != b'\n')
        {
            from = find(b'\n', text, from).unwrap_or(text.len());
            splice.cut(at - before.len_utf8()..from);
        }
    }
    splice.finish()
}

fn without_comment_lines(text: &str) -> Cow<'_, str> {
    let mut splice = Splice::new(text);
    let mut from = 0;
    while let Some(at) = find(b'%', text, from) {
        from = find(b'\n', text, at).map_or(text.len(), |end| end + 1);
        if at == 0 || text[..at].ends_with('\n') {
            splice.cut(at..from);
        }
    }
    splice.finish()
}

fn find(byte: u8, text: &str, from: usize) -> Option<usize> {
    Some(from + memchr::memchr(byte, &text.as_bytes()[from..])?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pattern::Substitution;
    use crate::testing::{for_texts, map};

    #[test]
    fn removes_either_kind_of_comment() {
        let text = "%a\nb 5\\% c %d\ne";
        assert_eq!(map::<RemoveComments>(json!({}), text), "b 5\\% c\ne");
        assert_eq!(map::<RemoveComments>(json!({"inline": false}), text), "b 5\\% c %d\ne");
        assert_eq!(map::<RemoveComments>(json!({"multiline": false}), text), "%a\nb 5\\% c\ne");
    }

    #[test]
    fn removes_what_the_patterns_remove() {
        let inline = Substitution::removal("", r"(?m)[^\\]%.+$").unwrap();
        let lines = Substitution::removal("", r"(?m)^%.*\n?").unwrap();
        for_texts(&["%", "%", "\\", "\n", "\r", "é"], 20, |text| {
            assert_eq!(without_inline_comments(text), inline.apply(text).unwrap());
            assert_eq!(without_comment_lines(text), lines.apply(text).unwrap());
        });
    }
}
