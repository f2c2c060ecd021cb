//! Adds up the ledgers of a plan, and checks that no row is missing.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, exec_err};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execution_plan::CardinalityEffect;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;

use super::ledger::{Counts, QUOTED_REJECTIONS};
use super::stage::{Stage, stage_of};
use super::{dispatch, export, resume, shared};
use crate::io::row_id::RowId;
use crate::report::{StepSummary, Summary};

const SUBQUERIES: &str = "ScalarSubqueryExec";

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
    pub stages: Vec<Counted>,
}

/// Where in a plan a stage is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// Each of its rows is one that was read.
    BeforeJoins,
    AfterJoin,
    AfterAggregate,
}

/// A stage that has run.
pub struct Counted {
    pub stage: Arc<dyn Stage>,
    /// For each of its steps, the step of the summary that it is or belongs to, from 1.
    pub numbers: Vec<usize>,
    plan: Arc<dyn ExecutionPlan>,
}

impl Counted {
    pub fn place(&self) -> Place {
        match totals(&self.plan).relation {
            Relation::Exact | Relation::Limited => Place::BeforeJoins,
            Relation::Joined => Place::AfterJoin,
            Relation::Aggregated => Place::AfterAggregate,
        }
    }
}

/// What DataFusion's own nodes do to the rows of a plan.
#[derive(Debug, Clone, Default)]
pub struct Looseness {
    /// The clauses that can leave rows out, such as `LIMIT`.
    pub clauses: String,
    /// Whether rows of one table can matter to those of another.
    pub has_join: bool,
    /// Whether such a clause can leave out rows whose ids would have reached the output.
    pub loses_ids: bool,
    /// Whether a limit can end it before all rows have been read.
    pub may_stop_early: bool,
}

impl Looseness {
    /// For a plan whose top writes the output.
    pub fn of(plan: &Arc<dyn ExecutionPlan>) -> Result<Self> {
        let (mut clauses, mut has_ids) = (indexmap::IndexSet::new(), false);
        let mut may_stop_early = false;
        plan.apply(|node| {
            let clause = match stage_of(node).map(|stage| stage.name()) {
                Some(export::NAME) => {
                    has_ids = RowId::find(&node.children()[0].schema()).is_some();
                    None
                }
                Some(shared::NAME) => Some("WITH"),
                Some(_) => None,
                None => effect(node).1,
            };
            may_stop_early |= clause == Some("LIMIT") && !node.is::<SortExec>();
            clauses.extend(clause);
            Ok(TreeNodeRecursion::Continue)
        })?;
        // Rows that no use of a shared subquery keeps are named for the clause that uses it.
        if clauses.len() > 1 {
            clauses.shift_remove("WITH");
        }
        let has_join = clauses.iter().any(|clause| *clause != "LIMIT");
        let loses_ids = has_ids && !clauses.is_empty();
        Ok(Self {
            clauses: Vec::from_iter(clauses).join(" or "),
            has_join,
            loses_ids,
            may_stop_early,
        })
    }
}

impl Accounts {
    /// For `plan`, which has yielded `delivered` rows and ended.
    pub fn of(plan: &Arc<dyn ExecutionPlan>, delivered: u64) -> Result<Self> {
        // From the top, so that no stage counts a row which the one below it does not.
        plan.apply(|node| {
            stage_of(node).inspect(|stage| stage.ledger().entries().is_closed = true);
            Ok(TreeNodeRecursion::Continue)
        })?;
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
        let stages = number_steps(plan);
        stages.iter().for_each(|stage| add_steps(stage, &mut summary));
        summary.first_rejections.truncate(QUOTED_REJECTIONS);
        let rejects_all =
            kept + summary.dropped == 0 && (totals.rejected_later == 0 || output == 0);
        Ok(Self { summary, rejects_all, stages })
    }
}

/// The stages that have run, sources first.
pub fn number_steps(plan: &Arc<dyn ExecutionPlan>) -> Vec<Counted> {
    #[recursive::recursive]
    fn visit(plan: &Arc<dyn ExecutionPlan>, last: &mut (usize, String), all: &mut Vec<Counted>) {
        plan.children().into_iter().for_each(|child| visit(child, last, all));
        let stage = stage_of(plan).cloned();
        let Some(stage) = stage.filter(|stage| stage.ledger().entries().started) else { return };
        let numbers = stage.ledger().steps.iter().map(|step| {
            if !(step.continues && last.1 == step.op) {
                *last = (last.0 + 1, step.op.clone());
            }
            last.0
        });
        all.push(Counted { numbers: numbers.collect(), stage, plan: plan.clone() });
    }
    let mut all = Vec::new();
    visit(plan, &mut Default::default(), &mut all);
    all
}

fn add_steps(Counted { stage, numbers, .. }: &Counted, summary: &mut Summary) {
    let ledger = stage.ledger();
    let entries = ledger.entries();
    summary.first_rejections.extend_from_slice(&entries.first_rejections);
    for ((step, counts), number) in ledger.steps.iter().zip(&entries.steps).zip(numbers) {
        let Counts { added, merged, .. } = *counts;
        let (removed, seconds) =
            (counts.dropped + counts.rejected + merged, counts.time.as_secs_f64());
        match summary.steps.get_mut(number - 1) {
            Some(last) => {
                last.rows_out = (last.rows_out + added).saturating_sub(removed);
                last.added += added;
                last.seconds += seconds;
            }
            None => {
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
    let Some(stage) = stage_of(plan) else { return totals_of_stock_node(plan) };
    if [resume::SPOOL, dispatch::NAME].contains(&stage.name()) {
        return totals(plan.children()[0]);
    }
    let (rows_in, rejected, steps) = {
        let entries = stage.ledger().entries();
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
    match stage.name() {
        shared::NAME => totals.relation = totals.relation.max(Relation::Joined),
        export::NAME => totals.written = Some(rows_in - rejected),
        _ => {}
    }
    totals
}

fn totals_of_stock_node(plan: &Arc<dyn ExecutionPlan>) -> Totals {
    let children = plan.children();
    let Some(mut totals) = children.iter().copied().map(totals).reduce(Totals::and) else {
        return Totals { some_uncounted: true, all_uncounted: true, ..Default::default() };
    };
    totals.relation = match effect(plan).0 {
        // The first child of a plan with scalar subqueries is the query itself.
        _ if plan.name() == SUBQUERIES => self::totals(children[0]).relation.max(Relation::Joined),
        Relation::Joined if children.len() > 1 => Relation::Joined,
        own => totals.relation.max(own),
    };
    totals
}

/// What one of DataFusion's own nodes does to its rows, and the clause by which it leaves any out.
fn effect(plan: &Arc<dyn ExecutionPlan>) -> (Relation, Option<&'static str>) {
    match plan.downcast_ref::<AggregateExec>() {
        _ if plan.is::<UnionExec>() || plan.children().is_empty() => (Relation::Exact, None),
        _ if plan.name() == SUBQUERIES => (Relation::Joined, Some("subquery")),
        _ if plan.children().len() > 1 => (Relation::Joined, Some("JOIN")),
        Some(aggregate) if aggregate.aggr_expr().is_empty() => (Relation::Joined, Some("DISTINCT")),
        Some(_) => (Relation::Aggregated, None),
        None if plan.name() == "FilterExec" => (Relation::Joined, Some("WHERE")),
        None if plan.name() == "UnnestExec" => (Relation::Joined, Some("unnest")),
        None if plan.fetch().is_some() || plan.name().ends_with("LimitExec") => {
            (Relation::Limited, Some("LIMIT"))
        }
        None if matches!(plan.cardinality_effect(), CardinalityEffect::Equal) => {
            (Relation::Exact, None)
        }
        None => (Relation::Joined, Some("SQL")),
    }
}
