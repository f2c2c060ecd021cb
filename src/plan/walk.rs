//! All nodes of a plan, wherever they are.

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;

use super::{Node, Op};

/// Those of its subqueries and benchmarks too, parents first. Each comes with whether it is in a
/// benchmark, which is planned and run apart.
pub fn all_nodes(plan: &LogicalPlan) -> Result<Vec<(LogicalPlan, bool)>> {
    let mut found = Vec::new();
    plan.apply_with_subqueries(|node| {
        found.push((node.clone(), false));
        if let Some(Op::Decontaminate(check)) = Node::of(node).map(|node| &node.op) {
            found.extend(all_nodes(&check.benchmark)?.into_iter().map(|(node, _)| (node, true)));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}
