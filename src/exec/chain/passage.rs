//! Follows the rows of one batch through a chain, whose columns may not keep their ids.

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;

use crate::exec::dropped::{Gauge, Measured, Note};
use crate::exec::ledger::Tally;
use crate::io::batch;
use crate::io::row_id::RowId;

pub struct Passage {
    pub tally: Tally,
    /// Those of the rows that came in.
    ids: Option<ArrayRef>,
    /// For each row that is left, its index among those. `None` if drops are not noted.
    rows: Option<Vec<usize>>,
    dropped: Vec<(usize, Note)>,
}

impl Passage {
    pub fn new(tally: Tally, ids: Option<ArrayRef>, notes_drops: bool) -> Self {
        let rows = notes_drops.then(|| (0..tally.rows_in).collect());
        Self { tally, ids, rows, dropped: Vec::new() }
    }

    pub fn notes_drops(&self) -> bool {
        self.rows.is_some()
    }

    pub fn id(&self, row: usize) -> Option<RowId> {
        RowId::at(self.ids.as_ref(), self.rows.as_ref()?[row])
    }

    /// Notes that `step` drops one of the rows that are left.
    pub fn note(&mut self, step: usize, row: usize, gauge: Option<&Gauge>, measured: &Measured) {
        if let Some(rows) = &self.rows {
            let breach = gauge.map(|gauge| gauge.breach(measured)).unwrap_or_default();
            self.dropped.push((rows[row], Note::dropped(step, self.id(row), breach)));
        }
    }

    /// Hears which of the rows that were left still are.
    pub fn keep(&mut self, kept: &BooleanArray) {
        let mut kept = kept.values().iter();
        self.rows.iter_mut().for_each(|rows| rows.retain(|_| kept.next() == Some(true)));
    }

    /// `batch` with `column` added, which gives it `schema`, and with only the rows that are `kept`.
    pub fn extend(
        &mut self,
        batch: &RecordBatch,
        schema: &SchemaRef,
        column: ArrayRef,
        kept: Vec<bool>,
    ) -> Result<RecordBatch> {
        let (columns, kept) = ([batch.columns(), &[column]].concat(), kept.into());
        self.keep(&kept);
        Ok(filter_record_batch(
            &batch::assemble(schema.clone(), columns, batch.num_rows())?,
            &kept,
        )?)
    }

    /// The notes are in the order of their rows, which does not depend on how batches are cut.
    pub fn finish(mut self) -> Tally {
        self.dropped.sort_by_key(|(row, _)| *row);
        self.tally.notes.extend(self.dropped.into_iter().map(|(_, note)| note));
        self.tally
    }
}
