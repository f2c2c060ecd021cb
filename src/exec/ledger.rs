//! What one stage did with the rows that reached it.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use datafusion::common::{Result, exec_err};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use serde::{Deserialize, Serialize};

use super::dispatch::Role;
use super::dropped::{Gauge, Kind, Note};
use super::entries::Entries;
use super::job::Job;
use super::probe::Sighting;
use crate::io::Place;
use crate::io::row_id::RowId;
use crate::lock;
use crate::operators::{Call, FIELD};
use crate::report::{Event, Rejection};

/// How many rejected rows a summary quotes.
pub const QUOTED_REJECTIONS: usize = 5;

/// What a step does to its rows. A step in several parts has the last of their natures in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nature {
    /// It gives each a value.
    Maps,
    /// It drops each on its own merits.
    Judges,
    /// It drops them by comparing them.
    Chooses,
    /// It makes other rows of them.
    Reshapes,
}

/// A line of the summary.
#[derive(Debug, Clone)]
pub struct Step {
    pub op: String,
    pub nature: Nature,
    /// What it drops rows by.
    pub gauge: Option<Arc<Gauge>>,
    /// Whether it only drops rows on behalf of the step before, and is counted as part of that.
    pub continues: bool,
    /// The step's own `skip_op_error`.
    pub skips_errors: Option<bool>,
}

impl Step {
    pub fn of(call: &Call) -> Self {
        Self {
            op: call.operator().to_owned(),
            nature: Nature::Maps,
            gauge: None,
            // A recipe rewrites several fields in one step.
            continues: (call.analysis().is_some_and(|it| it.rewrites())
                && call.values.contains_key(FIELD))
                // A deduplicator of media begins with its hash.
                || call.function.definition.hash_function.is_some(),
            skips_errors: call.tuning.skip_op_error,
        }
    }

    /// One that never fails on a row.
    pub fn new(op: impl Into<String>, nature: Nature, continues: bool) -> Self {
        Self { op: op.into(), nature, gauge: None, continues, skips_errors: None }
    }

    /// The same, by a statistic whose bounds are not known in advance.
    pub fn by(self, statistic: &str) -> Self {
        let gauge = Gauge { statistic: Some(statistic.to_owned()), ..Gauge::default() };
        Self { gauge: Some(Arc::new(gauge)), ..self }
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
    /// Rows that it has changed, as far as they are traced.
    pub traced: u64,
    pub time: Duration,
}

impl Counts {
    pub fn add(&mut self, more: &Self) {
        self.rows_in += more.rows_in;
        self.dropped += more.dropped;
        self.rejected += more.rejected;
        self.added += more.added;
        self.merged += more.merged;
        self.time += more.time;
    }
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
    pub notes: Vec<Note>,
    /// Each with the index of its step.
    pub sightings: Vec<(usize, Sighting)>,
}

impl Tally {
    pub fn new(rows_in: usize, steps: usize) -> Self {
        Self { rows_in, steps: vec![Counts::default(); steps], ..Self::default() }
    }

    /// For a stage with one step, which has only dropped rows.
    pub fn dropping(rows_in: usize, rows_out: usize) -> Self {
        let dropped = (rows_in - rows_out) as u64;
        let step = Counts { rows_in: rows_in as u64, dropped, ..Counts::default() };
        Self { rows_in, steps: vec![step], ..Self::default() }
    }

    /// Notes the same of every row of `batch`.
    pub fn note_all(&mut self, kind: Kind, batch: &RecordBatch) {
        if let Some(ids) = RowId::column_in(batch) {
            self.notes
                .extend((0..ids.len()).map(|row| Note::new(kind, 0, RowId::at(Some(ids), row))));
        }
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
        for (row, cause, reason) in &mut tally.rejected {
            rejections.push(self.rejection(*row, cause, std::mem::take(reason))?);
            match cause {
                Cause::Unreadable => continue,
                Cause::NoText => {}
                Cause::Step(step) => tally.steps[*step].rejected += 1,
            }
            tally
                .notes
                .extend(self.job.follows_every_row().then(|| Note::new(Kind::Settled, 0, *row)));
        }
        for rejection in rejections.iter().filter(|_| self.job.probe.is_none()) {
            self.job.resources.listener.tell(Event::Rejected(rejection));
        }
        let mut entries = self.entries();
        if entries.is_closed {
            return Ok(());
        }
        tally.notes.retain(|note| {
            note.kind != Kind::Changed || {
                let traced = &mut entries.steps[note.step as usize].traced;
                *traced += 1;
                *traced <= self.job.traced_rows
            }
        });
        if self.job.is_watched() {
            self.observe(&mut tally, &mut entries);
        } else if self.job.output.get().is_some() || matches!(self.job.role, Role::Task { .. }) {
            entries.spool(&rejections, &tally.notes, &self.job.resources.storage.temp_dir)?;
        }
        entries.rows_in += tally.rows_in as u64;
        entries.rejected += rejections.len() as u64;
        entries.steps.iter_mut().zip(&tally.steps).for_each(|(total, counts)| total.add(counts));
        let room = QUOTED_REJECTIONS - entries.first_rejections.len();
        entries.first_rejections.extend(rejections.into_iter().take(room));
        Ok(())
    }

    /// Keeps what a probe wants of `tally`.
    fn observe(&self, tally: &mut Tally, entries: &mut Entries) {
        let mut lost = Vec::new();
        for (step, sighting) in tally.sightings.drain(..) {
            entries.observed[step].sightings.push(sighting);
        }
        // Rows that are only there for the sake of those that are followed are of no interest.
        if self.job.probe.as_ref().is_some_and(|probe| !probe.is_survey()) {
            tally.notes.clear();
            tally.rejected.retain(|(row, ..)| row.is_some_and(|id| self.job.shows(id)));
        }
        for note in tally.notes.drain(..).filter(|note| note.kind == Kind::Dropped) {
            lost.extend(note.row);
            entries.observed[note.step as usize].dropped.push(note);
        }
        for (row, cause, _) in &tally.rejected {
            match cause {
                Cause::Unreadable => continue,
                Cause::NoText => entries.textless.extend(*row),
                Cause::Step(step) => entries.observed[*step].rejected.extend(*row),
            }
            lost.extend(*row);
        }
        self.job.probe.iter().for_each(|probe| probe.lose(lost.drain(..)));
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
        if skips.unwrap_or(self.job.settings.skip_op_error) || self.job.is_watched() {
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
