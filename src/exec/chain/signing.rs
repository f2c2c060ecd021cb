//! A deduplicator's signatures. They are computed for a whole batch, to fill the SIMD lanes.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{is_not_null, not, nullif};
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use dj_sql_core::{Signed, Signer};

use super::passage::Passage;
use crate::exec::ledger::Cause;
use crate::exec::operands::{Operands, Physical};
use crate::io::row_id::RowId;
use crate::operators::Call;

pub struct Signing {
    pub call: Arc<Call>,
    pub signer: Arc<dyn Signer>,
    pub operands: Operands<Physical>,
    /// The input's columns, and the signature.
    pub schema: SchemaRef,
    pub step: usize,
}

impl Signing {
    pub fn run(&self, batch: &RecordBatch, passage: &mut Passage) -> Result<RecordBatch> {
        let (started, rows) = (Instant::now(), batch.num_rows());
        if rows == 0 {
            return Ok(RecordBatch::new_empty(self.schema.clone()));
        }
        let value_type = self.signer.method().signature_type();
        let Operands { input, guards, known, row_id, .. } =
            self.operands.evaluate(&self.call, &value_type, batch)?;
        let mask = guards.first().map(|mask| mask.as_boolean());
        let texts = mask.map_or(Ok(input.clone()), |mask| nullif(&input, &not(mask)?))?;
        let Signed { mut signatures, rejected } = self.signer.sign(texts.as_string_view());
        if let Some(known) = known {
            signatures = zip(&is_not_null(&known)?, &known, &signatures)?;
        }
        let mut kept = vec![true; signatures.len()];
        for (row, why) in rejected {
            kept[row] = false;
            let id = RowId::at(row_id.as_ref(), row);
            passage.tally.rejected.push((id, Cause::Step(self.step), why.to_string()));
        }
        let counts = &mut passage.tally.steps[self.step];
        counts.rows_in += mask.map_or(rows, BooleanArray::true_count) as u64;
        counts.time += started.elapsed();
        passage.extend(batch, &self.schema, signatures, kept)
    }
}
