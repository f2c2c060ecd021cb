//! Neighbouring operators, predicates and projections, fused into one pass over each batch.

mod builder;
mod passage;
mod program;
mod registers;
mod sieve;
mod signing;
pub mod situated;

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::{Result, exec_err};
use dj_sql_core::{Kernel, Signed};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

pub use builder::{Builder, Predicate};
use passage::Passage;
use program::Program;
pub use program::Test;
use sieve::Sieve;
use signing::Signing;
use situated::SituatedCall;

use super::ledger::{Ledger, Tally};
use super::media::{Folders, start};
use super::operands::{Operands, Physical};
use super::probe::watch;
use super::stage::{Input, Pace, Stage};
use crate::io::batch;
use crate::io::row_id::RowId;
use crate::operators::Call;
use crate::pool::{Flow, Pool};
use crate::resources::FETCHES;

/// The rows that go through a chain together when it reads only the headers of their media.
const HEADER_ROWS: usize = 32;
/// For each thread, the rows with media that may be ahead of a slow one.
const ROWS_AHEAD: usize = 8;

enum Segment {
    /// Takes a few documents at a time through several operators.
    Rows(Program),
    Sign(Signing),
    Situated(SituatedCall),
    Project {
        columns: Vec<Physical>,
        schema: SchemaRef,
    },
    Filter(Sieve),
    /// Looks at what the call before it has made of its operands.
    Watch {
        call: Arc<Call>,
        operands: Operands<Physical>,
        folders: Folders,
        step: usize,
    },
}

pub struct Chain {
    segments: Vec<Segment>,
    description: Vec<String>,
    /// For each column, the input's column that it is, if any.
    origins: Vec<Option<usize>>,
    ledger: Ledger,
}

impl Chain {
    fn situated(&self) -> impl Iterator<Item = &SituatedCall> {
        self.segments
            .iter()
            .filter_map(|it| if let Segment::Situated(it) = it { Some(it) } else { None })
    }

    /// Such a row is small and its work is large, so batches are cut up. One row at a time also means
    /// that all its operators have used its pixels before the next are decoded.
    fn process_situated(
        self: Arc<Self>,
        batches: Flow<RecordBatch>,
    ) -> Result<Flow<(RecordBatch, Tally)>> {
        let job = self.ledger.job.clone();
        let may_fetch = self.situated().any(|it| it.folders.may_fetch(&job));
        let most = if may_fetch || self.is_slow() { 1 } else { HEADER_ROWS };
        let slices = batches.map_ok(move |batch| {
            let starts = (0..batch.num_rows().max(1)).step_by(most);
            stream::iter(
                starts.map(move |start| Ok(batch.slice(start, most.min(batch.num_rows() - start)))),
            )
        });
        let pool = job.resources.pool.clone();
        let waiting = self.situated().any(|it| it.call.asks_a_server());
        let waiting = waiting.then(|| Pool::new(job.settings.llm.concurrency, None).map(Arc::new));
        let waiting = waiting.transpose()?;
        let threads = pool.threads() + if may_fetch { FETCHES } else { 0 };
        let ahead = ROWS_AHEAD * waiting.as_ref().map_or(threads, |it| it.threads());
        Ok(pool.in_order(slices.try_flatten().boxed(), ahead, batch::bytes, move |slice| {
            let (chain, turns) = (self.clone(), job.resources.media.turns.clone());
            match waiting.clone() {
                // The threads are to last until the last row is done.
                Some(own) => own
                    .run(move || turns.run(|| chain.process(slice)))
                    .inspect(|_| drop(own))
                    .boxed(),
                None => start(&job, may_fetch, move || chain.process(slice)),
            }
        }))
    }

    fn process(&self, mut batch: RecordBatch) -> Result<(RecordBatch, Tally)> {
        let (job, tally) =
            (&self.ledger.job, Tally::new(batch.num_rows(), self.ledger.steps.len()));
        let ids = RowId::column_in(&batch).cloned();
        let mut passage = Passage::new(tally, ids, job.notes_drops);
        for segment in &self.segments {
            let rows = batch.num_rows();
            batch = match segment {
                Segment::Rows(program) => program.run(&batch, &mut passage)?,
                Segment::Sign(signing) => signing.run(&batch, &mut passage)?,
                Segment::Situated(reading) => reading.run(&batch, job, &mut passage)?,
                // A constant expression can fail, which it must not do when no row reaches it.
                Segment::Project { schema, .. } if rows == 0 => {
                    RecordBatch::new_empty(schema.clone())
                }
                Segment::Project { columns, schema } => {
                    let columns =
                        columns.iter().map(|column| column.evaluate(&batch)?.into_array(rows));
                    batch::assemble(schema.clone(), columns.collect::<Result<_>>()?, rows)?
                }
                Segment::Filter(_) | Segment::Watch { .. } if rows == 0 => batch,
                Segment::Filter(sieve) => sieve.run(batch, &self.ledger, &mut passage)?,
                Segment::Watch { call, operands, folders, step } => {
                    let output = batch.column(batch.num_columns() - 1);
                    let operands = operands.evaluate(call, output.data_type(), &batch)?;
                    watch(job, (call, *step, folders), &operands, output, &mut passage.tally)?;
                    batch
                }
            };
        }
        let tally = passage.finish();
        if batch.num_rows() < tally.rows_in {
            batch = batch::release(batch, 4)?;
        }
        Ok((batch, tally))
    }
}

impl Stage for Chain {
    fn name(&self) -> &'static str {
        "OpChainExec"
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn passes(&self, column: usize) -> Option<usize> {
        self.origins[column]
    }

    fn is_slow(&self) -> bool {
        self.situated().any(|it| it.call.function.definition.decodes || it.call.asks_a_server())
    }

    fn pace(&self) -> Pace {
        Pace::Batches
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        let (pool, chain) = (&self.ledger.job.resources.pool, self.clone());
        let processed = match self.situated().next() {
            Some(_) => chain.process_situated(input.small_batches()?)?,
            None => pool.map(input.small_batches()?, batch::bytes, move |it| chain.process(it)),
        };
        Ok(processed.map(move |processed| self.ledger.record(processed?)).boxed())
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.description[..] {
            [] => f.write_str("no steps"),
            steps => f.write_str(&steps.join(" -> ")),
        }
    }
}

/// The value of a CPU operator for each of `texts`, outside any plan. A failing row is an error.
pub fn evaluate(call: &Arc<Call>, texts: ArrayRef) -> Result<ArrayRef> {
    if let Kernel::Sign(signer) = &call.kernel {
        let Signed { signatures, rejected } = signer.sign(texts.as_string_view());
        return rejected
            .first()
            .map_or(Ok(signatures), |(_, why)| exec_err!("{}: {why}", call.function.name));
    }
    let batch = RecordBatch::try_from_iter([("text", texts)])?;
    let mut program = Program::new(batch.schema());
    program.apply(call.clone(), 0, None, 0);
    program.select(&[1]);
    let schema = Schema::new(vec![Field::new("value", call.value_type()?, true)]);
    let mut passage = Passage::new(Tally::new(batch.num_rows(), 1), None, false);
    let values = program.giving(Arc::new(schema)).run(&batch, &mut passage)?;
    match passage.tally.rejected.first() {
        Some((.., reason)) => exec_err!("{}: {reason}", call.function.name),
        None => Ok(values.column(0).clone()),
    }
}
