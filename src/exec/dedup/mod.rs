//! Deduplication: checkpoint the input, decide on its keys alone, then apply the decisions.

mod keys;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use datafusion::common::Result;
use futures::{StreamExt, TryFutureExt, TryStreamExt};

use keys::Keys;

use super::checkpoint::{Checkpoint, spill_error};
use super::job::Job;
use super::ledger::{Ledger, Step, Tally};
use super::operands::Physical;
use super::stage::{Input, Stage};
use crate::lock::lock;
use crate::pool::Flow;

/// The keys that are held before they are sorted and spilled.
const KEY_BYTES: usize = 128 << 20;

pub struct Dedup {
    key: Physical,
    ledger: Ledger,
}

impl Dedup {
    /// Of the rows with one `key`, keeps the first. A row whose key is null repeats nothing.
    pub fn new(job: &Arc<Job>, operator: &str, key: Physical) -> Self {
        Self { key, ledger: Ledger::new(job, vec![Step::dropping(operator, true)]) }
    }

    async fn decide(self: Arc<Self>, batches: Flow<RecordBatch>) -> Result<Flow<RecordBatch>> {
        let resources = self.ledger.job.resources.clone();
        let keys = Arc::new(Mutex::new(Keys::new(resources.budget(KEY_BYTES, 4))));
        let (stage, gathered) = (self.clone(), keys.clone());
        // One batch at a time, since a row's number is its place in the stream.
        let keyed = batches.and_then(move |batch| {
            let (key, keys) = (stage.key.clone(), gathered.clone());
            stage.ledger.job.resources.pool.run(move || {
                let column = key.evaluate(&batch)?.into_array(batch.num_rows())?;
                lock(&keys).add(column.as_fixed_size_binary()).map_err(spill_error)?;
                Ok(batch)
            })
        });
        let checkpoint = Arc::new(Checkpoint::write(keyed.boxed(), &resources).await?);

        let (started, rows) = (Instant::now(), checkpoint.rows() as usize);
        let kept = resources
            .pool
            .run(move || lock(&keys).first_of_each(rows).map_err(spill_error))
            .await?;
        self.ledger.entries().steps[0].time += started.elapsed();

        let applied = checkpoint.read(&resources.pool, move |first_row, batch| {
            let mask = BooleanArray::new(kept.slice(first_row as usize, batch.num_rows()), None);
            let mut tally = Tally::new(batch.num_rows(), 1);
            tally.steps[0].rows_in = batch.num_rows() as u64;
            tally.steps[0].dropped = mask.false_count() as u64;
            Ok((filter_record_batch(&batch, &mask)?, tally))
        });
        Ok(applied.map(move |applied| self.ledger.record(applied?)).boxed())
    }
}

impl Stage for Dedup {
    fn name(&self) -> &'static str {
        "DedupExec"
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        Ok(self.decide(input.batches()?).try_flatten_stream().boxed())
    }
}

impl fmt::Display for Dedup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, checkpoint -> decide -> apply", self.ledger.steps[0].op)
    }
}
