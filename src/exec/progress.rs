//! Works out from the ledgers of a running plan how far its job is.
//!
//! A source can be far ahead of a model, so the bytes that it has read count only in the share in
//! which each later stage has dealt with their rows.

use std::sync::Arc;
use std::time::Duration;

use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::execution_plan::{CardinalityEffect, EmissionType};
use datafusion::physical_plan::union::UnionExec;
use dj_sql_core::Device;

use super::scan::Reading;
use super::stage::{Pace, Stage};
use super::{StageExec, resume, shared};
use crate::board::{Board, Posting, Standing};

/// How far the rows have got that a node deals with.
#[derive(Default)]
struct Front {
    done: u64,
    total: u64,
    /// The rows that have left the node, if they are counted.
    rows: Option<u64>,
    kept: Option<u64>,
    /// How often the rows have all been gathered, and have set out again.
    gatherings: u32,
    /// Whether they wait in a stage until all have come, and that stage's step.
    is_held: bool,
    holder: Option<String>,
}

pub fn post(board: &Board, plan: Arc<dyn ExecutionPlan>) -> Posting {
    board.post(move || {
        let mut busy = Vec::new();
        let Front { done, total, kept, gatherings, holder, .. } = front(&plan, &mut busy);
        let activity = match (done < total, gatherings) {
            (true, _) => pass(gatherings),
            (false, _) if total == 0 => "running".to_owned(),
            (false, _) => holder.unwrap_or_else(|| "finishing".to_owned()),
        };
        Standing { activity, done: (done < total).then_some(done), total: Some(total), kept, busy }
    })
}

/// What going through the rows is called, after so many earlier times.
pub fn pass(earlier: u32) -> String {
    match earlier {
        0 => "reading".to_owned(),
        1 => "2nd pass".to_owned(),
        2 => "3rd pass".to_owned(),
        _ => format!("{}th pass", earlier + 1),
    }
}

#[recursive::recursive]
fn front(plan: &Arc<dyn ExecutionPlan>, busy: &mut Vec<(Device, Duration)>) -> Front {
    let mut below: Vec<_> = plan.children().into_iter().map(|child| front(child, busy)).collect();
    let Some(StageExec { stage, .. }) = plan.downcast_ref() else {
        return of_stock_node(plan, below);
    };
    for (device, time) in stage.busy() {
        match busy.iter_mut().find(|(other, _)| *other == device) {
            Some((_, sum)) => *sum += time,
            None => busy.push((device, time)),
        }
    }
    match stage.reading() {
        Some(reading) => of_source(&**stage, reading),
        None => of_stage(&**stage, below.pop().unwrap_or_default()),
    }
}

fn of_source(stage: &dyn Stage, reading: &Reading) -> Front {
    let (place, rows, is_drained) = {
        let entries = stage.ledger().entries();
        (entries.place, Some(entries.rows_out), entries.is_drained)
    };
    let total = reading.table.bytes();
    let done = if is_drained { total } else { reading.table.bytes_before(place) };
    Front { done, total, rows, kept: rows, ..Front::default() }
}

fn of_stage(stage: &dyn Stage, below: Front) -> Front {
    let (ledger, pace) = (stage.ledger(), stage.pace());
    let (rows_in, rows_out, passed) = {
        let entries = ledger.entries();
        let added: u64 = entries.steps.iter().map(|step| step.added).sum();
        let gone: u64 = entries.steps.iter().map(|step| step.dropped + step.merged).sum();
        let passed = (entries.rows_in + added).saturating_sub(gone + entries.rejected);
        (entries.rows_in, entries.rows_out, passed)
    };
    match stage.name() {
        // It counts only the rows that it gives again.
        resume::SPOOL => return Front { is_held: true, ..below },
        // Only one use of a subquery runs it.
        shared::NAME if rows_in == 0 => return Front::default(),
        _ => {}
    }
    let waits = matches!(pace, Pace::Whole | Pace::BatchesAtTheEnd);
    if let Some(step) = ledger.steps.first().filter(|_| waits && rows_out == 0) {
        let holder = below.holder.or_else(|| Some(step.op.clone()));
        return Front { is_held: true, holder, ..below };
    }
    if rows_in == 0 && (below.is_held || below.rows.is_none()) {
        return below;
    }
    let share = |part: u64, whole: u64| if part < whole { part as f64 / whole as f64 } else { 1.0 };
    let gathers = waits && !ledger.steps.is_empty();
    let taken = share(rows_in, below.rows.unwrap_or(0));
    let given = if gathers { share(rows_out, passed) } else { 1.0 };
    Front {
        done: (below.done as f64 * taken * given) as u64,
        total: below.total,
        rows: Some(rows_out),
        kept: Some(passed),
        gatherings: below.gatherings + u32::from(gathers || below.is_held),
        is_held: waits && !gathers,
        holder: None,
    }
}

fn of_stock_node(plan: &Arc<dyn ExecutionPlan>, mut below: Vec<Front>) -> Front {
    if below.len() == 1 && matches!(plan.cardinality_effect(), CardinalityEffect::Equal) {
        let (front, sorts) =
            (below.remove(0), plan.properties().emission_type != EmissionType::Incremental);
        return Front { is_held: front.is_held || sorts, ..front };
    }
    let adds_up = below.len() == 1 || plan.is::<UnionExec>();
    Front {
        done: below.iter().map(|it| it.done).sum(),
        total: below.iter().map(|it| it.total).sum(),
        kept: below.iter().map(|it| it.kept).sum::<Option<u64>>().filter(|_| adds_up),
        gatherings: below.iter().map(|it| it.gatherings).max().unwrap_or(0),
        holder: below.into_iter().find_map(|it| it.holder),
        ..Front::default()
    }
}
