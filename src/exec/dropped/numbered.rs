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
/// The file's ordinal from 1, or 0 without an id. Then the position and the line.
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
        let words = |id: RowId| [u64::from(id.file) + 1, id.position, id.line];
        let all: Vec<u64> =
            rows.flat_map(|row| RowId::at(ids, row).map_or([0; 3], words)).collect();
        self.ids.write_numbers(first * WORDS, &all).map_err(|error| self.folder.error(error))
    }

    pub fn ids(&self, rows: Range<u64>) -> Result<Vec<Option<RowId>>> {
        let words = self.ids.read_numbers(rows.start * WORDS..rows.end * WORDS);
        let id = |&[file, position, line]: &[u64; 3]| {
            Some(RowId { file: file.checked_sub(1)? as u32, position, line })
        };
        Ok(words.map_err(|error| self.folder.error(error))?.as_chunks().0.iter().map(id).collect())
    }
}
