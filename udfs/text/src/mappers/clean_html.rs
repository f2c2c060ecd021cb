use std::borrow::Cow;
use std::sync::LazyLock;

use dj_sql_core::{Document, Mapper, OperatorError};
use memchr::memmem::Finder;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::html::standard;
use crate::splice::Splice;

/// Turns HTML into its text, which includes the title, scripts and styles. Nothing takes the place
/// of a tag, except that `<li>` and `<ol>` become a new line and `*`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CleanHtml {}

/// In this order, since one replacement can make a match for the next.
static BULLETS: LazyLock<[(Finder<'_>, &str); 4]> = LazyLock::new(|| {
    [("<li>", "\n*"), ("</li>", ""), ("<ol>", "\n*"), ("</ol>", "")]
        .map(|(tag, replacement)| (Finder::new(tag), replacement))
});

impl Mapper for CleanHtml {
    const NAME: &str = "clean_html_mapper";

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        Ok(match with_bullets(document.text()) {
            Cow::Borrowed(html) => standard::text(html),
            Cow::Owned(html) => standard::text(&html).into_owned().into(),
        })
    }
}

fn with_bullets(html: &str) -> Cow<'_, str> {
    let mut html = Cow::Borrowed(html);
    if memchr::memchr(b'<', html.as_bytes()).is_none() {
        return html;
    }
    for (tag, replacement) in &*BULLETS {
        let mut splice = Splice::new(&html);
        for at in tag.find_iter(html.as_bytes()) {
            splice.cut(at..at + tag.needle().len()).push_str(replacement);
        }
        if let Cow::Owned(edited) = splice.finish() {
            html = edited.into();
        }
    }
    html
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::map;

    #[test]
    fn only_plain_list_tags_become_bullets() {
        let html = "<p>Tea &amp; cake:<ol><li>one</li><li class=x>two<LI>three</ol>";
        assert_eq!(map::<CleanHtml>(json!({}), html), "Tea & cake:\n*\n*onetwothree");
        assert_eq!(map::<CleanHtml>(json!({}), "<li>a<o</li>l>"), "*a\n*");
    }

    #[test]
    fn borrows_text_without_markup() {
        for text in ["plain", " \n indented ", "1 < 2 & 3"] {
            let document = Document::new(text);
            let cleaned = CleanHtml {}.map(&document).unwrap();
            assert!(matches!(cleaned, Cow::Borrowed(kept) if kept == text.trim_start()));
        }
    }
}
