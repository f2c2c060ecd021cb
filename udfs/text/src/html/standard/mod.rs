//! The text of an HTML document, as the WHATWG standard parses it with scripting off.
//!
//! A parser that builds the tree takes quadratic time on deep nesting. Only the text is needed, and
//! its order depends on the tree in few ways, so this follows the stack of open elements alone.

mod body;
mod builder;
mod foreign;
mod formatting;
mod names;
mod output;
mod raw_text;
mod stack;
mod table;
#[cfg(test)]
mod tests;
mod tokens;

use std::borrow::Cow;

use crate::splice::Splice;

/// All text nodes of the document, joined in the order of the tree.
pub fn text(html: &str) -> Cow<'_, str> {
    let has = |byte| memchr::memchr(byte, html.as_bytes()).is_some();
    let has_nul = has(0);
    if !has_nul && memchr::memchr3(b'<', b'&', b'\r', html.as_bytes()).is_none() {
        return Cow::Borrowed(html.trim_ascii_start());
    }
    let mut lines = Splice::new(html);
    for at in memchr::memchr_iter(b'\r', html.as_bytes()) {
        lines.cut(at..at + 1).extend((!html[at + 1..].starts_with('\n')).then_some('\n'));
    }
    let text = builder::Builder::new(&lines.finish(), has_nul).run();
    if text == html { Cow::Borrowed(html) } else { Cow::Owned(text) }
}
