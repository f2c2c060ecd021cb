//! Adds up the ledgers of a plan, and checks that no row is missing.

use std::sync::Arc;

use datafusion::common::{Result, exec_err};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::execution_plan::CardinalityEffect;
use datafusion::physical_plan::union::UnionExec;

use super::ledger::{Ledger, QUOTED_REJECTIONS};
use super::{StageExec, export, shared};
use crate::report::{StepSummary, Summary};

/// How the rows that leave a node relate to the rows that were read. Later is looser.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Relation {
    /// Each row that was read is among them, or was dropped or rejected.
    #[default]
    Exact,
    /// Likewise, but a limit has cut off an unknown number.
    Limited,
    /// They are other rows: joined, aggregated, or read twice.
    Regrouped,
}

#[derive(Debug, Default)]
struct Totals {
    read: u64,
    dropped: u64,
    rejected: u64,
    relation: Relation,
    /// Whether some rows come from a table that does not count them.
    has_uncounted: bool,
    /// The rows that were written, if the job writes them.
    written: Option<u64>,
}

impl Totals {
    /// Takes `rows` for the count of all that has come this far.
    fn count_at(&mut self, rows: u64) {
        if self.relation == Relation::Regrouped && self.read == 0 {
            (self.relation, self.has_uncounted) = (Relation::Exact, true);
        }
        if std::mem::take(&mut self.has_uncounted) && self.relation != Relation::Regrouped {
            self.read = self.read.max(rows + self.dropped + self.rejected);
        }
    }
}

/// The summary of `plan`, which has yielded `delivered` rows and ended.
pub fn summarise(plan: &Arc<dyn ExecutionPlan>, delivered: u64) -> Result<Summary> {
    let mut totals = totals(plan);
    let delivered = totals.written.unwrap_or(delivered);
    totals.count_at(delivered);
    let Totals { read, mut dropped, rejected, relation, .. } = totals;
    let left = read.saturating_sub(dropped + rejected);
    let kept = match relation {
        Relation::Regrouped => left,
        Relation::Limited if delivered <= left => {
            dropped += left - delivered;
            delivered
        }
        _ if read == delivered + dropped + rejected => delivered,
        _ => {
            return exec_err!(
                "rows are unaccounted for: {read} read, but {delivered} kept, {dropped} dropped \
                 and {rejected} rejected. This is a fault in dj-sql; please report it."
            );
        }
    };
    let mut summary = Summary { read, kept, dropped, rejected, ..Default::default() };
    for_each_ledger(plan, &mut |ledger| add_steps(ledger, &mut summary));
    summary.first_rejections.truncate(QUOTED_REJECTIONS);
    Ok(summary)
}

/// Visits the stages that ran, sources first.
#[recursive::recursive]
pub fn for_each_ledger(plan: &Arc<dyn ExecutionPlan>, visit: &mut dyn FnMut(&Ledger)) {
    for child in plan.children() {
        for_each_ledger(child, visit);
    }
    let ledger = plan.downcast_ref::<StageExec>().map(|exec| exec.stage.ledger());
    if let Some(ledger) = ledger.filter(|ledger| ledger.entries().started) {
        visit(ledger);
    }
}

fn add_steps(ledger: &Ledger, summary: &mut Summary) {
    let entries = ledger.entries();
    summary.first_rejections.extend_from_slice(&entries.first_rejections);
    for (step, counts) in ledger.steps.iter().zip(&entries.steps) {
        let (removed, seconds) = (counts.dropped + counts.rejected, counts.time.as_secs_f64());
        match summary.steps.last_mut() {
            Some(last) if step.continues && last.op == step.op => {
                last.rows_out = last.rows_out.saturating_sub(removed);
                last.seconds += seconds;
            }
            _ => {
                let (op, rows_in) = (step.op.clone(), counts.rows_in);
                summary.steps.push(StepSummary {
                    op,
                    rows_in,
                    rows_out: rows_in - removed,
                    seconds,
                });
            }
        }
    }
}

#[recursive::recursive]
fn totals(plan: &Arc<dyn ExecutionPlan>) -> Totals {
    let Some(exec) = plan.downcast_ref::<StageExec>() else { return totals_of_stock_node(plan) };
    // Before the stages below it: after a limit they may still be running, and only count up.
    let (rows_in, dropped, rejected) = {
        let entries = exec.stage.ledger().entries();
        (
            entries.rows_in,
            entries.steps.iter().map(|step| step.dropped).sum::<u64>(),
            entries.rejected,
        )
    };
    let mut totals = match plan.children().first() {
        Some(child) => totals(child),
        None => Totals { read: rows_in, ..Default::default() },
    };
    totals.count_at(rows_in);
    totals.rejected += rejected;
    if totals.relation != Relation::Regrouped {
        totals.dropped += dropped;
    }
    match exec.stage.name() {
        shared::NAME => totals.relation = Relation::Regrouped,
        export::NAME => totals.written = Some(rows_in),
        _ => {}
    }
    totals
}

fn totals_of_stock_node(plan: &Arc<dyn ExecutionPlan>) -> Totals {
    let children = plan.children();
    let passes_rows = matches!(plan.cardinality_effect(), CardinalityEffect::Equal);
    let relation = match children.len() {
        0 => return Totals { has_uncounted: true, ..Default::default() },
        _ if plan.is::<UnionExec>() => Relation::Exact,
        1 if plan.fetch().is_some() || plan.name().ends_with("LimitExec") => Relation::Limited,
        1 if passes_rows => Relation::Exact,
        _ => Relation::Regrouped,
    };
    children.into_iter().map(totals).fold(
        Totals { relation, ..Default::default() },
        |sum, child| Totals {
            read: sum.read + child.read,
            dropped: sum.dropped + child.dropped,
            rejected: sum.rejected + child.rejected,
            relation: sum.relation.max(child.relation),
            has_uncounted: sum.has_uncounted || child.has_uncounted,
            written: sum.written.or(child.written),
        },
    )
}
