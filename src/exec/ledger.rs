//! What one stage did with the rows that reached it.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use datafusion::common::{Result, exec_err};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use serde::{Deserialize, Serialize};

use super::entries::Entries;
use super::job::Job;
use crate::io::Place;
use crate::io::row_id::RowId;
use crate::lock::lock;
use crate::operators::{Call, FIELD};
use crate::report::{Event, Rejection};

/// How many rejected rows a summary quotes.
pub const QUOTED_REJECTIONS: usize = 5;

/// A line of the summary.
#[derive(Debug, Clone)]
pub struct Step {
    pub op: String,
    /// Whether it only drops rows on behalf of the step before, and is counted as part of that.
    pub continues: bool,
    /// The step's own `skip_op_error`.
    pub skips_errors: Option<bool>,
}

impl Step {
    pub fn of(call: &Call) -> Self {
        Self {
            op: call.operator().to_owned(),
            // A recipe rewrites several fields in one step.
            continues: call.analysis().is_some_and(|it| it.rewrites())
                && call.values.contains_key(FIELD),
            skips_errors: call.tuning.skip_op_error,
        }
    }

    pub fn dropping(op: impl Into<String>, continues: bool) -> Self {
        Self { op: op.into(), continues, skips_errors: None }
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub rows_in: u64,
    pub dropped: u64,
    pub rejected: u64,
    /// Rows beyond the first that a row has become, and rows that have joined an earlier one.
    pub added: u64,
    pub merged: u64,
    pub time: Duration,
}

/// Why a row is set aside.
#[derive(Debug)]
pub enum Cause {
    /// The source could not read it.
    Unreadable,
    /// It has no text. This never fails a job.
    NoText,
    /// The stage's step with this index failed on it.
    Step(usize),
}

/// What a stage did with one batch.
#[derive(Debug, Default)]
pub struct Tally {
    pub rows_in: usize,
    pub steps: Vec<Counts>,
    pub rejected: Vec<(Option<RowId>, Cause, String)>,
}

impl Tally {
    pub fn new(rows_in: usize, steps: usize) -> Self {
        Self { rows_in, steps: vec![Counts::default(); steps], rejected: Vec::new() }
    }

    /// For a stage with one step, which has only dropped rows.
    pub fn dropping(rows_in: usize, rows_out: usize) -> Self {
        let dropped = (rows_in - rows_out) as u64;
        let step = Counts { rows_in: rows_in as u64, dropped, ..Counts::default() };
        Self { rows_in, steps: vec![step], rejected: Vec::new() }
    }
}

pub struct Ledger {
    pub job: Arc<Job>,
    pub steps: Vec<Step>,
    entries: Arc<Mutex<Entries>>,
}

impl Ledger {
    pub fn new(job: &Arc<Job>, steps: Vec<Step>) -> Self {
        Self { job: job.clone(), entries: Arc::new(Mutex::new(Entries::new(steps.len()))), steps }
    }

    pub fn entries(&self) -> MutexGuard<'_, Entries> {
        lock(&self.entries)
    }

    pub fn shared(&self) -> Arc<Mutex<Entries>> {
        self.entries.clone()
    }

    /// Where a source starts: at its beginning, unless the job has just resumed.
    pub fn take_start(&self) -> Place {
        self.entries().start.take().unwrap_or_default()
    }

    pub fn start(&self) {
        self.entries().started = true;
    }

    /// Counts a batch that goes through unchanged.
    pub fn pass(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let tally = Tally::new(batch.num_rows(), 0);
        self.record((batch, tally))
    }

    /// Counts a batch as it leaves the stage, which batches do in their order.
    pub fn record(&self, (batch, tally): (RecordBatch, Tally)) -> Result<RecordBatch> {
        self.count(tally)?;
        let mut entries = self.entries();
        entries.rows_out += batch.num_rows() as u64;
        entries.leave_mark();
        Ok(batch)
    }

    /// Counts what `work` takes as time of the stage's one step.
    pub fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        let (started, result) = (Instant::now(), work());
        self.entries().steps[0].time += started.elapsed();
        result
    }

    /// Counts what became of a batch that came in, for a stage whose rows leave later.
    pub fn count(&self, mut tally: Tally) -> Result<()> {
        tally.rejected.sort_by_key(|(row, ..)| row.map(|row| (row.file, row.position)));
        let mut rejections = Vec::with_capacity(tally.rejected.len());
        for (row, cause, reason) in tally.rejected {
            rejections.push(self.rejection(row, &cause, reason)?);
            if let Cause::Step(step) = cause {
                tally.steps[step].rejected += 1;
            }
        }
        for rejection in &rejections {
            self.job.resources.listener.tell(Event::Rejected(rejection));
        }
        let mut entries = self.entries();
        entries.rows_in += tally.rows_in as u64;
        entries.rejected += rejections.len() as u64;
        for (total, counts) in entries.steps.iter_mut().zip(tally.steps) {
            total.rows_in += counts.rows_in;
            total.dropped += counts.dropped;
            total.rejected += counts.rejected;
            total.added += counts.added;
            total.merged += counts.merged;
            total.time += counts.time;
        }
        if self.job.output.get().is_some() {
            let folder = &self.job.resources.storage.temp_dir;
            entries.spool(&rejections, folder)?;
        }
        let room = QUOTED_REJECTIONS - entries.first_rejections.len();
        entries.first_rejections.extend(rejections.into_iter().take(room));
        Ok(())
    }

    /// The row as it is reported, or the error that it is when rows are not to be skipped.
    fn rejection(&self, row: Option<RowId>, cause: &Cause, reason: String) -> Result<Rejection> {
        let (step, skips) = match cause {
            Cause::Step(step) => (Some(&self.steps[*step]), self.steps[*step].skips_errors),
            Cause::NoText => (None, Some(true)),
            Cause::Unreadable => (None, None),
        };
        let rejection = Rejection {
            file: row
                .and_then(|row| self.job.file(row.file))
                .map(|path| path.display().to_string()),
            position: row.map(|row| row.position),
            line: row.map(|row| row.line).filter(|line| *line > 0),
            op: step.map(|step| step.op.clone()),
            reason,
        };
        if skips.unwrap_or(self.job.settings.skip_op_error) {
            Ok(rejection)
        } else {
            exec_err!("{rejection}\nskip_op_error is false, so one bad row ends the job.")
        }
    }

    pub fn metrics(&self) -> MetricsSet {
        let (set, entries) = (ExecutionPlanMetricsSet::new(), self.entries());
        let metric = || MetricBuilder::new(&set);
        metric().output_rows(0).add(entries.rows_out as usize);
        metric().counter("input_rows", 0).add(entries.rows_in as usize);
        metric().counter("rejected_rows", 0).add(entries.rejected as usize);
        if !entries.steps.is_empty() {
            metric()
                .elapsed_compute(0)
                .add_duration(entries.steps.iter().map(|step| step.time).sum());
        }
        set.clone_inner()
    }
}
