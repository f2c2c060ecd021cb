//! All nodes of a plan, wherever they are.

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;

use super::{Node, Op};
use crate::io::FileTable;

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

/// The tables of files that it reads, with or without those of benchmarks.
pub fn file_tables(plan: &LogicalPlan, with_benchmarks: bool) -> Result<Vec<FileTable>> {
    let table = |(node, is_benchmark): (LogicalPlan, bool)| match node {
        LogicalPlan::TableScan(scan) if with_benchmarks || !is_benchmark => {
            scan.source.downcast_ref::<FileTable>().cloned()
        }
        _ => None,
    };
    Ok(all_nodes(plan)?.into_iter().filter_map(table).collect())
}
