//! What the engine tells its caller about a job.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The accounts of one job, in which `read + added - merged == kept + dropped + rejected`.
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
    /// Rows that splitting or repeating made, beyond the one that each came from.
    #[serde(skip_serializing_if = "is_zero")]
    pub added: u64,
    /// Rows that a grouper joined to an earlier one.
    #[serde(skip_serializing_if = "is_zero")]
    pub merged: u64,
    /// Rows in the result. It differs from `kept` after an aggregate, and where rows are multiplied.
    pub output: u64,
    /// The steps, in the order in which rows pass them.
    pub steps: Vec<StepSummary>,
    /// What it has asked of language models, if anything. After a resume, in the last run alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub llm: Option<LlmSummary>,
    /// The first few rejected rows.
    #[serde(skip)]
    pub first_rejections: Vec<Rejection>,
    /// Where a job that writes an output keeps `summary.json` and `rejected.jsonl`.
    #[serde(skip)]
    pub run_folder: Option<PathBuf>,
}

impl Summary {
    /// The part of all rows, from 0 to 1, that was rejected.
    pub(crate) fn rejected_share(&self) -> f64 {
        self.rejected as f64 / (self.read + self.added).max(1) as f64
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// What one step of a job did.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StepSummary {
    /// The operator's Data-Juicer name if it has one, else its SQL name, or `WHERE` and a predicate.
    pub op: String,
    /// Rows that reached it.
    pub rows_in: u64,
    /// Rows that left it.
    pub rows_out: u64,
    /// Its part of [`Summary::added`].
    #[serde(skip_serializing_if = "is_zero")]
    pub added: u64,
    /// Its part of [`Summary::merged`].
    #[serde(skip_serializing_if = "is_zero")]
    pub merged: u64,
    /// Time spent in it, added up over threads or partitions.
    pub seconds: f64,
    /// For a model, what it did on each device.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<DeviceSummary>,
}

/// What one step did on one device.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceSummary {
    /// `cpu`, or such as `cuda:0`. On a cluster, ` on ` and its host follow.
    pub device: String,
    /// Rows that it ran.
    pub rows: u64,
    /// Batches that it ran.
    pub batches: u64,
    /// The texts or images in the smallest of those.
    pub min_batch_size: u64,
    /// The texts or images in the largest.
    pub max_batch_size: u64,
    /// Batches that failed here and were tried again.
    pub retries: u64,
    /// Time in which it had a batch. That includes loading the model.
    pub busy_seconds: f64,
    /// Time in which it had none, between the step's first batch and its last.
    pub starved_seconds: f64,
    /// Why it was given up, if it was.
    pub retired: Option<String>,
}

impl DeviceSummary {
    pub(crate) fn add(&mut self, more: Self) {
        if more.batches > 0 && (self.batches == 0 || more.min_batch_size < self.min_batch_size) {
            self.min_batch_size = more.min_batch_size;
        }
        self.max_batch_size = self.max_batch_size.max(more.max_batch_size);
        self.rows += more.rows;
        self.batches += more.batches;
        self.retries += more.retries;
        self.busy_seconds += more.busy_seconds;
        self.starved_seconds += more.starved_seconds;
        self.retired = self.retired.take().or(more.retired);
    }
}

impl fmt::Display for DeviceSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { device, rows, batches, min_batch_size: min, max_batch_size: max, .. } = self;
        write!(f, "{device}: {rows} rows in {batches} batches of {min} to {max}, ")?;
        write!(f, "{} retries, busy {:.3} s, ", self.retries, self.busy_seconds)?;
        match self.retired {
            Some(_) => f.write_str("retired"),
            None => write!(f, "starved {:.3} s", self.starved_seconds),
        }
    }
}

/// What a job has asked of language models.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LlmSummary {
    /// Requests that a server has answered.
    pub requests: u64,
    /// Requests that the cache has answered. Their tokens are not counted.
    pub cached: u64,
    /// Tries that failed, and were repeated.
    pub retries: u64,
    /// The tokens in the requests.
    pub prompt_tokens: u64,
    /// The tokens in the replies.
    pub completion_tokens: u64,
    /// Requests whose tokens are estimated, because the server did not tell them.
    pub estimated: u64,
}

impl fmt::Display for LlmSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { requests, cached, retries, prompt_tokens, completion_tokens, estimated } = self;
        let about = if *estimated > 0 { "about " } else { "" };
        write!(f, "{requests} requests, {cached} from the cache, {retries} retries, ")?;
        write!(f, "{about}{prompt_tokens} tokens in and {completion_tokens} out")
    }
}

/// A row that was set aside.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rejection {
    /// The file that it came from. Unknown after an aggregate, and for a table that is not a file.
    pub file: Option<String>,
    /// From 0: the byte offset of its line in the decompressed JSONL, or else its index in the file.
    pub position: Option<u64>,
    /// From 1: its line, if the file has lines.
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
