//! A subquery that is used more than once. It runs once, and each use reads its checkpoint.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use futures::{StreamExt, TryFutureExt};
use tokio::sync::OnceCell;

use super::checkpoint::Checkpoint;
use super::job::Job;
use super::ledger::Ledger;
use super::stage::{Input, Stage};
use crate::pool::{self, Flow};

pub const NAME: &str = "SharedExec";

/// What the uses of one subquery have in common.
#[derive(Clone, Default)]
pub struct Rows(Arc<OnceCell<Arc<Checkpoint>>>);

/// One use. Each has the subquery's plan below it, and whichever starts first runs its own.
pub struct Shared {
    name: String,
    rows: Rows,
    ledger: Ledger,
}

impl Shared {
    pub fn new(job: &Arc<Job>, name: String, rows: Rows) -> Self {
        Self { name, rows, ledger: Ledger::new(job, Vec::new()) }
    }

    /// Whether both are uses of one subquery.
    pub fn is_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.rows.0, &other.rows.0)
    }
}

impl Stage for Shared {
    fn name(&self) -> &'static str {
        NAME
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn has_side_effects(&self) -> bool {
        true
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        // A task of its own, because a join may read one use and leave the other waiting.
        let filled = pool::spawn(async move {
            let (resources, stage) = (&self.ledger.job.resources, self.clone());
            let fill = || async {
                let batches = input.batches()?.map(move |batch| stage.ledger.pass(batch?));
                Checkpoint::write(batches.boxed(), resources).await.map(Arc::new)
            };
            let checkpoint = self.rows.0.get_or_try_init(fill).await?.clone();
            Ok(checkpoint.read(&resources.pool, |_, batch| Ok(batch)))
        });
        Ok(filled.try_flatten_stream().boxed())
    }
}

impl fmt::Display for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, run once for all its uses", self.name)
    }
}
