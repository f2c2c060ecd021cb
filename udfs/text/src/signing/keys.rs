//! The keys of texts or lines that are compared whole.

use std::borrow::Cow;

use dj_sql_hash::{Level, md5_each};

use crate::python;
use crate::scan::Bytes;

/// The digits and punctuation of ASCII, and its whitespace apart from the information separators.
pub const NOT_LETTERS: Bytes = &[b'\t'..=b'\r', b' '..=b'@', b'['..=b'`', b'{'..=b'~'];

/// The MD5 of each text, without the whitespace at its ends.
pub fn keys(texts: &[Cow<'_, str>]) -> Vec<[u8; 16]> {
    let stripped: Vec<&[u8]> = texts.iter().map(|text| python::strip(text).as_bytes()).collect();
    md5_each(Level::best(), &stripped)
}

/// `text`, in lower case if that is asked for.
pub fn cased(text: &str, lowercase: bool) -> Cow<'_, str> {
    if lowercase { python::lower(text).into() } else { text.into() }
}
