//! What the engine tells its caller about a job.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

/// The accounts of one job, in which `read == kept + dropped + rejected`.
///
/// A row that goes into an aggregate is kept, and a join keeps as many rows as it gives.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Rows taken from the sources, bad lines included.
    pub read: u64,
    /// Rows that passed every step.
    pub kept: u64,
    /// Rows that a filter, a deduplicator, a predicate, a join or a limit removed.
    pub dropped: u64,
    /// Rows that could not be read or processed, and were set aside.
    pub rejected: u64,
    /// Rows in the result. It differs from `kept` after an aggregate, and where rows are multiplied.
    pub output: u64,
    /// The steps, in the order in which rows pass them.
    pub steps: Vec<StepSummary>,
    /// The first few rejected rows.
    #[serde(skip)]
    pub first_rejections: Vec<Rejection>,
    /// Where a job that writes an output keeps `summary.json` and `rejected.jsonl`.
    #[serde(skip)]
    pub run_folder: Option<PathBuf>,
}

/// What one step of a job did.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StepSummary {
    /// The operator's Data-Juicer name if it has one, else its SQL name, or `WHERE` and a predicate.
    pub op: String,
    /// Rows that reached it.
    pub rows_in: u64,
    /// Rows that it neither dropped nor rejected.
    pub rows_out: u64,
    /// Time spent in it, added up over threads or partitions.
    pub seconds: f64,
}

/// A row that was set aside.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Rejection {
    /// The file that it came from. Unknown after an aggregate, and for a table that is not a file.
    pub file: Option<String>,
    /// From 0: the byte offset of its line in the decompressed JSONL, or its row in Parquet.
    pub position: Option<u64>,
    /// From 1: its line in a JSONL file.
    pub line: Option<u64>,
    /// The operator that could not process it, if it got as far as one.
    pub op: Option<String>,
    /// What was wrong.
    pub reason: String,
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line, self.position) {
            (Some(file), Some(line), _) => write!(f, "{file}, line {line}: ")?,
            (Some(file), _, Some(row)) => write!(f, "{file}, row {row}: ")?,
            _ => {}
        }
        if let Some(op) = &self.op {
            write!(f, "{op}: ")?;
        }
        f.write_str(&self.reason)
    }
}

/// Something that happened while a job was planned or run.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Something that the user should know, in a sentence or two.
    Notice(&'a str),
    /// A model's file is being downloaded.
    #[non_exhaustive]
    Download {
        /// The file.
        name: &'a str,
        /// The bytes that have arrived.
        done: u64,
        /// Its size, if known. The last event for a file has `done == total`.
        total: Option<u64>,
    },
    /// A row was set aside.
    Rejected(&'a Rejection),
    /// A job has run to its end.
    Finished(&'a Summary),
}

/// Passes events to the caller's function.
#[derive(Clone)]
pub struct Listener(pub Arc<dyn Fn(Event<'_>) + Send + Sync>);

impl Listener {
    pub fn tell(&self, event: Event<'_>) {
        (self.0)(event);
    }

    pub fn notice(&self, text: &str) {
        self.tell(Event::Notice(text));
    }
}

impl Default for Listener {
    fn default() -> Self {
        Self(Arc::new(|_| {}))
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Listener")
    }
}

impl dj_sql_core::Progress for Listener {
    fn download(&self, name: &str, done: u64, total: Option<u64>) {
        self.tell(Event::Download { name, done, total });
    }
}
