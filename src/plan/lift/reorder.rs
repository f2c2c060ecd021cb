//! Moves filters that run on the CPU ahead of models, so that a model sees fewer rows.
//!
//! It comes first, because a predicate on an operator stays where it is once it has been lifted.
//! The same rows are kept either way.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, TableReference};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan};

use super::expression::{contains, needs_join};
use super::predicate::can_fail;
use super::{any_node, rebuild, shared};
use crate::plan::OperatorUdf;
use crate::plan::markers::Marker;

/// Each projection that a predicate passes is written into it, which can multiply its size.
const MOST_NODES: usize = 64;

type Shared = HashSet<TableReference>;

fn name_of(plan: &LogicalPlan) -> Option<&TableReference> {
    if let LogicalPlan::SubqueryAlias(subquery) = plan { Some(&subquery.alias) } else { None }
}

fn calls_a_model(expr: &Expr) -> bool {
    contains(
        expr,
        |part| matches!(part, Expr::ScalarFunction(call) if OperatorUdf::of(call).is_some_and(OperatorUdf::is_model)),
    )
}

/// Whether the rows that reach it matter, and not only those that pass: it rejects rows, fails the
/// job on a bad one, or draws a random number for each.
fn is_barrier(expr: &Expr) -> bool {
    contains(expr, |part| match part {
        Expr::ScalarFunction(call) if OperatorUdf::of(call).is_some() => {
            OperatorUdf::of(call).is_some_and(OperatorUdf::is_strict)
        }
        _ => part.is_volatile_node() || matches!(Marker::of(part), Some((Marker::RequireText, _))),
    })
}

pub fn filters_first(plan: LogicalPlan) -> Result<LogicalPlan> {
    if !any_node(&plan, |node| node.expressions().iter().any(calls_a_model))? {
        return Ok(plan);
    }
    // These run once for all their uses, so one use must not narrow them. They are known by name,
    // because this pass changes what is in them.
    let repeated = shared::repeated(&plan)?;
    let shared: &Shared = &repeated.iter().filter_map(name_of).cloned().collect();
    let reorder = |node| {
        let LogicalPlan::Filter(filter) = &node else { return Ok(Transformed::no(node)) };
        let conjuncts = split_conjunction_owned(filter.predicate.clone());
        let mut stack = Stack { input: filter.input.as_ref().clone(), conjuncts: Vec::new() };
        let mut has_moved = false;
        for conjunct in conjuncts {
            let sunk = stack.sink(&conjunct, shared)?;
            has_moved |= sunk.is_some();
            match sunk {
                Some(sunk) => stack = sunk,
                None => stack.conjuncts.push(conjunct),
            }
        }
        Ok(if has_moved { Transformed::yes(stack.into_plan()?) } else { Transformed::no(node) })
    };

    plan.transform_up_with_subqueries(reorder).data()
}

/// A plan, and the conjuncts that are applied to it in turn.
#[derive(Clone)]
struct Stack {
    input: LogicalPlan,
    conjuncts: Vec<Expr>,
}

impl Stack {
    fn of(plan: &LogicalPlan) -> Self {
        match plan {
            LogicalPlan::Filter(Filter { input, predicate, .. }) => Self {
                input: input.as_ref().clone(),
                conjuncts: split_conjunction_owned(predicate.clone()),
            },
            _ => Self { input: plan.clone(), conjuncts: Vec::new() },
        }
    }

    fn into_plan(self) -> Result<LogicalPlan> {
        match conjunction(self.conjuncts) {
            Some(all) => Filter::try_new(all, Arc::new(self.input)).map(LogicalPlan::Filter),
            None => Ok(self.input),
        }
    }

    /// Whether `expr` is cheap, and safe to evaluate on rows that would not have reached it.
    fn admits(&self, expr: &Expr) -> bool {
        let is_fixed = calls_a_model(expr) || is_barrier(expr) || needs_join(expr);
        !is_fixed && !can_fail(expr, self.input.schema())
    }

    /// This, with `cheap` ahead of the earliest model that it can pass, if there is one.
    #[recursive::recursive]
    fn sink(&self, cheap: &Expr, shared: &Shared) -> Result<Option<Self>> {
        if !self.admits(cheap) {
            return Ok(None);
        }
        let barrier = self.conjuncts.iter().rposition(is_barrier);
        if let (None, Some(input)) = (barrier, below(&self.input, cheap, shared)?) {
            return Ok(Some(Self { input, conjuncts: self.conjuncts.clone() }));
        }
        let mut open = barrier.map_or(0, |at| at + 1)..self.conjuncts.len();
        Ok(open.find(|at| calls_a_model(&self.conjuncts[*at])).map(|at| {
            let mut sunk = self.clone();
            sunk.conjuncts.insert(at, cheap.clone());
            sunk
        }))
    }
}

/// `plan`, with `cheap` ahead of a model that is in it.
fn below(plan: &LogicalPlan, cheap: &Expr, shared: &Shared) -> Result<Option<LogicalPlan>> {
    let (sources, input): (Vec<Expr>, _) = match plan {
        LogicalPlan::Filter(_) => {
            return Stack::of(plan).sink(cheap, shared)?.map(Stack::into_plan).transpose();
        }
        LogicalPlan::SubqueryAlias(alias) if !shared.contains(&alias.alias) => {
            (alias.input.schema().columns().into_iter().map(Expr::Column).collect(), &alias.input)
        }
        LogicalPlan::Projection(projection) => (projection.expr.clone(), &projection.input),
        _ => return Ok(None),
    };
    if sources.iter().any(|source| calls_a_model(source) && is_barrier(source)) {
        return Ok(None);
    }
    let substitute = |part| {
        let Expr::Column(column) = &part else { return Ok(Transformed::no(part)) };
        Ok(Transformed::yes(sources[plan.schema().index_of_column(column)?].clone().unalias()))
    };
    let cheap = cheap.clone().transform_up(substitute)?.data;
    let mut size = 0;
    cheap.apply(|_| {
        size += 1;
        Ok(TreeNodeRecursion::Continue)
    })?;
    if size > MOST_NODES {
        return Ok(None);
    }
    let mut stack = Stack::of(input);
    match stack.sink(&cheap, shared)? {
        Some(sunk) => stack = sunk,
        None if sources.iter().any(calls_a_model) && stack.admits(&cheap) => {
            stack.conjuncts.push(cheap)
        }
        None => return Ok(None),
    }
    rebuild(plan.clone(), [stack.into_plan()?]).map(Some)
}
