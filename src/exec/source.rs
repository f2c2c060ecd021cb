//! Counts the batches of a source as they leave it, and notes where the next one starts.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::dropped::Kind;
use super::ledger::{Cause, Tally};
use super::stage::Stage;
use crate::io::{Place, Scanned};
use crate::pool::Flow;

/// A model can take minutes over a batch, so one that is resumable gets it in slices. They grow to
/// one part in `GROWTH` of the rows so far, which is all that a stop then costs.
const FIRST_SLICE_ROWS: u64 = 32;
const GROWTH: u64 = 16;

/// The rows of `scanned`, which is what the source of `stage` gives from `start` on.
pub fn emit(stage: Arc<dyn Stage>, mut start: Place, scanned: Flow<Scanned>) -> Flow<RecordBatch> {
    let source = stage.clone();
    let end = stream::iter(std::iter::from_fn(move || {
        source.ledger().entries().is_drained = true;
        None
    }));
    let slices = move |Scanned { batch, mut unreadable, next }| {
        let (stage, place) = (stage.clone(), std::mem::replace(&mut start, next));
        if place.taken > 0 {
            unreadable.clear();
        }
        let mut taken = Some(place.taken.min(batch.num_rows()));
        stream::iter(std::iter::from_fn(move || -> Option<Result<RecordBatch>> {
            let (first, ledger) = (taken?, stage.ledger());
            let mut entries = ledger.entries();
            let most = (entries.rows_out / GROWTH).max(FIRST_SLICE_ROWS) as usize;
            let rows = (batch.num_rows() - first).min(if entries.feeds_a_slow_stage {
                most
            } else {
                usize::MAX
            });
            taken = Some(first + rows).filter(|taken| *taken < batch.num_rows());
            entries.place = taken.map_or(next, |taken| Place { taken, ..place });
            drop(entries);
            let mut tally = Tally::new(rows + unreadable.len(), 0);
            let rejected =
                unreadable.drain(..).map(|(row, why)| (Some(row), Cause::Unreadable, why));
            tally.rejected.extend(rejected);
            let slice = batch.slice(first, rows);
            if stage.reading().is_some() && ledger.job.follows_every_row() {
                tally.note_all(Kind::Read, &slice);
            }
            Some(ledger.record((slice, tally)))
        }))
    };
    scanned.map_ok(slices).try_flatten().chain(end).boxed()
}
