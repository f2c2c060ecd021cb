//! Packs rows as the samples of a WebDataset, and rejects those whose files cannot be read.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Schema;
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::Export;
use crate::exec::dropped::Kind;
use crate::exec::ledger::{Cause, Tally};
use crate::io::output::Output;
use crate::io::row_id::RowId;
use crate::io::webdataset::{Packed, Packer, Rows};
use crate::io::write_error;
use crate::pool::{BATCH_BYTES, Flow, Piece};

/// One thread reads the files of so many rows, while others read those of the next.
const ROWS_WITH_FILES: usize = 16;

impl Export {
    /// The samples of `batches`, which have this `schema`. It counts them as they leave.
    pub(super) fn pack(
        self: &Arc<Self>,
        batches: Flow<RecordBatch>,
        schema: &Schema,
        output: &Output,
    ) -> Flow<Packed> {
        let packer = Arc::new(Packer::new(self.contents.layout.clone(), schema));
        let (stage, path) = (self.clone(), output.path.clone());
        let pieces = batches.map_ok(move |batch| {
            let rows = batch.num_rows();
            let step = if packer.reads_files() { ROWS_WITH_FILES } else { rows.max(1) };
            // Even a batch without rows leaves its mark.
            let starts = (0..rows.max(1)).step_by(step);
            let (stage, packer, path) = (stage.clone(), packer.clone(), path.clone());
            stream::iter(starts.map(move |start| {
                let (stage, packer, path) = (stage.clone(), packer.clone(), path.clone());
                let batch = batch.slice(start, step.min(rows - start));
                Ok(Box::new(Packing { stage, packer, path, batch, rows: None, next: Some(0) })
                    as Piece<_>)
            }))
        });
        let stage = self.clone();
        let count = move |packed: Result<(Packed, Tally)>| {
            let (Packed { batch, drafts }, tally) = packed?;
            Ok(Packed { batch: stage.ledger.record((batch, tally))?, drafts })
        };
        self.pool().read_ahead(pieces.try_flatten().boxed(), 2).map(count).boxed()
    }
}

/// Gives the samples of a batch in runs that are bounded by their bytes.
struct Packing {
    stage: Arc<Export>,
    packer: Arc<Packer>,
    /// The output's, for messages.
    path: PathBuf,
    batch: RecordBatch,
    rows: Option<Rows>,
    /// The first row of the next run, if there is one.
    next: Option<usize>,
}

impl Packing {
    fn run(&mut self, first: usize) -> Result<(Packed, Tally)> {
        let Self { stage, packer, batch, .. } = self;
        let rows = match &self.rows {
            Some(rows) => rows,
            None => self.rows.insert(packer.prepare(batch.clone())?),
        };
        let (job, ids) = (&stage.ledger.job, RowId::column_in(batch));
        let (mut drafts, mut is_kept, mut rejected, mut bytes) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        for row in first..batch.num_rows() {
            if bytes >= BATCH_BYTES {
                self.next = Some(row);
                break;
            }
            let id = RowId::at(ids, row);
            let folder = packer.reads_files().then(|| stage.folders.of_row(id, job)).flatten();
            let draft = packer.draft(rows, row, folder.as_deref(), job.access())?;
            is_kept.push(draft.is_ok());
            match draft {
                Ok(draft) => bytes += drafts.push_mut(draft).bytes(),
                // The row goes on, so it cannot count as rejected.
                Err(reason) if stage.destination.passes_rows() => {
                    return Err(write_error(&self.path, reason));
                }
                Err(reason) => rejected.push((id, Cause::Unreadable, reason)),
            }
        }
        let taken = batch.slice(first, is_kept.len());
        let mut tally = Tally { rejected, ..Tally::new(taken.num_rows(), 0) };
        if stage.settles_rows() {
            tally.note_all(Kind::Settled, &taken);
        }
        let batch = filter_record_batch(&taken, &BooleanArray::from(is_kept))?;
        Ok((Packed { batch, drafts }, tally))
    }
}

impl Iterator for Packing {
    type Item = Result<(Packed, Tally)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next.take().map(|first| self.run(first))
    }
}
