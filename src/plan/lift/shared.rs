//! Subqueries that are used more than once, and must run only once.

use std::collections::HashSet;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;

use super::relation::{Hidden, Relation, project};
use super::{Lifter, any_node, has_calls};
use crate::plan::{Node, Op};

/// The named subqueries that call operators and occur more than once, as a CTE used twice does.
pub fn repeated(plan: &LogicalPlan) -> Result<HashSet<LogicalPlan>> {
    let (mut seen, mut repeated) = (HashSet::new(), HashSet::new());
    plan.apply_with_subqueries(|node| {
        Ok(match node {
            // Its subqueries give other rows each time round.
            LogicalPlan::RecursiveQuery(_) => TreeNodeRecursion::Jump,
            LogicalPlan::SubqueryAlias(_) if !seen.insert(node.clone()) => {
                if any_node(node, |it| has_calls(it) || Node::of(it).is_some())?
                    && !any_node(node, LogicalPlan::contains_outer_reference)?
                {
                    repeated.insert(node.clone());
                }
                TreeNodeRecursion::Jump
            }
            _ => TreeNodeRecursion::Continue,
        })
    })?;
    Ok(repeated)
}

impl Lifter {
    pub(super) fn share(&mut self, subquery: LogicalPlan) -> Result<Relation> {
        if !self.shared.contains_key(&subquery) {
            let input = self.lift_input(&subquery)?;
            let mut relation = self.pass_through(subquery.clone(), input)?;
            relation.hidden = Hidden { results: Vec::new(), passed: Vec::new(), ..relation.hidden };
            let exprs = relation.visible_columns().into_iter().chain(relation.hidden_columns()?);
            let rows = project(exprs.collect(), relation.plan)?;
            let name =
                subquery.schema().iter().find_map(|(table, _)| table).map(ToString::to_string);
            relation.plan = Node::plan(
                Op::Shared { id: self.names.fresh_id(), name: name.unwrap_or_default() },
                rows,
            )?;
            self.shared.insert(subquery.clone(), relation);
        }
        // In a self-join, the same column of two uses holds different rows' values.
        Ok(self.shared[&subquery].clone().with_fresh_ids(&mut self.names))
    }
}
