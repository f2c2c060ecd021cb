//! The way of single rows through the steps.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::prelude::DataFrame;
use dj_sql_core::Kernel;
use serde_json::{Map, Value};

use super::{Origin, probe};
use crate::exec::accounts::Looseness;
use crate::exec::dropped::{Gauge, Measured};
use crate::exec::ledger::Nature;
use crate::exec::probe::{Findings, Mode, Part, Seen, Shown};
use crate::io::picks::Picks;
use crate::resources::Resources;

/// What one step did to a row. After a splitter, each part of the row has its own.
#[derive(Debug, Clone)]
pub struct Stop {
    /// From 1, as in the summary.
    pub step: usize,
    pub op: String,
    /// Whether the step keeps or drops rows. Only then are its values statistics.
    pub judges: bool,
    pub outcome: Outcome,
    /// What it measured, or the labels that it gave.
    pub values: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Unchanged,
    Changed { before: String, after: String },
    Passed,
    Dropped,
    Rejected,
}

#[derive(Debug, Default)]
pub struct Ways {
    /// Steps that compare rows have let all pass: only the ledger knows what they did.
    pub stops: HashMap<Origin, Vec<Stop>>,
    pub looseness: Looseness,
    /// The rows that have reached the output as themselves.
    pub arrived: HashSet<Origin>,
    /// Each as often as the query reads it.
    pub files: Vec<PathBuf>,
}

impl Ways {
    pub async fn follow(job: &DataFrame, picks: Arc<Picks>, resources: &Resources) -> Result<Self> {
        let findings = probe(job, picks, Mode::Follow, resources).await?.findings;
        let arrived =
            findings.arrived.iter().filter_map(|id| Origin::among(&findings.files, *id)).collect();
        let (looseness, files) = (findings.looseness.clone(), findings.files.clone());
        let mut ways = Self { stops: HashMap::new(), looseness, arrived, files };
        for parts in findings.steps() {
            let judges = parts
                .iter()
                .any(|part| matches!(part.step.nature, Nature::Judges | Nature::Chooses));
            let mut stops: HashMap<Origin, Vec<Stop>> = HashMap::new();
            parts.iter().for_each(|part| add(part, judges, &findings, &mut stops));
            for (origin, mut stops) in stops {
                // One part of a step can leave a row alone, and another change it.
                if parts.len() > 1 && stops.iter().any(|stop| stop.outcome != Outcome::Unchanged) {
                    stops.retain(|stop| stop.outcome != Outcome::Unchanged);
                }
                ways.stops.entry(origin).or_default().extend(stops);
            }
        }
        Ok(ways)
    }
}

/// `judges` says whether a part of the step has a verdict, which then tells all.
fn add(part: &Part, judges: bool, findings: &Findings, stops: &mut HashMap<Origin, Vec<Stop>>) {
    let (gauge, observed) = (part.step.gauge.as_deref(), &part.observed);
    let seen = observed.sightings.iter().filter_map(|sighting| {
        let (outcome, values) = match &sighting.seen {
            Seen::Judged { measured, passes } => {
                (if *passes { Outcome::Passed } else { Outcome::Dropped }, values(measured, gauge))
            }
            Seen::Shown(shown) if !judges => match &**shown {
                Shown { input: Some(before), rewritten: Some(after), .. } if before != after => {
                    (Outcome::Changed { before: before.clone(), after: after.clone() }, Map::new())
                }
                Shown { result: Measured::Nothing, .. } => (Outcome::Unchanged, Map::new()),
                Shown { result, .. } => (Outcome::Passed, values(result, None)),
            },
            _ => return None,
        };
        Some((sighting.row, outcome, values))
    });
    for (row, outcome, values) in
        seen.chain(observed.rejected.iter().map(|row| (*row, Outcome::Rejected, Map::new())))
    {
        if let Some(origin) = Origin::among(&findings.files, row) {
            stops.entry(origin).or_default().push(Stop {
                step: part.number,
                op: part.step.op.clone(),
                judges,
                outcome,
                values,
            });
        }
    }
}

/// Under the keys that Data-Juicer has for them.
fn values(measured: &Measured, gauge: Option<&Gauge>) -> Map<String, Value> {
    // Only the kernel knows that 0 is a ratio.
    let kernel = gauge.and_then(|it| Some(&it.call.as_ref()?.kernel));
    let may_count = kernel
        .is_none_or(|it| matches!(it, Kernel::Measure(it) if it.output_type() == DataType::Int64));
    let number = |it: f64| {
        if may_count && it.fract() == 0.0 && it.abs() < 1e15 {
            Value::from(it as i64)
        } else {
            it.into()
        }
    };
    let value = match measured {
        Measured::Nothing => return Map::new(),
        Measured::Number(it) => number(*it),
        Measured::List(list) => list.iter().copied().map(number).collect(),
        Measured::Json(text) => serde_json::from_str(text).unwrap_or_else(|_| Value::from(&**text)),
    };
    let reads_a_field =
        gauge.and_then(|it| it.call.as_ref()).is_some_and(|it| it.statistics().is_empty());
    match (value, gauge.and_then(|it| it.statistic.clone())) {
        (Value::Object(members), name) if !reads_a_field || name.is_none() => members,
        (value, name) => Map::from_iter([(name.unwrap_or_else(|| "value".to_owned()), value)]),
    }
}

impl Outcome {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Changed { .. } => "changed",
            Self::Passed => "passed",
            Self::Dropped => "dropped",
            Self::Rejected => "rejected",
        }
    }
}
