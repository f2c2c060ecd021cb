//! Turns text files, as people really save them, into JSON lines.
//!
//! [`Layout::survey`] finds out how a file is written, and [`Layout::convert`] then streams its
//! records, in memory bounded by the longest one. [`webdataset`] reads and writes tar shards.

mod braces;
mod encoding;
mod input;
mod json;
mod legacy;
mod media;
mod output;
mod signature;
mod table;
#[cfg(test)]
mod tests;
mod text;
pub mod webdataset;

use std::io::{self, Read};

pub use braces::expand_braces;
use encoding::Encoding;
use input::{Head, Input};
pub use media::Medium;
use output::Converted;
pub use text::TEXT_SUFFIXES;

/// What a file's name says that it holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// JSON Lines, arrays of objects, or objects after each other.
    Json,
    /// A table whose cells may be quoted as in RFC 4180.
    Csv,
    /// A table whose quotes are text, unless the whole file is validly quoted.
    Tsv,
    /// One document.
    Text,
}

/// A file's bytes, already decompressed.
pub type Content = Box<dyn Read + Send>;

type Open<'a> = &'a dyn Fn() -> io::Result<Content>;

/// What was found out about one file.
#[derive(Debug, Clone)]
pub struct Layout {
    encoding: Encoding,
    shape: Shape,
    notices: Vec<String>,
    most_bytes: usize,
}

#[derive(Debug, Clone)]
enum Shape {
    /// One JSON object a line. `plain` lines end in a line feed.
    Lines {
        plain: bool,
    },
    Values,
    Table(table::Table),
    Document,
    /// A document that cannot be read, and why.
    Unreadable(&'static str),
}

impl Layout {
    /// Finds out how a file is written. It reads the first 64 KiB of JSON, and all of the others.
    ///
    /// `open` gives the file from its start, as often as needed. `texts` are columns that must
    /// stay text, and they also help to tell a table's header from a title. A record of more
    /// than `most_bytes` is a `FileTooLarge` error, here or when the file is converted.
    pub fn survey(
        kind: Kind,
        open: &dyn Fn() -> io::Result<Content>,
        texts: &[String],
        most_bytes: usize,
    ) -> io::Result<Self> {
        let head = Head::read(open()?, most_bytes)?;
        signature::check(kind, &head)?;
        match kind {
            Kind::Json => Ok(json::survey(&head)),
            Kind::Csv | Kind::Tsv => table::survey(kind, &head, open, texts),
            Kind::Text => text::survey(&head, open),
        }
    }

    /// True for plain UTF-8 JSON Lines, which can be read as it is, without [`Self::convert`].
    pub fn is_lines(&self) -> bool {
        self.encoding == Encoding::Utf8 && matches!(self.shape, Shape::Lines { plain: true })
    }

    /// What was assumed that the user should know, without the file's name.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Gives one line for each record: `LINE INDEX {object}`, or `LINE INDEX !reason` for one that
    /// cannot be read. `LINE` is where the record starts, from 1, and `INDEX` counts all the
    /// records from 0.
    ///
    /// An object from a JSON file is UTF-8 but is not validated further. Damage whose loss cannot
    /// be counted is an error of the reader.
    pub fn convert(&self, content: Content) -> Content {
        let input = Input::new(self.encoding.decode(content), self.most_bytes);
        match &self.shape {
            Shape::Lines { .. } => Converted::boxed(input, json::Lines),
            Shape::Values => Converted::boxed(input, json::Values::default()),
            Shape::Table(table) => Converted::boxed(input, table.rows()),
            Shape::Document => Converted::boxed(input, text::Document(None)),
            Shape::Unreadable(reason) => Converted::boxed(input, text::Document(Some(reason))),
        }
    }
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}
