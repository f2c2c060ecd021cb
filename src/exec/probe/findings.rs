//! All that a probe has seen.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;

use super::{Mode, Probe, Sighting};
use crate::exec::accounts::{Accounts, Looseness, number_steps};
use crate::exec::dropped::Note;
use crate::exec::job::Job;
use crate::exec::ledger::Step;
use crate::io::row_id::RowId;
use crate::lock;
use crate::report::Summary;

/// What has been seen of one of a stage's steps.
#[derive(Debug, Default)]
pub struct Observed {
    pub sightings: Vec<Sighting>,
    pub dropped: Vec<Note>,
    pub rejected: Vec<RowId>,
}

/// A step of the summary has one of these, or one for its operator and one for its predicate.
#[derive(Debug)]
pub struct Part {
    /// From 1, as in the summary.
    pub number: usize,
    pub step: Step,
    pub observed: Observed,
}

#[derive(Debug, Default)]
pub struct Findings {
    /// Only a rehearsal has accounts that add up.
    pub summary: Summary,
    pub parts: Vec<Part>,
    /// The rows that were rejected for having no text.
    pub textless: Vec<RowId>,
    /// Those that were followed, and have reached the output.
    pub arrived: Vec<RowId>,
    pub looseness: Looseness,
    /// The bytes of the text of each row of a survey's first section, or 0.
    pub sizes: Vec<u32>,
    /// By their ordinals.
    pub files: Vec<PathBuf>,
    /// For each section of a survey, where its rows came from.
    pub origins: Vec<Vec<RowId>>,
}

impl Findings {
    /// For `plan`, which has yielded `delivered` rows and ended.
    pub fn of(
        plan: &Arc<dyn ExecutionPlan>,
        delivered: u64,
        job: &Job,
        probe: &Probe,
    ) -> Result<Self> {
        let origins = std::mem::take(&mut *lock(&probe.origins));
        let looseness = job.looseness.get().cloned().unwrap_or_default();
        let mut findings = Self { files: job.files(), origins, looseness, ..Self::default() };
        findings.sizes.append(&mut lock(&probe.sizes));
        findings.arrived.append(&mut lock(&probe.arrived));
        if matches!(probe.mode, Mode::Rehearse) {
            findings.summary = Accounts::of(plan, delivered)?.summary;
            findings.summary.llm = job.llm_summary();
        }
        for stage in number_steps(plan) {
            let (ledger, numbers) = (stage.stage.ledger(), stage.numbers.iter().copied());
            let mut entries = ledger.entries();
            findings.textless.append(&mut entries.textless);
            let parts =
                numbers.zip(ledger.steps.clone()).zip(std::mem::take(&mut entries.observed));
            findings.parts.extend(parts.map(|((number, step), observed)| Part {
                number,
                step,
                observed,
            }));
        }
        Ok(findings)
    }

    /// The parts of each step of the summary.
    pub fn steps(&self) -> impl Iterator<Item = &[Part]> {
        self.parts.chunk_by(|a, b| a.number == b.number)
    }
}
