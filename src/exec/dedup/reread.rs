//! Reads a deduplicator's untouched columns from their files again, instead of keeping a copy.
//!
//! The checkpoint then has only the row ids and what was computed. The ids are in the order of the
//! files, so one pass joins the two.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::{concat_batches, filter_record_batch};
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt, stream};

use crate::exec::checkpoint;
use crate::exec::dispatch::Role;
use crate::exec::job::Job;
use crate::exec::scan::Reading;
use crate::exec::stage::stage_of;
use crate::io::row_id::RowId;
use crate::io::span::Span;
use crate::io::{Place, batch};
use crate::pool::{Flow, Pool};

#[derive(Clone)]
pub struct Reread {
    /// The row id, and then `columns`.
    reading: Reading,
    /// Which of the deduplicator's input columns they are.
    columns: Vec<usize>,
    start: Place,
    /// The row id's place in the checkpoint.
    stored_id: usize,
}

/// The scan below `plan` and its column that is this one of `plan`'s, if nothing has touched it.
fn origin(plan: &Arc<dyn ExecutionPlan>, column: usize) -> Option<(&Reading, usize)> {
    let (mut plan, mut column) = (plan, column);
    loop {
        let stage = stage_of(plan)?;
        if let Some(reading) = stage.reading() {
            return Some((reading, column));
        }
        column = stage.passes(column)?;
        plan = plan.children().first()?;
    }
}

impl Reread {
    /// Takes out of `stored` the columns of `input` that can be read again, if that is worthwhile.
    pub fn plan(
        input: &Arc<dyn ExecutionPlan>,
        stored: &mut Vec<usize>,
        row_id: usize,
        job: &Job,
    ) -> Option<Self> {
        let (reading, scanned_id) = origin(input, row_id)?;
        // The executors of a cluster must all decide alike, whatever memory they have.
        let is_small = reading.table.bytes() <= checkpoint::room(&job.resources) as u64;
        if is_small && matches!(job.role, Role::Whole) {
            return None;
        }
        let untouched = stored.iter().filter(|column| **column != row_id);
        let (columns, sources): (Vec<usize>, Vec<usize>) =
            untouched.filter_map(|column| Some((*column, origin(input, *column)?.1))).unzip();
        if columns.is_empty() {
            return None;
        }
        let reading = reading.project(&[&[scanned_id], &sources[..]].concat()).ok()?;
        stored.retain(|column| !columns.contains(column));
        let stored_id = stored.iter().position(|column| *column == row_id)?;
        Some(Self { reading, columns, start: Place::default(), stored_id })
    }

    /// For stored rows that have all come from `span`.
    pub fn within(&self, span: &Span) -> Result<Self> {
        let (reading, start) = self.reading.within(span)?;
        Ok(Self { reading, start, ..self.clone() })
    }

    fn changed(&self) -> DataFusionError {
        let location = &self.reading.table.location;
        exec_datafusion_err!(
            "{location} changed while it was being deduplicated, which reads it twice"
        )
    }

    /// What `then` makes of the first row's index, the stored columns and the others, in order.
    pub fn beside<T: Send + 'static>(
        &self,
        stored: Flow<RecordBatch>,
        pool: &Arc<Pool>,
        then: impl Fn(u64, RecordBatch, Vec<(usize, ArrayRef)>) -> Result<T> + Send + Sync + 'static,
    ) -> Flow<T> {
        let pairing = Pairing {
            reread: self.clone(),
            scanned: self.reading.start(self.start, pool).map_ok(|scanned| scanned.batch).boxed(),
            stored: stored.fuse(),
            rest: None,
            rows: 0,
        };
        let (pairs, reread) = (stream::try_unfold(pairing, Pairing::next).boxed(), self.clone());
        pool.map(
            pairs,
            |pair| batch::bytes(&pair.scanned),
            move |pair| {
                let stored = concat_batches(pair.stored[0].schema_ref(), &pair.stored)?;
                let mut wanted =
                    (0..stored.num_rows()).map(|row| id(&stored, reread.stored_id, row)).peekable();
                let is_wanted = |row| Some(wanted.next_if_eq(&id(&pair.scanned, 0, row)).is_some());
                let mask: BooleanArray = (0..pair.scanned.num_rows()).map(is_wanted).collect();
                if mask.true_count() != stored.num_rows() {
                    return Err(reread.changed());
                }
                let scanned = batch::release(filter_record_batch(&pair.scanned, &mask)?, 4)?;
                let columns = reread.columns.iter().copied().zip(scanned.columns()[1..].to_vec());
                then(pair.first_row, stored, columns.collect())
            },
        )
    }
}

fn id(batch: &RecordBatch, column: usize, row: usize) -> Option<(u32, u64)> {
    RowId::at(Some(batch.column(column)), row).map(|id| (id.file, id.position))
}

/// A batch of the files, and the stored rows that came from it. There is at least one.
struct Pair {
    first_row: u64,
    scanned: RecordBatch,
    stored: Vec<RecordBatch>,
}

struct Pairing {
    reread: Reread,
    scanned: Flow<RecordBatch>,
    stored: stream::Fuse<Flow<RecordBatch>>,
    /// What is left of the last stored batch.
    rest: Option<RecordBatch>,
    rows: u64,
}

impl Pairing {
    async fn next(mut self) -> Result<Option<(Pair, Self)>> {
        let (mut stored, first_row) = (Vec::new(), self.rows);
        while self.has_rest().await? {
            let scanned = self.scanned.try_next().await?.ok_or_else(|| self.reread.changed())?;
            let last = scanned.num_rows().checked_sub(1).and_then(|row| id(&scanned, 0, row));
            while self.has_rest().await? {
                let Some(rest) = self.rest.take() else { break };
                let is_in = |row: &usize| id(&rest, self.reread.stored_id, *row) <= last;
                let (count, all) =
                    ((0..rest.num_rows()).take_while(is_in).count(), rest.num_rows());
                stored.extend((count > 0).then(|| rest.slice(0, count)));
                self.rows += count as u64;
                if count < all {
                    self.rest = Some(rest.slice(count, all - count));
                    break;
                }
            }
            if !stored.is_empty() {
                return Ok(Some((Pair { first_row, scanned, stored }, self)));
            }
        }
        let has_changed = self.reread.reading.table.files.iter().any(|it| it.blob.has_changed());
        if has_changed { Err(self.reread.changed()) } else { Ok(None) }
    }

    async fn has_rest(&mut self) -> Result<bool> {
        if self.rest.is_none() {
            self.rest = self.stored.try_next().await?;
        }
        Ok(self.rest.is_some())
    }
}
