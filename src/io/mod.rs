//! Sources, sinks and row ids.

pub mod batch;
pub mod files;
pub mod input_file;
pub mod json;
pub mod jsonl;
pub mod listing;
pub mod output;
pub mod parquet;
pub mod row_id;
pub mod shards;
pub mod staged;
mod table;

use std::fmt::Display;
use std::path::Path;

use arrow::array::RecordBatch;
use datafusion::common::{DataFusionError, exec_datafusion_err};

pub use table::{FileTable, Sampling, Source};

/// A batch from a source, with the rows among them that could not be read.
pub struct Scanned {
    pub batch: RecordBatch,
    pub unreadable: Vec<(row_id::RowId, String)>,
}

/// One column of a scan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScanColumn {
    /// The table's field with this index.
    Field(usize),
    RowId,
    /// The line of JSONL, as it is in the file.
    Record,
    Tag(files::Tag),
}

pub fn read_error(path: &Path, error: impl Display) -> DataFusionError {
    exec_datafusion_err!("cannot read {}: {error}", path.display())
}

pub fn write_error(path: &Path, error: impl Display) -> DataFusionError {
    exec_datafusion_err!("cannot write {}: {error}", path.display())
}
