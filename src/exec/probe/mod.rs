//! Runs a job's plan on some of its rows, to see what becomes of them. Nothing of it is kept.

mod aside;
mod findings;
mod sighting;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::Result;

pub use aside::{needs_all_rows, set_aside};
pub use findings::{Findings, Observed, Part};
pub use sighting::{Seen, Shown, Sighting, watch, watch_rewriting};

use super::job::Job;
use crate::io::batch;
use crate::io::picks::Picks;
use crate::io::row_id::RowId;
use crate::lock;

#[derive(Debug)]
pub enum Mode {
    /// The job runs as it would, and writes to the probe's folder.
    Rehearse,
    /// Each row is shown at each step that it reaches. Steps that compare rows let all pass, unless
    /// the plan [needs all rows](needs_all_rows) and so runs in full.
    Follow,
    /// No step removes a row, so each filter measures all. Steps that compare rows, and those that
    /// make new ones, see only the rows that would reach them. Rows go by their [`Serial`]s.
    Survey {
        /// The numbers that the first section's rows get, if they are not to count from 0.
        numbers: Option<Vec<u32>>,
        /// The rows that are shown at each step.
        shown: HashSet<Serial>,
        /// The column whose size stands for a row's.
        text: String,
    },
}

/// A row of a survey. A section ends with a step that makes new rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Serial {
    pub section: u32,
    pub row: u32,
}

impl Serial {
    /// It travels in the place of the position.
    pub fn of(id: RowId) -> Self {
        Self { section: (id.position >> 32) as u32, row: id.position as u32 }
    }
}

/// A job is a probe if its session has one among its extensions.
#[derive(Debug)]
pub struct Probe {
    pub picks: Arc<Picks>,
    pub mode: Mode,
    /// Holds all that the job writes.
    folder: PathBuf,
    /// Whether it reads all rows, and not only the picks. Known once it is planned.
    pub is_whole: OnceLock<bool>,
    /// For each section of a survey, where its rows came from.
    origins: Mutex<Vec<Vec<RowId>>>,
    /// The bytes of the text of each row of the first section, or 0.
    sizes: Mutex<Vec<u32>>,
    /// The rows of a survey that a job would have dropped or rejected by now.
    gone: Mutex<HashSet<Serial, foldhash::fast::RandomState>>,
    /// The rows that are followed, and have reached the output.
    arrived: Mutex<Vec<RowId>>,
    /// What a rehearsal took to write its output.
    pub writing: Mutex<Duration>,
    pub findings: Mutex<Option<Findings>>,
}

impl Probe {
    pub fn new(picks: Arc<Picks>, mode: Mode, folder: PathBuf) -> Self {
        let (is_whole, origins, sizes, gone, arrived, writing, findings) = Default::default();
        Self { picks, mode, folder, is_whole, origins, sizes, gone, arrived, writing, findings }
    }

    pub fn reads_all(&self) -> bool {
        self.is_whole.get() == Some(&true)
    }

    pub fn is_survey(&self) -> bool {
        matches!(self.mode, Mode::Survey { .. })
    }

    /// The folder for the job's output.
    pub fn output_folder(&self) -> PathBuf {
        self.folder.join("output")
    }

    /// Where a file goes that the job writes on the side.
    pub fn side_path(&self, path: &Path) -> PathBuf {
        let hash = xxhash_rust::xxh3::xxh3_64(path.as_os_str().as_encoded_bytes());
        self.folder.join(format!("{hash:x}")).join(path.file_name().unwrap_or_default())
    }

    /// `batch`, as the next rows of a survey's `section`.
    pub fn number(&self, section: u32, batch: RecordBatch) -> Result<RecordBatch> {
        let (Mode::Survey { numbers, text, .. }, Some(column)) =
            (&self.mode, RowId::find(batch.schema_ref()))
        else {
            return Ok(batch);
        };
        let (mut origins, ids) = (lock(&self.origins), batch.column(column));
        let sections = origins.len().max(section as usize + 1);
        origins.resize_with(sections, Vec::new);
        let mut positions = Vec::with_capacity(ids.len());
        for id in (0..ids.len()).map(|row| RowId::at(Some(ids), row).unwrap_or_default()) {
            let (old, count) = (Serial::of(id), origins[section as usize].len());
            let earlier = || origins.get(old.section as usize)?.get(old.row as usize).copied();
            let origin = if section == 0 { id } else { earlier().unwrap_or_default() };
            origins[section as usize].push(origin);
            let given = numbers.as_ref().filter(|_| section == 0).and_then(|it| it.get(count));
            positions
                .push(u64::from(section) << 32 | given.map_or(count as u64, |it| (*it).into()));
        }
        if section == 0 {
            let size = |row| {
                batch
                    .column_by_name(text)
                    .map_or(0, |it| batch::column_bytes(&it.slice(row, 1)).saturating_sub(4))
            };
            lock(&self.sizes).extend((0..ids.len()).map(|row| size(row) as u32));
        }
        let mut columns = batch.columns().to_vec();
        columns[column] = RowId::with_positions(ids, positions);
        batch::assemble(batch.schema(), columns, batch.num_rows())
    }

    /// Hears that `job` would write the rows of `batch`.
    pub fn arrive(&self, batch: &RecordBatch, job: &Job) {
        if !self.is_survey() {
            lock(&self.arrived).extend(RowId::each(batch).flatten().filter(|id| job.shows(*id)));
        }
    }

    /// Hears that a job would have lost these rows.
    pub fn lose(&self, rows: impl Iterator<Item = RowId>) {
        lock(&self.gone).extend(rows.map(Serial::of));
    }

    /// Whether a job would still have each of the rows.
    fn remaining(&self, ids: &ArrayRef) -> Vec<bool> {
        let gone = lock(&self.gone);
        let is_gone =
            |row| RowId::at(Some(ids), row).is_some_and(|id| gone.contains(&Serial::of(id)));
        (0..ids.len()).map(|row| !is_gone(row)).collect()
    }
}
