//! The tables that Beautiful Soup 4.15 finds with Python's `html.parser`.
//!
//! That parser implies no end tag, so an HTML5 parser would give other tables.

mod events;
mod start_tag;
mod tree;

pub use tree::{Row, Tree};

use super::starts_with;

/// The tables of `html`, with their content as HTML or else as text. An error says why there are
/// none to be had.
pub fn tables(html: &str, as_html: bool) -> Result<Tree, String> {
    let mut tree = Tree::new(as_html);
    let matters = |at| starts_with(&html[at..], "<table") || html[at..].starts_with("<![");
    if memchr::memchr_iter(b'<', html.as_bytes()).any(matters) {
        events::parse(html, &mut tree)?;
        tree.finish();
    }
    Ok(tree)
}
