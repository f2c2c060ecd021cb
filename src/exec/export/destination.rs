//! Where a job's rows go, and what is written of each.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use crate::io::jsonl::Layout;
use crate::io::output::{Output, OutputFormat};
use crate::io::webdataset::names_files;

/// The one column of a [`Destination::Lines`].
pub const LINES: &str = "__dj_lines";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Destination {
    File {
        output: Output,
        /// `None` if the file is written on the side, and the rows go on.
        run_folder: Option<PathBuf>,
    },
    /// Batches of one value each: a run of JSON lines, for standard output.
    Lines,
}

impl Destination {
    pub fn passes_rows(&self) -> bool {
        matches!(self, Self::File { run_folder: None, .. })
    }

    /// Whether untouched fields can be copied into it from the records that were read.
    pub fn copies_records(&self) -> bool {
        match self {
            Self::File { output, .. } => output.format.is_json() || self.is_webdataset(),
            Self::Lines => true,
        }
    }

    pub fn is_webdataset(&self) -> bool {
        matches!(self, Self::File { output, .. } if output.format == OutputFormat::Tar)
    }

    /// Whether it reads the files that the column of this name leads to.
    pub fn packs(&self, column: &str) -> bool {
        self.is_webdataset() && names_files(column)
    }

    /// What the stage yields: the lines, or the number of rows written.
    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![match self {
            Self::File { .. } => Field::new("count", DataType::UInt64, false),
            Self::Lines => Field::new(LINES, DataType::LargeBinary, false),
        }]))
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { output, .. } => output.path.display().fmt(f),
            Self::Lines => f.write_str("JSON lines"),
        }
    }
}

/// What is written of each row.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Contents {
    pub layout: Layout,
    /// Data-Juicer's statistics file, and what goes there.
    pub stats: Option<(PathBuf, Layout)>,
    /// The columns that name a row's partition.
    pub keys: Vec<usize>,
}
