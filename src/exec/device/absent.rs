//! Stands in for the device executor in a process that plans a job, and runs none of its models.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::{Result, internal_err};

use super::NAME;
use crate::exec::job::Job;
use crate::exec::ledger::{Ledger, Step};
use crate::exec::stage::{Input, Pace, Stage};
use crate::operators::Call;
use crate::pool::Flow;

pub struct Absent {
    description: String,
    /// The columns of its input.
    columns: usize,
    ledger: Ledger,
}

impl Absent {
    pub fn new(job: &Arc<Job>, call: &Call, description: String, columns: usize) -> Self {
        Self { description, columns, ledger: Ledger::new(job, vec![Step::of(call)]) }
    }
}

impl Stage for Absent {
    fn name(&self) -> &'static str {
        NAME
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn passes(&self, column: usize) -> Option<usize> {
        (column < self.columns).then_some(column)
    }

    fn is_slow(&self) -> bool {
        true
    }

    fn pace(&self) -> Pace {
        Pace::Batches
    }

    fn run(self: Arc<Self>, _: Input) -> Result<Flow<RecordBatch>> {
        internal_err!("{self} has no device")
    }
}

impl fmt::Display for Absent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}
