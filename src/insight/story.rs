//! All that can be told of one row of a finished job.
//!
//! The ledger and the list of rejections say what became of it. Its way comes from taking it through
//! the steps again, and is left out where that cannot be done.

use std::collections::HashMap;

use datafusion::common::Result;

use super::Origin;
use super::rows::{self, Clues, Row};
use super::run::{Entry, Run, SAMPLE_ROWS};
use super::way::{Outcome, Stop, Ways};
use crate::Rejection;
use crate::io::FileTable;
use crate::resources::Resources;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Kept,
    Dropped,
    Rejected,
    /// It has become several rows, or was read several times, of which some or all were dropped or rejected.
    Split,
    /// It is in no record, but the job may not have read it, or a step now judges it otherwise.
    Unknown,
}

#[derive(Debug)]
pub struct Story {
    pub origin: Origin,
    pub fate: Fate,
    pub row: Option<Row>,
    /// Each with the duplicate that stayed, if there is one and it can be read.
    pub drops: Vec<(Entry, Option<Row>)>,
    pub rejections: Vec<Rejection>,
    pub way: Vec<Stop>,
    /// What leaves its fate in doubt.
    pub doubt: Option<String>,
}

/// What is asked of a run.
#[derive(Debug)]
pub enum Question {
    Rows(Clues),
    /// From 1.
    Step(usize),
}

#[derive(Debug, Default)]
pub struct Answer {
    pub stories: Vec<Story>,
    /// Whether more rows fit the clues.
    pub is_cut: bool,
    pub warnings: Vec<String>,
}

/// Tells of at most `most` rows.
pub async fn ask(
    run: &Run<'_>,
    question: &Question,
    most: usize,
    resources: &Resources,
) -> Result<Answer> {
    // The columns of the first rows are nearly always enough.
    match answer(run, question, most, resources, true).await {
        Err(_) => answer(run, question, most, resources, false).await,
        answer => answer,
    }
}

async fn answer(
    run: &Run<'_>,
    question: &Question,
    most: usize,
    resources: &Resources,
    may_sample: bool,
) -> Result<Answer> {
    let mut answer = Answer::default();
    let (inputs, changed) = match (run.inputs(may_sample).await, question) {
        (Err(error), Question::Step(_)) => {
            answer.warnings.push(format!("only the ledger can be shown: {}", error.message()));
            Default::default()
        }
        (inputs, _) => inputs?,
    };
    let changed = changed
        .iter()
        .map(|it| format!("{it} has changed since the job ran, so these may be other rows"));
    answer.warnings.extend(changed);
    let mut origins = match question {
        Question::Rows(clues) => {
            Run::check(clues, &inputs)?;
            rows::find(&inputs, clues, most + 1, resources).await?
        }
        Question::Step(step) => examples(run, *step, most, &inputs, &mut answer.warnings).await?,
    };
    answer.is_cut = origins.len() > most;
    origins.truncate(most);
    let (drops, rejections) =
        (run.drops_of(&origins).await?, run.rejections(|origin, _| origins.contains(origin))?);
    let stayers: Vec<Origin> = drops.iter().filter_map(Entry::stayer).collect();
    let rows = rows::fetch(&inputs, origins.iter().chain(&stayers), resources).await?;
    let mut ways = None;
    if !inputs.is_empty() && !origins.is_empty() {
        match run.follow(&origins).await {
            Ok(found) => ways = Some(found),
            Err(error) => {
                answer.warnings.push(format!("the steps cannot be run again: {}", error.message()))
            }
        }
    }
    answer.stories = origins
        .into_iter()
        .map(|origin| Story::new(run, origin, &rows, (&drops, &rejections), &mut ways))
        .collect();
    Ok(answer)
}

/// Rows that `step` has dropped, or else changed, and then those that it has rejected.
async fn examples(
    run: &Run<'_>,
    step: usize,
    most: usize,
    inputs: &[FileTable],
    warnings: &mut Vec<String>,
) -> Result<Vec<Origin>> {
    let (op, drops) = (&run.totals.steps[step - 1].op, run.drops_at(step, most).await?);
    let mut origins: indexmap::IndexSet<Origin> = drops.iter().filter_map(Entry::origin).collect();
    if origins.is_empty() && !inputs.is_empty() {
        let ways = run.follow_sample(inputs).await?;
        let is_changed =
            |stop: &Stop| stop.step == step && matches!(stop.outcome, Outcome::Changed { .. });
        origins.extend(
            ways.stops.into_iter().filter(|(_, way)| way.iter().any(is_changed)).map(|it| it.0),
        );
        origins.sort_by(|a, b| (&a.file, a.position).cmp(&(&b.file, b.position)));
    }
    origins.extend(run.rejections(|_, it| it.op.as_ref() == Some(op))?.into_iter().map(|it| it.0));
    if origins.is_empty() {
        warnings.push(format!(
            "the ledger has no row of this step that leads back to a file, and it rewrites no text \
             in a sample of up to {SAMPLE_ROWS}. --field, --text and --line show all that it does to a row."
        ));
    }
    Ok(origins.into_iter().take(most).collect())
}

impl Story {
    fn new(
        run: &Run<'_>,
        origin: Origin,
        rows: &HashMap<Origin, Row>,
        (drops, rejections): (&[Entry], &[(Origin, Rejection)]),
        ways: &mut Option<Ways>,
    ) -> Self {
        let drops = drops.iter().filter(|entry| entry.origin().as_ref() == Some(&origin));
        let drops: Vec<_> = drops
            .map(|it| (it.clone(), it.stayer().and_then(|it| rows.get(&it).cloned())))
            .collect();
        let rejections: Vec<_> =
            rejections.iter().filter(|it| it.0 == origin).map(|it| it.1.clone()).collect();
        let (is_followed, mut none) = (ways.is_some(), Ways::default());
        let ways = ways.as_mut().unwrap_or(&mut none);
        let (mut way, mut doubt) = (ways.stops.remove(&origin).unwrap_or_default(), None);
        let last = drops.iter().map(|(entry, _)| entry.step.unwrap_or(usize::MAX)).max();
        let is_split =
            run.totals.steps.iter().take(last.unwrap_or(usize::MAX)).any(|step| step.added > 0);
        let is_read_twice = ways.files.iter().filter(|it| **it == origin.file).count() > 1;
        let is_split = is_split || (is_read_twice && ways.arrived.contains(&origin));
        let fate = match (last, way.iter().find(|stop| stop.outcome == Outcome::Dropped)) {
            (Some(_), _) if is_split || drops.len() > 1 => Fate::Split,
            (Some(step), _) => {
                way.retain(|stop| stop.step <= step);
                way.last_mut()
                    .filter(|stop| stop.step == step)
                    .into_iter()
                    .for_each(|it| it.outcome = Outcome::Dropped);
                Fate::Dropped
            }
            _ if !rejections.is_empty() => Fate::Rejected,
            (None, failing) => {
                let has_arrived = ways.arrived.contains(&origin);
                doubt = match failing.map(|stop| stop.step) {
                    _ if !is_followed => Some("it is in neither the ledger nor the rejections".to_owned()),
                    Some(step) if !has_arrived => Some(format!(
                        "it is not in the ledger, but fails step {step}. Either the job has never read it, as when a \
                         predicate rules out its row group or folder, or that step goes by chance or by other rows."
                    )),
                    _ if ways.looseness.may_stop_early => {
                        Some("no step has dropped it, but the job may have reached its LIMIT before reading it".to_owned())
                    }
                    _ => (!has_arrived && ways.looseness.clauses != "LIMIT").then(|| {
                        "no step has dropped it, but no row of the output can be traced to it, as after an aggregate".to_owned()
                    }),
                };
                if doubt.is_some() { Fate::Unknown } else { Fate::Kept }
            }
        };
        Self { row: rows.get(&origin).cloned(), origin, fate, drops, rejections, way, doubt }
    }
}
