//! Gathers neighbouring row-by-row nodes into chains.
//!
//! This is not a physical optimizer rule, because Ballista replaces those with its own.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::LogicalPlan;

use super::{Node, Op, edits_a_table};

fn is_link(plan: &LogicalPlan) -> bool {
    match Node::of(plan).map(|node| &node.op) {
        Some(Op::Apply { call, .. }) => !call.runs_on_device(),
        Some(op) => matches!(op, Op::Keep { .. } | Op::Require { .. }),
        None => matches!(
            plan,
            LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_)
        ),
    }
}

/// Whether rows leave it in an order that is worth keeping, and can still be accounted for.
fn has_rows_of_a_source(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::TableScan(_) | LogicalPlan::Extension(_) | LogicalPlan::Union(_) => true,
        LogicalPlan::Limit(_) | LogicalPlan::Sort(_) | LogicalPlan::Window(_) => {
            has_rows_of_a_source(plan.inputs()[0])
        }
        _ => is_link(plan) && has_rows_of_a_source(plan.inputs()[0]),
    }
}

#[recursive::recursive]
pub fn fuse(plan: LogicalPlan) -> Result<LogicalPlan> {
    let fuse_part = |part| fuse(part).map(Transformed::yes);
    if edits_a_table(&plan) {
        return Ok(plan);
    }
    let (mut links, mut base) = (Vec::new(), plan.clone());
    while is_link(&base) {
        let input = base.inputs()[0].clone();
        links.push(std::mem::replace(&mut base, input).map_subqueries(fuse_part).data()?);
    }
    links.reverse();
    let does_work = links.iter().any(|link| !matches!(link, LogicalPlan::SubqueryAlias(_)));
    let has_operator = links.iter().any(|link| Node::of(link).is_some());
    // Above a join or an aggregate, DataFusion's own filters and projections keep its partitions.
    if has_operator || (does_work && has_rows_of_a_source(&base)) {
        return Node::plan(Op::Chain(links), fuse_below(base)?);
    }
    let plan = fuse_below(plan)?;
    // A chain reads the branches of a union one after the other; DataFusion would interleave them.
    if matches!(plan, LogicalPlan::Union(_)) {
        Node::plan(Op::Chain(Vec::new()), plan)
    } else {
        Ok(plan)
    }
}

fn fuse_below(plan: LogicalPlan) -> Result<LogicalPlan> {
    let fuse_part = |part| fuse(part).map(Transformed::yes);
    plan.map_subqueries(fuse_part).data()?.map_children(fuse_part).data()
}
