//! Character data, written by `scripts/generate-text-tables.py` and `generate-web-tables.py`.

#[rustfmt::skip]
pub mod datatrove;
#[rustfmt::skip]
pub mod ftfy;
#[rustfmt::skip]
pub mod regex_module;
#[rustfmt::skip]
pub mod spacy;
#[rustfmt::skip]
pub mod special;
#[rustfmt::skip]
pub mod unicode;

/// The named references of HTML5, and the upper-case spellings that ftfy adds. Each line has a
/// name, a tab, and code points in hexadecimal. A third column says `ftfy` for those spellings, and
/// `bare` for the names that need no semicolon.
pub static ENTITIES: &str = include_str!("entities.tsv");
