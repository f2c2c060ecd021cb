//! The counts, the rejected rows and the notes of one stage, as they are and as they were.

use std::collections::VecDeque;
use std::io;
use std::ops::{Deref, DerefMut};

use datafusion::common::Result;
use serde::{Deserialize, Serialize};

use super::dropped::Note;
use super::ledger::{Counts, QUOTED_REJECTIONS};
use super::probe::Observed;
use super::tape::Tape;
use crate::io::Place;
use crate::io::row_id::RowId;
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
    /// The bytes of all notes.
    pub noted: u64,
    /// Where a source's next batch starts.
    pub place: Place,
}

impl Mark {
    /// For an export, which can still reject the rows that it packs as samples.
    pub fn rows_written(&self) -> u64 {
        self.rows_in - self.rejected
    }

    /// Adds the counts of later rows, which have gone through the same stage elsewhere.
    pub fn add(&mut self, more: &Self) {
        self.started |= more.started;
        self.rows_in += more.rows_in;
        self.rows_out += more.rows_out;
        self.rejected += more.rejected;
        self.steps.iter_mut().zip(&more.steps).for_each(|(total, counts)| total.add(counts));
        let room = QUOTED_REJECTIONS.saturating_sub(self.first_rejections.len());
        self.first_rejections.extend(more.first_rejections.iter().take(room).cloned());
    }
}

#[derive(Debug, Default)]
pub struct Entries {
    now: Mark,
    /// For a stage whose one step runs on devices.
    pub devices: Vec<DeviceSummary>,
    /// All rejections as JSON lines, if the job keeps records.
    pub rejections: Tape,
    pub notes: Tape,
    /// What a probe has seen of each step, and the rows that it has seen without a text.
    pub observed: Vec<Observed>,
    pub textless: Vec<RowId>,
    /// Whether the accounts have been drawn up. After a limit, the stage may still be running.
    pub is_closed: bool,
    /// Where a source is to go on.
    pub start: Option<Place>,
    /// Whether it is the source of a resumable run of stages with a slow one among them.
    pub feeds_a_slow_stage: bool,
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
            observed: (0..steps).map(|_| Observed::default()).collect(),
            ..Self::default()
        }
    }

    pub fn spool(
        &mut self,
        rejections: &[Rejection],
        notes: &[Note],
        folder: &TempDir,
    ) -> Result<()> {
        let mut bytes = Vec::new();
        for rejection in rejections {
            serde_json::to_writer(&mut bytes, rejection).map_err(io::Error::from)?;
            bytes.push(b'\n');
        }
        self.now.spooled += self.rejections.append(&bytes, folder)?;
        bytes.clear();
        notes.iter().for_each(|note| note.encode(&mut bytes));
        self.now.noted += self.notes.append(&bytes, folder)?;
        Ok(())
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
        self.rejections.restore(mark.spooled)?;
        self.notes.restore(mark.noted)?;
        (self.start, self.now) = (Some(mark.place), mark);
        Ok(())
    }
}
