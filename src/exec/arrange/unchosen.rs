//! The rows that a selector leaves out. They are those that went in and have not come out.

use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::ArrayRef;
use datafusion::common::Result;
use dj_sql_core::Rule;
use dj_sql_dedup::Table;

use crate::exec::dropped::{Breach, Note, Numbered};
use crate::exec::job::{Cancel, Job};
use crate::exec::ledger::{Ledger, Tally};
use crate::resources::TempDir;

/// How many rows are looked at in one go.
const RUN_ROWS: u64 = 8192;

pub struct Unchosen {
    numbered: Numbered,
    /// For each row, the bits of the number that it is ranked by, or of NaN.
    values: Table,
    /// A byte for each row.
    chosen: Table,
    count: AtomicU64,
    /// The row that came out last, if its value is what the others fall short of.
    last: Option<AtomicU64>,
    folder: TempDir,
}

impl Unchosen {
    /// `None` if there is nothing to note.
    pub fn new(job: &Job, rule: &Rule, cancel: &Cancel) -> Option<Self> {
        Some(Self {
            numbered: Numbered::new(job, cancel).filter(|_| *rule != Rule::Group)?,
            values: Numbered::table(job, cancel),
            chosen: Numbered::table(job, cancel),
            count: AtomicU64::new(0),
            last: matches!(rule, Rule::Top { .. }).then(|| AtomicU64::new(u64::MAX)),
            folder: job.resources.storage.temp_dir.clone(),
        })
    }

    /// Hears that these `rows` of a batch go in next.
    pub fn add(&self, ids: Option<&ArrayRef>, values: &[f64], rows: &[usize]) -> Result<()> {
        let first = self.count.fetch_add(rows.len() as u64, Ordering::Relaxed);
        let bits: Vec<u64> = rows.iter().map(|row| values[*row].to_bits()).collect();
        self.values.write_numbers(first, &bits).map_err(|error| self.folder.error(error))?;
        self.numbered.add(first, ids, rows.iter().copied())
    }

    pub fn choose(&self, row: u64) -> Result<()> {
        self.last.iter().for_each(|last| last.store(row, Ordering::Relaxed));
        self.chosen.write(row, &[1]).map_err(|error| self.folder.error(error))
    }

    /// Call it when the last row has come out.
    pub fn note(&self, ledger: &Ledger) -> Result<()> {
        let (count, failed) =
            (self.count.load(Ordering::Relaxed), |error| self.folder.error(error));
        let number = |bits: u64| Some(f64::from_bits(bits)).filter(|it| !it.is_nan());
        let bound = match self.last.as_ref().map(|last| last.load(Ordering::Relaxed)) {
            Some(row) if row < count => {
                number(self.values.read_numbers(row..row + 1).map_err(failed)?[0])
            }
            _ => None,
        };
        for start in (0..count).step_by(RUN_ROWS as usize) {
            let rows = start..count.min(start + RUN_ROWS);
            let (ids, values) =
                (self.numbered.ids(rows.clone())?, self.values.read_numbers(rows).map_err(failed)?);
            let mut chosen = vec![0; ids.len()];
            self.chosen.read(start, &mut chosen).map_err(failed)?;
            let left = ids.into_iter().zip(values).zip(chosen).filter(|(_, chosen)| *chosen == 0);
            let notes = left.map(|((id, bits), _)| {
                Note::dropped(0, id, Breach { value: number(bits), bound, rule: None })
            });
            ledger.count(Tally { notes: notes.collect(), ..Tally::default() })?;
        }
        Ok(())
    }
}
