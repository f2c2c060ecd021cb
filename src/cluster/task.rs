//! What an executor is asked to do, and what it says afterwards.

use std::ops::Range;
use std::path::PathBuf;

use dj_sql_store::S3Keys;
use serde::{Deserialize, Serialize};

use super::Order;
use super::depot::Extent;
use super::protocol::Round;
use crate::exec::entries::Mark;
use crate::io::outline::Inventory;
use crate::io::span::Span;
use crate::report::DeviceSummary;
use crate::resources::Rights;

/// What all tasks of a round have in common. It has the job's secrets, and is never stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub round: Round,
    /// What the client's relative paths start from.
    pub folder: PathBuf,
    pub produced_dir: Option<PathBuf>,
    pub keys: Vec<(String, S3Keys)>,
    pub rights: Rights,
    /// See [`limits::of_rows`](crate::limits::of_rows).
    pub limits: Vec<(String, usize)>,
    pub subject: Subject,
    /// For [`Task::Match`]: the keys of each part, and the number of its first row.
    pub keys_to_match: Vec<(Extent, u64)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Subject {
    /// Files whose columns are to be found.
    Files(Inventory),
    Job(Box<Charter>, Lodging),
    /// What a job has written. By then its inputs may have been replaced, so it is not planned.
    Parts(Lodging),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Charter {
    pub order: Order,
    /// That of the client's [plan](super::tree::Tree::outline).
    pub outline: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Lodging {
    pub depot: PathBuf,
    /// What the depot is [marked](super::depot::Depot::mark) with.
    pub mark: String,
}

/// Each says what it gives. Nodes are named by their numbers in the [tree](super::tree::Tree).
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Task {
    /// The [`Breaks`](crate::io::span::Breaks) in some bytes of a file of this scan, or of the subject.
    Count {
        scan: Option<usize>,
        file: usize,
        bytes: Range<u64>,
    },
    /// A [`Glimpse`](crate::io::scout::Glimpse) of the subject.
    Look(Span),
    /// Runs the node `top`, with the `feeds` in place of some nodes below it.
    Rows {
        top: usize,
        feeds: Vec<(usize, Feed)>,
        end: End,
    },
    /// Stores the rows of this node's benchmark, and gives their [`Extent`]s.
    Benchmark(usize),
    /// A [`Dealt`] of one file of saved signatures.
    DealSaved {
        dedup: usize,
        index: usize,
    },
    /// The [`Extent`] with the matches in these shares of the keys of so many `rows`.
    Match {
        dedup: usize,
        shares: Range<usize>,
        rows: u64,
    },
    /// An [`Extent`] of rulings for each of the `parts`, which come after so many `old` rows.
    Decide {
        dedup: usize,
        found: Vec<Extent>,
        old: u64,
        parts: Vec<Dealt>,
    },
    Join(Joining),
}

impl Task {
    /// What an executor's log calls it.
    pub fn activity(&self) -> &'static str {
        match self {
            Self::Count { .. } => "counting lines",
            Self::Look(_) => "finding columns",
            Self::Rows { end: End::Store(_), .. } | Self::Benchmark(_) => "storing rows",
            Self::Rows { end: End::Deal, .. } | Self::DealSaved { .. } => "signing rows",
            Self::Rows { end: End::Write, .. } => "writing rows",
            Self::Match { .. } => "matching keys",
            Self::Decide { .. } => "deciding on duplicates",
            Self::Join(_) => "joining parts",
        }
    }
}

/// One file of the job, which is to be made of its `parts`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Joining {
    pub parts: Vec<Extent>,
    pub path: PathBuf,
    pub is_parquet: bool,
    /// Whether the executor gives it its `path`. Otherwise it is reported as [`Made`].
    pub publishes: bool,
}

/// Where the rows of a node come from in one task.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Feed {
    Scanned(Span),
    Stored(Vec<Extent>),
    Judged(Vec<Judged>),
    /// The node reads its own input, and has these rows as its benchmark.
    Benchmark(Vec<Extent>),
}

/// A part of a deduplicator's rows, and the rulings on them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Judged {
    pub stored: Extent,
    pub rulings: Extent,
    pub first_row: u64,
    /// Where they were scanned, if that is known.
    pub span: Option<Span>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum End {
    /// It stores the rows, and gives their [`Extent`]s: one, or those of tasks of this size.
    Store(Option<Sizing>),
    /// The node is a deduplicator, of whose input it gives a [`Dealt`].
    Deal,
    /// The node writes files, and it gives nothing.
    Write,
}

/// What is kept of one part of a deduplicator's input.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dealt {
    pub rows: u64,
    pub stored: Extent,
    pub keys: Extent,
    /// In the order of [`Sheet::ALL`](crate::exec::dedup::Sheet::ALL).
    pub sheets: [Extent; 3],
}

/// How large tasks are. That does not depend on the executors, so neither do a model's batches.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Sizing {
    pub chosen: Option<u64>,
    /// Whether a row takes a model, a server or a decoder.
    pub is_slow: bool,
}

impl Sizing {
    /// The client and the scheduler hold something of every task in a round.
    const MOST_TASKS: u64 = 1 << 14;

    /// The bytes of each, for so many in all.
    pub fn bytes(self, total: u64) -> u64 {
        let (tasks, least, most) =
            if self.is_slow { (256, 32 << 10, 64 << 20) } else { (64, 1 << 20, 512 << 20) };
        self.chosen
            .unwrap_or((total / tasks).clamp(least, most))
            .max(total / Self::MOST_TASKS)
            .max(1)
    }
}

/// Where runs of `sizes` end that have about `wanted` bytes each. There is at least one.
pub fn runs(sizes: impl Iterator<Item = u64>, wanted: u64) -> Vec<usize> {
    let (mut ends, mut filled, mut count) = (Vec::new(), 0, 0);
    for size in sizes {
        // One that is nearly full would otherwise get twice its share.
        if filled > 0 && filled + size.div_ceil(2) > wanted {
            ends.push(count);
            filled = 0;
        }
        filled += size;
        count += 1;
    }
    ends.push(count);
    ends
}

/// What one stage has counted in one task.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Book {
    pub node: usize,
    pub mark: Mark,
    pub devices: Vec<DeviceSummary>,
    pub rejections: Extent,
    pub notes: Extent,
}

/// An output, or a part of one, that does not have its name yet.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Made {
    pub file: Extent,
    pub path: PathBuf,
    /// What counts towards the size of a shard.
    pub plain_bytes: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// What the task gives.
    pub product: serde_json::Value,
    pub books: Vec<Book>,
    pub made: Vec<Made>,
    /// The rows that have passed all its steps.
    pub kept: u64,
    pub notices: Vec<String>,
    /// What it has added to the job's [counters](crate::exec::host::counters).
    pub llm: [u64; 6],
    /// Whether an earlier attempt has done it.
    pub is_reused: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_near_the_size_and_leave_nothing_out() {
        let ends = |sizes: &[u64]| runs(sizes.iter().copied(), 10);
        assert_eq!(ends(&[9, 9, 11, 3, 3, 3, 3, 40, 1]), [1, 2, 3, 6, 7, 8, 9]);
        assert_eq!(ends(&[0, 0]), [2]);
        assert_eq!(ends(&[]), [0]);
    }

    #[test]
    fn a_petabyte_has_no_more_tasks_than_a_round_can_hold() {
        let sizing = Sizing { chosen: Some(1), is_slow: false };
        assert_eq!((1 << 50) / sizing.bytes(1 << 50), Sizing::MOST_TASKS);
        assert_eq!(Sizing { chosen: None, ..sizing }.bytes(1 << 30), 16 << 20);
    }
}
