//! Adds up the ledgers of a plan, and checks that no row is missing.

use std::sync::Arc;

use datafusion::common::{Result, exec_err};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execution_plan::CardinalityEffect;
use datafusion::physical_plan::union::UnionExec;

use super::ledger::{Counts, Ledger, QUOTED_REJECTIONS};
use super::{StageExec, export, resume, shared};
use crate::report::{StepSummary, Summary};

/// How the rows that leave a node relate to the rows that were read. Later is looser.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Relation {
    /// Each row that was read is among them, or was dropped or rejected.
    #[default]
    Exact,
    /// Likewise, but a limit has cut off an unknown number.
    Limited,
    /// Rows may have been left out or repeated, as by a join.
    Joined,
    /// They sum up the rows that were read.
    Aggregated,
}

#[derive(Debug, Default)]
struct Totals {
    read: u64,
    dropped: u64,
    rejected: u64,
    added: u64,
    merged: u64,
    /// Rows rejected after a join or an aggregate. Several may stem from one that was read.
    rejected_later: u64,
    relation: Relation,
    /// Whether any rows, and whether all rows, come from a table that does not count them.
    some_uncounted: bool,
    all_uncounted: bool,
    /// The rows that were written, if the job writes them.
    written: Option<u64>,
}

impl Totals {
    /// Takes `rows` for the count of all that has come this far, where no source has counted them.
    fn count_at(&mut self, rows: u64) {
        if std::mem::take(&mut self.all_uncounted) {
            self.relation = Relation::Exact;
        }
        if std::mem::take(&mut self.some_uncounted) && self.relation <= Relation::Limited {
            let all = rows + self.dropped + self.rejected + self.merged;
            self.read = self.read.max(all.saturating_sub(self.added));
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            read: self.read + other.read,
            dropped: self.dropped + other.dropped,
            rejected: self.rejected + other.rejected,
            added: self.added + other.added,
            merged: self.merged + other.merged,
            rejected_later: self.rejected_later + other.rejected_later,
            relation: self.relation.max(other.relation),
            some_uncounted: self.some_uncounted || other.some_uncounted,
            all_uncounted: self.all_uncounted && other.all_uncounted,
            written: self.written.or(other.written),
        }
    }
}

pub struct Accounts {
    pub summary: Summary,
    pub rejects_all: bool,
}

impl Accounts {
    /// For `plan`, which has yielded `delivered` rows and ended.
    pub fn of(plan: &Arc<dyn ExecutionPlan>, delivered: u64) -> Result<Self> {
        let mut totals = totals(plan);
        let output = totals.written.unwrap_or(delivered);
        totals.count_at(output);
        let (dropped, rejected) = (totals.dropped, totals.rejected + totals.rejected_later);
        // A rejected row is always shown, so one that a join has made counts as read.
        let Totals { added, merged, .. } = totals;
        let gone = dropped + rejected + merged;
        let read = match totals.rejected_later {
            0 => totals.read,
            _ => totals.read.max(gone.saturating_sub(added)),
        };
        let kept = match (totals.relation, (read + added).checked_sub(gone)) {
            (Relation::Exact, Some(left)) if left == output => left,
            (Relation::Limited, Some(left)) if left >= output => output,
            (Relation::Joined, Some(left)) => left.min(output),
            (Relation::Aggregated, Some(left)) => left,
            _ => {
                return exec_err!(
                    "rows are unaccounted for: {read} read and {added} added, but {output} kept, \
                     {dropped} dropped, {rejected} rejected and {merged} merged. \
                     This is a fault in dj-sql; please report it."
                );
            }
        };
        let mut summary = Summary {
            read,
            kept,
            dropped: read + added - merged - kept - rejected,
            added,
            merged,
            rejected,
            output,
            ..Default::default()
        };
        for_each_ledger(plan, &mut |ledger| add_steps(ledger, &mut summary));
        summary.first_rejections.truncate(QUOTED_REJECTIONS);
        let rejects_all =
            kept + summary.dropped == 0 && (totals.rejected_later == 0 || output == 0);
        Ok(Self { summary, rejects_all })
    }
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
        let Counts { added, merged, .. } = *counts;
        let (removed, seconds) =
            (counts.dropped + counts.rejected + merged, counts.time.as_secs_f64());
        match summary.steps.last_mut() {
            Some(last) if step.continues && last.op == step.op => {
                last.rows_out = (last.rows_out + added).saturating_sub(removed);
                last.added += added;
                last.seconds += seconds;
            }
            _ => {
                let (op, rows_in) = (step.op.clone(), counts.rows_in);
                summary.steps.push(StepSummary {
                    op,
                    rows_in,
                    rows_out: rows_in + added - removed,
                    added,
                    merged,
                    seconds,
                    devices: entries.devices.clone(),
                });
            }
        }
    }
}

#[recursive::recursive]
fn totals(plan: &Arc<dyn ExecutionPlan>) -> Totals {
    let Some(exec) = plan.downcast_ref::<StageExec>() else { return totals_of_stock_node(plan) };
    if exec.stage.name() == resume::SPOOL {
        return totals(plan.children()[0]);
    }
    // Before the stages below it: after a limit they may still be running, and only count up.
    let (rows_in, rejected, steps) = {
        let entries = exec.stage.ledger().entries();
        (entries.rows_in, entries.rejected, entries.steps.clone())
    };
    let mut totals = match plan.children().first() {
        Some(child) => totals(child),
        None => Totals { read: rows_in, ..Default::default() },
    };
    totals.count_at(rows_in);
    if totals.relation <= Relation::Limited {
        for step in steps {
            totals.dropped += step.dropped;
            totals.added += step.added;
            totals.merged += step.merged;
        }
        totals.rejected += rejected;
    } else {
        totals.rejected_later += rejected;
    }
    match exec.stage.name() {
        shared::NAME => totals.relation = totals.relation.max(Relation::Joined),
        export::NAME => totals.written = Some(rows_in),
        _ => {}
    }
    totals
}

fn totals_of_stock_node(plan: &Arc<dyn ExecutionPlan>) -> Totals {
    let children = plan.children();
    let Some(mut totals) = children.iter().copied().map(totals).reduce(Totals::and) else {
        return Totals { some_uncounted: true, all_uncounted: true, ..Default::default() };
    };
    totals.relation = match plan.downcast_ref::<AggregateExec>() {
        _ if plan.is::<UnionExec>() => totals.relation,
        // The first child of a plan with scalar subqueries is the query itself.
        _ if plan.name() == "ScalarSubqueryExec" => {
            self::totals(children[0]).relation.max(Relation::Joined)
        }
        _ if children.len() > 1 => Relation::Joined,
        // Without a function to compute, it is a DISTINCT.
        Some(aggregate) if !aggregate.aggr_expr().is_empty() => Relation::Aggregated,
        None if plan.fetch().is_some() || plan.name().ends_with("LimitExec") => {
            totals.relation.max(Relation::Limited)
        }
        None if matches!(plan.cardinality_effect(), CardinalityEffect::Equal) => totals.relation,
        _ => totals.relation.max(Relation::Joined),
    };
    totals
}
