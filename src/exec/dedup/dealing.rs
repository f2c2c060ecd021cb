//! The first phase on a cluster: the signatures of some rows become keys, in shares for others to match.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Mutex};

use arrow::array::{Array, AsArray, RecordBatch};
use datafusion::common::{DataFusionError, Result, exec_datafusion_err, internal_datafusion_err};
use dj_sql_dedup::{Dealer, signature_bytes};

use super::clusters::{self, bytes_of, open_saved};
use super::{Collector, DECIDING_BYTES, Dedup};
use crate::exec::job::Cancel;
use crate::io::row_id::RowId;
use crate::lock;
use crate::pool::Flow;

/// What is written of each row beside its keys, in the rows' order. Each is empty unless it is needed.
#[derive(Debug, Clone, Copy)]
pub enum Sheet {
    /// [As words](RowId::to_words), for the ledger.
    Ids,
    Ranks,
    /// For `save_signatures`.
    Signatures,
}

impl Sheet {
    pub const ALL: [Self; 3] = [Self::Ids, Self::Ranks, Self::Signatures];
}

pub struct Dealing {
    stage: Arc<Dedup>,
    /// That of a signature, unless it varies.
    width: Option<usize>,
    dealer: Dealer,
    /// The rows so far, and the sheets.
    written: Mutex<(u64, [BufWriter<File>; 3])>,
}

fn failed(error: io::Error) -> DataFusionError {
    exec_datafusion_err!("cannot write the keys of a deduplicator: {error}")
}

impl Dealing {
    pub fn new(stage: Arc<Dedup>, sheets: [File; 3], cancel: &Cancel) -> Result<Arc<Self>> {
        let method = stage.method()?;
        let dealer = Dealer::new(method, stage.ledger.job.workspace(DECIDING_BYTES, &cancel.0));
        let written = Mutex::new((0, sheets.map(BufWriter::new)));
        Ok(Arc::new(Self { stage, width: signature_bytes(method), dealer, written }))
    }

    /// Takes the rows of the stage's input, and gives what must be stored of them.
    pub fn take(self: &Arc<Self>, batches: Flow<RecordBatch>) -> Flow<RecordBatch> {
        self.stage.collect(batches, self.clone())
    }

    /// Takes the rows of one of the [saved files](Dedup::saved_files) instead.
    pub fn take_saved(&self, index: usize) -> Result<()> {
        let saved = open_saved(&self.stage.call)?.into_iter().nth(index).zip(self.width);
        let ((_, signatures), width) =
            saved.ok_or_else(|| internal_datafusion_err!("there are no such signatures"))?;
        for bytes in signatures {
            let (bytes, rows) = (bytes?, &mut lock(&self.written).0);
            self.dealer.add(*rows, &bytes, None).map_err(failed)?;
            *rows += (bytes.len() / width) as u64;
        }
        Ok(())
    }

    /// Writes the shares, and then where each starts and the last ends. Gives the number of rows.
    pub fn finish(&self, keys: File) -> Result<u64> {
        self.stage.tell_of_signing();
        let (mut keys, (rows, sheets)) = (BufWriter::new(keys), &mut *lock(&self.written));
        let offsets = self.stage.ledger.timed(|| self.dealer.finish(&mut keys)).map_err(failed)?;
        offsets.iter().try_for_each(|it| keys.write_all(&it.to_le_bytes())).map_err(failed)?;
        sheets.iter_mut().chain([&mut keys]).try_for_each(Write::flush).map_err(failed)?;
        Ok(*rows)
    }
}

impl Collector for Dealing {
    fn add(&self, first_row: u64, batch: &RecordBatch) -> Result<()> {
        let signatures = batch.column(self.stage.columns.signature);
        let Some(width) = self.width else {
            let lines = signatures.as_binary::<i64>().iter();
            return self.dealer.add_lines(first_row, lines).map_err(failed);
        };
        let (bytes, valid) = (bytes_of(signatures), clusters::validity(signatures));
        let bytes = &bytes[..signatures.len() * width];
        self.dealer.add(first_row, bytes, valid.as_deref()).map_err(failed)
    }

    fn follow(&self, batch: &RecordBatch) -> Result<()> {
        let Dedup { call, columns, .. } = &*self.stage;
        let (rows, [ids, ranks, saved]) = &mut *lock(&self.written);
        *rows += batch.num_rows() as u64;
        let Some(width) = self.width else { return Ok(()) };
        if self.stage.notes_stayers() {
            let column = columns.row_id.map(|column| batch.column(column));
            let mut words =
                (0..batch.num_rows()).flat_map(|row| RowId::to_words(RowId::at(column, row)));
            words.try_for_each(|word| ids.write_all(&word.to_le_bytes())).map_err(failed)?;
        }
        if let Some(all) = clusters::ranks(call, columns, batch)? {
            ranks.write_all(all.as_flattened()).map_err(failed)?;
        }
        if call.selection.save_signatures.is_some() {
            let signatures = batch.column(columns.signature);
            clusters::each_valid(signatures, width, |it| saved.write_all(it)).map_err(failed)?;
        }
        Ok(())
    }
}
