//! Removes the calls whose results nothing reads.

use std::collections::HashSet;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::{Node, Op};

/// Runs after column pruning, which has taken an unread result out of every projection.
#[derive(Debug)]
pub struct RemoveUnreadCalls;

impl OptimizerRule for RemoveUnreadCalls {
    fn name(&self) -> &str {
        "remove_unread_calls"
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let removed = remove_unread(plan)?;
        if !removed.transformed {
            return Ok(removed);
        }
        // The call that fed a removed one may now be unread too.
        let pruned = OptimizeProjections::new().rewrite(removed.data, config)?.data;
        Ok(Transformed::yes(self.rewrite(pruned, config)?.data))
    }
}

fn remove_unread(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let (mut read, mut results) = (HashSet::new(), HashSet::new());
    plan.apply_with_subqueries(|node| {
        for expr in node.expressions() {
            read.extend(expr.column_refs().into_iter().map(|column| column.name.clone()));
        }
        results.extend(result_of(node).map(str::to_owned));
        Ok(TreeNodeRecursion::Continue)
    })?;
    if results.is_subset(&read) {
        return Ok(Transformed::no(plan));
    }
    plan.transform_up_with_subqueries(|node| {
        let is_unread = result_of(&node).is_some_and(|result| !read.contains(result));
        match node {
            _ if is_unread => Ok(Transformed::yes(node.inputs()[0].clone())),
            // Their schemas do not follow their inputs' hidden columns.
            LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_) => Ok(Transformed::no(node)),
            _ => node.recompute_schema().map(Transformed::no),
        }
    })
}

fn result_of(node: &LogicalPlan) -> Option<&str> {
    match &Node::of(node)?.op {
        Op::Apply { output, .. } => Some(output.name()),
        _ => None,
    }
}
