//! Keeps the stages that compare rows, or make new ones, from spoiling what a probe looks for.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::filter_record_batch;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryFutureExt, TryStreamExt};

use super::{Mode, Probe, Seen, Serial, Sighting};
use crate::exec::StageExec;
use crate::exec::arrange::EXPAND;
use crate::exec::checkpoint::Checkpoint;
use crate::exec::dropped::Measured;
use crate::exec::job::Job;
use crate::exec::ledger::{Ledger, Nature, Tally};
use crate::exec::stage::{Input, Stage, stage_of};
use crate::io::row_id::RowId;
use crate::pool::Flow;

/// Whether the values that `job` gives a row depend on other rows: through a window, a step that
/// groups rows or counts their lines, or a table that is joined with itself.
pub fn needs_all_rows(plan: &Arc<dyn ExecutionPlan>, job: &Job) -> Result<bool> {
    let files = job.files();
    let joins_itself = job.looseness.get().is_some_and(|it| it.has_join)
        && files.iter().collect::<HashSet<_>>().len() < files.len();
    Ok(joins_itself
        || plan.exists(|node| Ok(node.name().contains("Window") || gathers_rows(node)))?)
}

/// Whether it makes new rows, and each from several.
fn gathers_rows(node: &Arc<dyn ExecutionPlan>) -> bool {
    stage_of(node).is_some_and(|stage| {
        stage.name() != EXPAND
            && stage.ledger().steps.first().is_some_and(|it| it.nature == Nature::Reshapes)
    })
}

/// `plan`, with those stages run as the probe's [`Mode`] says.
pub fn set_aside(
    plan: Arc<dyn ExecutionPlan>,
    probe: &Arc<Probe>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let mut sections = 0;
    let wrap = |node: Arc<dyn ExecutionPlan>| {
        let Some(exec) = node.downcast_ref::<StageExec>() else { return Ok(Transformed::no(node)) };
        let section = match (exec.stage.ledger().steps.first().map(|it| it.nature), &probe.mode) {
            (Some(Nature::Chooses), Mode::Follow | Mode::Survey { .. }) => None,
            (Some(Nature::Reshapes), Mode::Survey { .. }) => {
                sections += 1;
                Some(sections)
            }
            _ => return Ok(Transformed::no(node)),
        };
        let mut exec = exec.clone();
        exec.stage = Arc::new(Aside { inner: exec.stage.clone(), probe: probe.clone(), section });
        Ok(Transformed::yes(Arc::new(exec) as _))
    };
    plan.transform_up(wrap).data()
}

fn serials(batch: &RecordBatch) -> impl Iterator<Item = Option<Serial>> {
    RowId::each(batch).map(|id| id.map(Serial::of))
}

struct Aside {
    inner: Arc<dyn Stage>,
    probe: Arc<Probe>,
    /// The section that its rows begin, if it makes new ones.
    section: Option<u32>,
}

impl Aside {
    /// Says that these rows have come this far.
    fn pass(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let (ledger, mut tally) = (self.ledger(), Tally::default());
        let shown = RowId::each(&batch).flatten().filter(|id| ledger.job.shows(*id));
        tally.sightings.extend(shown.map(|row| {
            (0, Sighting { row, seen: Seen::Judged { measured: Measured::Nothing, passes: true } })
        }));
        ledger.count(tally).map(|()| batch)
    }

    /// What the stage makes of those of `batches` that a job would still have.
    fn run_inner(&self, input: Input, batches: Flow<RecordBatch>) -> Result<Flow<RecordBatch>> {
        let probe = self.probe.clone();
        let remaining = batches.map(move |batch| {
            let batch = batch?;
            let Some(ids) = RowId::column_in(&batch) else { return Ok(batch) };
            Ok(filter_record_batch(&batch, &probe.remaining(ids).into())?)
        });
        self.inner.clone().run(input.giving(remaining.boxed()))
    }
}

impl Stage for Aside {
    fn name(&self) -> &'static str {
        self.inner.name()
    }

    fn ledger(&self) -> &Ledger {
        self.inner.ledger()
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        let batches = input.small_batches()?;
        if let Some(section) = self.section {
            let made = self.run_inner(input, batches)?;
            return Ok(made.map(move |batch| self.probe.number(section, batch?)).boxed());
        } else if !self.probe.is_survey() {
            let (inner, is_run) = (self.inner.clone(), self.probe.reads_all());
            let seen = batches.map(move |batch| self.pass(batch?)).boxed();
            return if is_run { inner.run(input.giving(seen)) } else { Ok(seen) };
        }
        let all = async move {
            let resources = &self.ledger().job.resources;
            let rows = Arc::new(Checkpoint::write(batches, resources).await?);
            let read =
                |rows: &Arc<Checkpoint>| rows.clone().read(&resources.pool, |_, batch| Ok(batch));
            // The chosen rows come first, because later steps can depend on their new order.
            let chosen =
                Arc::new(Checkpoint::write(self.run_inner(input, read(&rows))?, resources).await?);
            let (mut batches, mut taken) = (read(&chosen), HashSet::new());
            while let Some(batch) = batches.try_next().await? {
                taken.extend(serials(&batch).flatten());
            }
            let others = read(&rows).map(move |batch| {
                let batch = batch?;
                let is_left = serials(&batch)
                    .map(|serial| Some(serial.is_some_and(|it| !taken.contains(&it))));
                Ok(filter_record_batch(&batch, &is_left.collect())?)
            });
            Result::Ok(read(&chosen).chain(others))
        };
        Ok(all.try_flatten_stream().boxed())
    }
}

impl fmt::Display for Aside {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
