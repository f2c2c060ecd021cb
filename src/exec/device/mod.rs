//! The device executor: sends the batches of a CUDA-tagged operator to whichever partition is free.

mod runner;

use std::collections::VecDeque;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use dj_sql_core::Input as Reads;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use runner::Answers;
pub use runner::Runner;

use super::job::Job;
use super::ledger::{Cause, Ledger, Step, Tally};
use super::operands::{Operands, Physical};
use super::stage::{Input, Stage};
use crate::device::DeviceInfo;
use crate::io::batch;
use crate::io::row_id::RowId;
use crate::lock::lock;
use crate::pool::{self, Flow};

pub struct DeviceStage {
    runner: Runner,
    operands: Operands<Physical>,
    description: String,
    schema: SchemaRef,
    /// The partitions that have no batch, and a permit for each.
    idle: Mutex<VecDeque<DeviceInfo>>,
    turns: Semaphore,
    /// How many batches may be decoded, waiting or running, and a permit for each.
    depth: usize,
    queue: Semaphore,
    ledger: Ledger,
}

impl DeviceStage {
    /// A stage that adds the operator's value to its input, as the last column of `schema`.
    pub fn new(
        job: &Arc<Job>,
        runner: Runner,
        operands: Operands<Physical>,
        description: String,
        schema: SchemaRef,
    ) -> Self {
        let partitions = runner.placement.partitions();
        // One on each partition, and the next one ready.
        let depth = 2 * partitions.len();
        Self {
            turns: Semaphore::new(partitions.len()),
            depth,
            queue: Semaphore::new(depth),
            idle: Mutex::new(partitions.into()),
            ledger: Ledger::new(job, vec![Step::of(&runner.call)]),
            runner,
            operands,
            description,
            schema,
        }
    }

    /// Cuts one input batch into the device's batches, and puts the answers back in order.
    async fn window(self: Arc<Self>, window: RecordBatch) -> Result<(RecordBatch, Tally)> {
        let (stage, rows) = (self.clone(), window.clone());
        let evaluate =
            move || stage.operands.evaluate(&stage.runner.call, &stage.runner.value_type, &rows);
        let operands = Arc::new(self.ledger.job.resources.pool.run(evaluate).await?);
        let mask = operands.guards.first().map(|mask| mask.as_boolean());
        let batches = self.runner.batches(&operands.input, |row| {
            mask.is_none_or(|mask| mask.value(row))
                && operands.known.as_ref().is_none_or(|known| known.is_null(row))
        });

        let start = |rows| pool::spawn(self.clone().batch(operands.clone(), rows));
        let answers = stream::iter(batches).map(start).buffer_unordered(self.depth);
        let (answers, times): (Vec<Answers>, Vec<Duration>) = answers.try_collect().await?;

        let mut tally = Tally::new(window.num_rows(), 1);
        tally.steps[0].rows_in = mask.map_or(window.num_rows(), BooleanArray::true_count) as u64;
        tally.steps[0].time = times.into_iter().sum();
        let mut errors = vec![None; window.num_rows()];
        for (row, error) in answers.iter().flat_map(|batch| batch.rows.iter().zip(&batch.errors)) {
            errors[*row as usize] = error.as_ref();
        }
        for (row, error) in
            errors.iter().enumerate().filter_map(|(row, error)| Some((row, (*error)?)))
        {
            tally.rejected.push((
                RowId::at(operands.row_id.as_ref(), row),
                Cause::Step(0),
                error.to_string(),
            ));
        }
        let mut columns = window.columns().to_vec();
        columns.push(self.runner.gather(window.num_rows(), operands.known.as_ref(), &answers)?);
        let answered = batch::assemble(self.schema.clone(), columns, window.num_rows())?;
        let kept: BooleanArray = errors.iter().map(|error| Some(error.is_none())).collect();
        Ok((filter_record_batch(&answered, &kept)?, tally))
    }

    /// Decodes `rows` on the pool, then runs them on the next free partition.
    async fn batch(
        self: Arc<Self>,
        operands: Arc<Operands<ArrayRef>>,
        rows: Vec<u32>,
    ) -> Result<(Answers, Duration)> {
        let pool = &self.ledger.job.resources.pool;
        let _place = self.queue.acquire().await.map_err(closed)?;
        let stage = self.clone();
        let prepare = move || {
            let (started, folders) = (Instant::now(), stage.folders(&operands, &rows));
            Ok((stage.runner.prepare(&operands.input, &rows, &folders)?, rows, started.elapsed()))
        };
        let (prepared, rows, preparing) = pool.run(prepare).await?;

        let _turn = self.turns.acquire().await.map_err(closed)?;
        let device = lock(&self.idle).pop_front().ok_or_else(|| closed("no partition is idle"))?;
        let (stage, held) = (self.clone(), Held { stage: &self, device: device.clone() });
        let run = move || {
            let started = Instant::now();
            Ok((stage.runner.run(rows, prepared, &device)?, preparing + started.elapsed()))
        };
        // On the CPU, a thread of the pool waits while one of the worker computes, so the two
        // together stay within the thread budget.
        let answers =
            if self.runner.placement.is_cpu() { pool.run(run) } else { pool::wait_on(run) };
        let answers = answers.await;
        drop(held);
        answers
    }

    /// The folder of each row's file, from which the paths in it start.
    fn folders(&self, operands: &Operands<ArrayRef>, rows: &[u32]) -> Vec<Option<Arc<Path>>> {
        let has_paths = self.runner.call.function.definition.input != Reads::Text;
        let folder = |row: &u32| {
            let id = RowId::at(operands.row_id.as_ref().filter(|_| has_paths), *row as usize)?;
            self.ledger.job.file(id.file)?.parent().map(Arc::from)
        };
        rows.iter().map(folder).collect()
    }
}

/// A partition that is in use. It is idle again when this is dropped, also by a cancelled batch.
struct Held<'a> {
    stage: &'a DeviceStage,
    device: DeviceInfo,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        lock(&self.stage.idle).push_back(self.device.clone());
    }
}

fn closed(error: impl fmt::Display) -> DataFusionError {
    internal_datafusion_err!("the device executor's queue failed: {error}")
}

impl Stage for DeviceStage {
    fn name(&self) -> &'static str {
        "DeviceExec"
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        let (pool, stage) = (&self.ledger.job.resources.pool, self.clone());
        let start = move |window| pool::spawn(stage.clone().window(window));
        // After a strict filter, a window may be a single batch.
        let windows = pool.in_order(input.small_batches()?, self.depth, batch::bytes, start);
        Ok(windows.map(move |window| self.ledger.record(window?)).boxed())
    }
}

impl fmt::Display for DeviceStage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}, {}, batch_size={}",
            self.description, self.runner.placement, self.runner.batch_rows
        )
    }
}
