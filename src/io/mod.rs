//! Sources, sinks and row ids.

pub mod batch;
pub mod blob;
pub mod columnar;
pub mod compression;
pub mod files;
pub mod format;
pub mod hive;
pub mod input_file;
pub mod json;
pub mod jsonl;
pub mod listing;
pub mod media;
pub mod outline;
pub mod output;
pub mod picks;
pub mod row_id;
mod scale;
pub mod scout;
pub mod span;
pub mod storage;
mod table;
pub mod webdataset;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, exec_datafusion_err};
use dj_sql_store::redact;
use serde::{Deserialize, Serialize};

pub use table::{FileTable, Sampling, Source};

/// Which columns of which files a scan reads.
#[derive(Clone)]
pub struct Wanted {
    pub files: Arc<[input_file::InputFile]>,
    /// The first file's ordinal in the job.
    pub first_file: u32,
    pub columns: Vec<ScanColumn>,
    pub schema: SchemaRef,
    /// The only rows to read, if not all.
    pub picks: Option<Arc<picks::Picks>>,
}

/// Where a batch of a source starts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The file's index in its table.
    pub file: usize,
    /// The bytes of lines or samples before it, or the rows in a file of columns.
    pub offset: u64,
    /// The lines or the samples before it.
    pub lines: u64,
    /// The rows of that batch that have already left its stage. Readers take no notice of it.
    pub taken: usize,
}

impl Place {
    pub fn start_of(file: usize) -> Self {
        Self { file, ..Self::default() }
    }
}

/// A batch from a source, with the rows among them that could not be read.
pub struct Scanned {
    pub batch: RecordBatch,
    pub unreadable: Vec<(row_id::RowId, String)>,
    /// Where the next one starts.
    pub next: Place,
}

/// One column of a scan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScanColumn {
    /// The table's field with this index.
    Field(usize),
    RowId,
    /// The line of JSONL as it is in the file, or the like of a sample.
    Record,
    Tag(files::Tag),
    /// What a Hive partition gives under the column's name.
    Key,
}

pub fn read_error(path: &Path, error: impl Display) -> DataFusionError {
    exec_datafusion_err!("cannot read {}: {error}", redact(&path.to_string_lossy()))
}

pub fn write_error(path: &Path, error: impl Display) -> DataFusionError {
    exec_datafusion_err!("cannot write {}: {error}", redact(&path.to_string_lossy()))
}
