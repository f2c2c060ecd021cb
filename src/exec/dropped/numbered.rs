//! The ids of the rows that have gone into a stage, for one that decides only at the end.

use std::ops::Range;

use arrow::array::ArrayRef;
use datafusion::common::Result;
use dj_sql_dedup::{Scratch, Table};

use crate::exec::job::{Cancel, Job};
use crate::io::row_id::RowId;
use crate::resources::TempDir;

/// What is held of them before they spill.
const MEMORY_BYTES: usize = 24 << 20;
const WORDS: u64 = 3;

pub struct Numbered {
    ids: Table,
    folder: TempDir,
}

impl Numbered {
    /// `None` if the job does not note what it drops.
    pub fn new(job: &Job, cancel: &Cancel) -> Option<Self> {
        let folder = job.resources.storage.temp_dir.clone();
        job.notes_drops.then(|| Self { ids: Self::table(job, cancel), folder })
    }

    /// For anything else that is to be known of each row.
    pub fn table(job: &Job, cancel: &Cancel) -> Table {
        let memory = job.resources.budget(MEMORY_BYTES, 64);
        Table::new(&Scratch::new(job.workspace(memory, &cancel.0)), memory)
    }

    /// Takes these rows of `ids` for those from the `first` on.
    pub fn add(
        &self,
        first: u64,
        ids: Option<&ArrayRef>,
        rows: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let all: Vec<u64> = rows.flat_map(|row| RowId::to_words(RowId::at(ids, row))).collect();
        self.add_words(first, &all)
    }

    /// Likewise for ids [as words](RowId::to_words).
    pub fn add_words(&self, first: u64, all: &[u64]) -> Result<()> {
        self.ids.write_numbers(first * WORDS, all).map_err(|error| self.folder.error(error))
    }

    pub fn ids(&self, rows: Range<u64>) -> Result<Vec<Option<RowId>>> {
        let words = self.ids.read_numbers(rows.start * WORDS..rows.end * WORDS);
        let words = words.map_err(|error| self.folder.error(error))?;
        Ok(words.as_chunks().0.iter().copied().map(RowId::from_words).collect())
    }
}
