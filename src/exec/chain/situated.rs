//! An operator that needs more than its row: the row's media, its files, or a server.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use dj_sql_core::{Access, AnalyzeKernel, Document, Input, Media, OperatorError, Situation};

use super::passage::Passage;
use crate::exec::job::Job;
use crate::exec::ledger::Cause;
use crate::exec::media::Folders;
use crate::exec::operands::{Operands, Physical};
use crate::io::row_id::RowId;
use crate::operators::Call;

pub struct SituatedCall {
    pub call: Arc<Call>,
    pub kernel: Arc<dyn AnalyzeKernel>,
    pub operands: Operands<Physical>,
    pub folders: Folders,
    /// The input's columns, and the result.
    pub schema: SchemaRef,
    pub step: usize,
}

/// The result for one row, as JSON.
fn analyze(
    (call, kernel): (&Call, &dyn AnalyzeKernel),
    operands: &Operands<ArrayRef>,
    row: usize,
    situation: &Situation<'_>,
) -> Result<Option<String>, OperatorError> {
    let (kind, Situation { access, folder, .. }) =
        (call.function.definition.input.kind, *situation);
    let (input, second) = (Some(&operands.input), operands.second.as_ref());
    let (media, text) = if kind.is_media() { (input, second) } else { (second, input) };
    let text = text.filter(|it| it.is_valid(row)).map_or("", |it| it.as_string_view().value(row));
    if operands.input.is_null(row) || (kind == Input::Value && text == "null") {
        return Ok(None);
    }
    let media = media.map(|column| Media { column, row, folder, access });
    let document =
        media.as_ref().map_or_else(|| Document::new(text), |it| Document::of_media(it, text));
    Ok(Some(kernel.run(&document.situated(situation))?.to_string()))
}

impl SituatedCall {
    pub fn run(
        &self,
        batch: &RecordBatch,
        job: &Job,
        passage: &mut Passage,
    ) -> Result<RecordBatch> {
        let (started, rows) = (Instant::now(), batch.num_rows());
        if rows == 0 {
            return Ok(RecordBatch::new_empty(self.schema.clone()));
        }
        let operands = self.operands.evaluate(&self.call, &DataType::Utf8View, batch)?;
        let (mut results, mut kept) = (vec![None; rows], vec![true; rows]);
        for row in 0..rows {
            let reaches = operands.guards.first().is_none_or(|mask| mask.as_boolean().value(row));
            passage.tally.steps[self.step].rows_in += u64::from(reaches);
            if let Some(known) = operands.known.as_ref().filter(|known| known.is_valid(row)) {
                results[row] = Some(known.as_string_view().value(row).to_owned());
            } else if reaches {
                let id = RowId::at(operands.row_id.as_ref(), row);
                let folder = self.folders.of_row(id, job);
                let place =
                    id.map_or(0, |id| (u128::from(id.file) + 1) << 64 | u128::from(id.position));
                let situation =
                    Situation { access: job.access(), folder: folder.as_deref(), row: place };
                match analyze((&self.call, &*self.kernel), &operands, row, &situation) {
                    Ok(result) => results[row] = result,
                    Err(why) if why.is_fatal() => {
                        return exec_err!("{}: {why}", self.call.operator());
                    }
                    Err(why) => {
                        kept[row] = false;
                        passage.tally.rejected.push((id, Cause::Step(self.step), why.to_string()));
                    }
                }
            }
        }
        passage.tally.steps[self.step].time += started.elapsed();
        passage.extend(batch, &self.schema, Arc::new(StringViewArray::from(results)), kept)
    }
}

/// The results outside any plan, where a path starts from the working folder. A failing row is an
/// error.
pub fn evaluate(
    call: &Call,
    kernel: &dyn AnalyzeKernel,
    operands: &Operands<ArrayRef>,
    access: &Access,
) -> Result<ArrayRef> {
    let situation = &Situation { access, folder: None, row: 0 };
    let results =
        (0..operands.input.len()).map(|row| analyze((call, kernel), operands, row, situation));
    let results = results.collect::<Result<StringViewArray, _>>();
    Ok(Arc::new(results.map_err(|why| exec_datafusion_err!("{}: {why}", call.function.name))?))
}
