//! The counts and the rejected rows of one stage, as they are and as they were.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use datafusion::common::Result;
use serde::{Deserialize, Serialize};

use super::ledger::Counts;
use crate::io::output::Written;
use crate::io::{Place, write_error};
use crate::report::{DeviceSummary, Rejection};
use crate::resources::TempDir;

/// A stage's counts at one moment.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Mark {
    pub started: bool,
    pub rows_in: u64,
    pub rows_out: u64,
    pub rejected: u64,
    pub steps: Vec<Counts>,
    pub first_rejections: Vec<Rejection>,
    /// The bytes of all rejections.
    pub spooled: u64,
    /// Where a source's next batch starts.
    pub place: Place,
}

#[derive(Debug, Default)]
pub struct Entries {
    now: Mark,
    /// For a stage whose one step runs on devices.
    pub devices: Vec<DeviceSummary>,
    /// All rejections as JSON lines, if the job keeps records. Each stage has its own file, so
    /// that their order does not depend on which stage runs first.
    spool: Option<File>,
    /// Where that is, if it must outlast the process.
    pub spool_path: Option<PathBuf>,
    /// Where a source is to go on.
    pub start: Option<Place>,
    /// Whether it is the source of a resumable run of stages with a model among them.
    pub feeds_a_model: bool,
    /// One for each batch that may still be on its way, if they are wanted.
    marks: Option<VecDeque<Mark>>,
    /// Whether it is a source that has given its last row.
    pub is_drained: bool,
}

impl Deref for Entries {
    type Target = Mark;

    fn deref(&self) -> &Mark {
        &self.now
    }
}

impl DerefMut for Entries {
    fn deref_mut(&mut self) -> &mut Mark {
        &mut self.now
    }
}

impl Entries {
    pub fn new(steps: usize) -> Self {
        Self {
            now: Mark { steps: vec![Counts::default(); steps], ..Mark::default() },
            ..Self::default()
        }
    }

    pub fn spool(&mut self, rejections: &[Rejection], folder: &TempDir) -> Result<()> {
        if rejections.is_empty() {
            return Ok(());
        }
        let mut append = || -> io::Result<()> {
            let spool = match (&mut self.spool, &self.spool_path) {
                (Some(spool), _) => spool,
                (none, Some(path)) => none.insert(Written::reopen(path, 0)?),
                (none, None) => none.insert(folder.file()?),
            };
            let mut lines = Vec::new();
            for rejection in rejections {
                serde_json::to_writer(&mut lines, rejection)?;
                lines.push(b'\n');
            }
            self.now.spooled += lines.len() as u64;
            spool.write_all(&lines)
        };
        append().map_err(|error| match &self.spool_path {
            Some(path) => write_error(path, error),
            None => folder.error(error),
        })
    }

    pub fn copy_rejections(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let Some(mut spool) = self.spool.take() else { return Ok(()) };
        spool.rewind()?;
        io::copy(&mut spool, out).map(drop)
    }

    pub fn mark(&self) -> Mark {
        self.now.clone()
    }

    pub fn keep_marks(&mut self) {
        self.marks = Some(VecDeque::new());
    }

    /// Call it when all that has come in is counted, and has gone out.
    pub fn leave_mark(&mut self) {
        self.marks.iter_mut().for_each(|marks| marks.push_back(self.now.clone()));
    }

    /// The latest mark at which so many rows had gone out. Those before it are forgotten.
    pub fn mark_at(&mut self, rows_out: u64) -> Option<Mark> {
        let marks = self.marks.as_mut()?;
        marks.drain(..marks.partition_point(|mark| mark.rows_out <= rows_out).saturating_sub(1));
        marks.front().filter(|mark| mark.rows_out == rows_out).cloned()
    }

    pub fn restore(&mut self, mark: Mark) -> io::Result<()> {
        if mark.steps.len() != self.steps.len() {
            return Err(io::Error::other("it is damaged. Remove it to start afresh."));
        }
        let path = self.spool_path.as_ref().filter(|_| mark.spooled > 0);
        self.spool = path.map(|path| Written::reopen(path, mark.spooled)).transpose()?;
        (self.start, self.now) = (Some(mark.place), mark);
        Ok(())
    }
}
