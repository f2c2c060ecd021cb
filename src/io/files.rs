//! Which files make up a table, and what it says of each row's file.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringViewArray};
use arrow::datatypes::{DataType, Field};
use dj_sql_select::SOURCE;
use dj_sql_store::redact;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::input_file::InputFile;
use crate::quoting;

/// The name of the table function.
pub const FILES: &str = "files";

/// `'location'`, or `files(['location', ...], ...)`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Files {
    /// Each is a file, a folder or a glob. They are read in this order.
    pub locations: Vec<String>,
    /// If there are any, only files with one of these are read.
    pub suffixes: Vec<String>,
    /// A suffix that says what all the files are read as, whatever their names.
    pub format: Option<String>,
    pub tags: Vec<Tag>,
}

/// A column that says where a row is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tag {
    Suffix,
    /// The index of its location.
    Source,
    Folder,
    /// These three are as in the ledger.
    File,
    Position,
    Line,
}

impl Tag {
    pub const ALL: [Self; 6] =
        [Self::Suffix, Self::Source, Self::Folder, Self::File, Self::Position, Self::Line];

    /// The argument that asks for it.
    pub fn argument(self) -> &'static str {
        ["add_suffix", "add_source", "add_folder", "add_origin"]
            [(self as usize).min(Self::File as usize)]
    }

    pub fn column(self) -> &'static str {
        [
            "__dj__suffix__",
            SOURCE,
            "__dj__folder__",
            "__dj__file__",
            "__dj__position__",
            "__dj__line__",
        ][self as usize]
    }

    pub fn field(self) -> Field {
        let is_number = matches!(self, Self::Source | Self::Position | Self::Line);
        let data_type = if is_number { DataType::Int64 } else { DataType::Utf8View };
        Field::new(self.column(), data_type, true)
    }

    /// For the rows of `file` at these positions and lines.
    pub fn values(self, file: &InputFile, positions: &[u64], lines: &[u64]) -> ArrayRef {
        let rows = positions.len();
        let text = match self {
            Self::Position => {
                return Arc::new(Int64Array::from_iter_values(
                    positions.iter().map(|it| *it as i64),
                ));
            }
            Self::Line => {
                return Arc::new(Int64Array::from_iter(
                    lines.iter().map(|it| (*it > 0).then_some(*it as i64)),
                ));
            }
            Self::File => file.path.display().to_string(),
            Self::Source => return Arc::new(Int64Array::from_value(file.source as i64, rows)),
            Self::Suffix => file.suffix(),
            Self::Folder => {
                file.path.parent().map(|it| it.display().to_string()).unwrap_or_default()
            }
        };
        Arc::new(StringViewArray::from_iter_values(std::iter::repeat_n(text, rows)))
    }
}

impl Files {
    pub fn at(location: String) -> Self {
        Self { locations: vec![location], ..Self::default() }
    }

    fn as_location(&self) -> Option<&str> {
        let is_plain = self.locations.len() == 1
            && self.suffixes.is_empty()
            && self.format.is_none()
            && self.tags.is_empty();
        is_plain.then(|| self.locations[0].as_str())
    }

    /// As it is written after `FROM`.
    pub fn sql(&self) -> String {
        if let Some(location) = self.as_location() {
            return quoting::string(location);
        }
        let suffixes =
            (!self.suffixes.is_empty()).then(|| ("suffixes", self.suffixes.clone().into()));
        let format = self.format.clone().map(|it| ("format", it.into()));
        let values = suffixes
            .into_iter()
            .chain(format)
            .chain(self.tags.iter().map(|it| (it.argument(), Value::Bool(true))));
        let locations = quoting::literal(&self.locations.clone().into());
        quoting::call(FILES, locations, &values.map(|(name, it)| (name.to_owned(), it)).collect())
    }
}

/// A name that no other table has, without the secrets in its addresses.
impl fmt::Display for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let locations = self.locations.iter().map(|it| redact(it).into_owned()).collect();
        let shown = Self { locations, ..self.clone() };
        f.write_str(&shown.as_location().map_or_else(|| shown.sql(), str::to_owned))
    }
}
