//! The device executor: sends the batches of a CUDA-tagged operator to whichever partition is free.
//!
//! Rows are gathered into [windows](window). A window is [prepared](scoring) on the pool and
//! [cut](batching) into batches, which wait in one [queue] for all devices. Several windows are
//! under way at once, so decoding, copying and inference overlap, and they leave in their order.

mod absent;
mod batching;
mod items;
mod queue;
mod recovery;
mod runner;
mod scheduler;
mod scoring;
mod usage;
mod window;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};

pub use absent::Absent;
pub use runner::Runner;
use scheduler::Scheduler;
pub use scoring::evaluate;
use scoring::{Context, Scored, Scorer};
use window::Part;

use super::checkpoint::Checkpoint;
use super::job::Job;
use super::ledger::{Cause, Ledger, Step, Tally};
use super::media::Folders;
use super::operands::{Operands, Physical};
use super::probe::watch;
use super::stage::{Input, Pace, Stage};
use crate::io::batch;
use crate::io::row_id::RowId;
use crate::pool::{self, Flow};

pub const NAME: &str = "DeviceExec";

pub struct DeviceStage {
    scheduler: Arc<Scheduler>,
    operands: Operands<Physical>,
    folders: Arc<Folders>,
    /// Whether it starts only once its input has ended, and has left the devices to it.
    waits_for_input: bool,
    description: String,
    schema: SchemaRef,
    ledger: Ledger,
}

impl DeviceStage {
    /// A stage that adds the operator's value to its input, as the last column of `schema`.
    pub fn new(
        job: &Arc<Job>,
        runner: Arc<Runner>,
        operands: Operands<Physical>,
        folders: Folders,
        follows_a_model: bool,
        description: String,
        schema: SchemaRef,
    ) -> Self {
        Self {
            waits_for_input: follows_a_model && runner.placement.takes_turns,
            ledger: Ledger::new(job, vec![Step::of(&runner.call)]),
            scheduler: Scheduler::new(runner, Some(job.resources.pool.clone())),
            operands,
            folders: Arc::new(folders),
            description,
            schema,
        }
    }

    fn input(self: &Arc<Self>, input: &Input) -> Result<Flow<RecordBatch>> {
        let (batches, resources) = (input.small_batches()?, self.ledger.job.resources.clone());
        if !self.waits_for_input {
            return Ok(batches);
        }
        let replayed = async move {
            let checkpoint = Arc::new(Checkpoint::write(batches, &resources).await?);
            Ok(checkpoint.read(&resources.pool, |_, batch| Ok(batch)))
        };
        Ok(replayed.try_flatten_stream().boxed())
    }

    fn part(&self, rows: RecordBatch) -> Result<Part> {
        let Runner { call, value_type, .. } = &*self.scheduler.runner;
        let operands = self.operands.evaluate(call, value_type, &rows)?;
        Ok(Part::new(rows, operands, &call.function.definition))
    }

    fn deliver(
        &self,
        Scored { part, values, rejected }: Scored,
        time: Duration,
    ) -> Result<RecordBatch> {
        let (rows, mask) = (part.rows.num_rows(), part.operands.guards.first());
        let mut tally = Tally::new(rows, 1);
        tally.steps[0].rows_in = mask.map_or(rows, |mask| mask.as_boolean().true_count()) as u64;
        tally.steps[0].time = time + self.scheduler.take_time();
        let mut kept = vec![true; rows];
        for (row, why) in rejected {
            let id = RowId::at(part.operands.row_id.as_ref(), row as usize);
            tally.rejected.push((id, Cause::Step(0), why.to_string()));
            kept[row as usize] = false;
        }
        let (job, call) = (&self.ledger.job, &self.scheduler.runner.call);
        if job.watches(call) {
            watch(job, (call, 0, &self.folders), &part.operands, &values, &mut tally)?;
        }
        let columns = part.rows.columns().iter().cloned().chain([values]).collect();
        let answered = batch::assemble(self.schema.clone(), columns, rows)?;
        self.ledger.entries().devices = self.scheduler.usage();
        self.ledger.record((filter_record_batch(&answered, &BooleanArray::from(kept))?, tally))
    }
}

impl Stage for DeviceStage {
    fn name(&self) -> &'static str {
        NAME
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn passes(&self, column: usize) -> Option<usize> {
        (column + 1 < self.schema.fields().len()).then_some(column)
    }

    fn busy(&self) -> Vec<(dj_sql_core::Device, Duration)> {
        self.scheduler.busy()
    }

    fn is_slow(&self) -> bool {
        true
    }

    fn pace(&self) -> Pace {
        if self.waits_for_input { Pace::BatchesAtTheEnd } else { Pace::Batches }
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        let (job, runner) = (self.ledger.job.clone(), self.scheduler.runner.clone());
        let (pool, stage) = (job.resources.pool.clone(), self.clone());
        let parts = pool.map(self.input(&input)?, batch::bytes, move |rows| stage.part(rows));
        let windows = window::gather(parts, &runner);
        let scorer = Scorer {
            scheduler: self.scheduler.clone(),
            context: Context::Job(job),
            folders: self.folders.clone(),
        };
        let start = move |window| pool::spawn(scorer.clone().score(window));
        let scored = pool.in_order(windows, runner.limits.windows, |it| it.excess_bytes, start);
        let scheduler = self.scheduler.clone();
        let delivered = scored.map_ok(move |(parts, mut time)| {
            let stage = self.clone();
            stream::iter(parts).map(move |part| stage.deliver(part, std::mem::take(&mut time)))
        });
        // Otherwise an idle REPL would hold on to the memory of its largest batches.
        let tidy = move || {
            scheduler.tidy();
            Ok(stream::empty())
        };
        let tidied = async { pool::wait_on(tidy).await }.try_flatten_stream();
        Ok(delivered.try_flatten().chain(tidied).boxed())
    }
}

impl fmt::Display for DeviceStage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Runner { placement, limits, .. } = &*self.scheduler.runner;
        write!(f, "{}, {placement}, {limits}", self.description)?;
        // Only `EXPLAIN ANALYZE` has any.
        self.ledger.entries().devices.iter().try_for_each(|device| write!(f, ", {device}"))
    }
}
