//! What becomes of hidden columns where two relations meet.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::tree_node::TransformedResult;
use datafusion::common::{DFSchema, JoinType, Result};
use datafusion::logical_expr::{Join, LogicalPlan, Union};

use super::relation::{Lineage, Relation, project};
use super::{Lifter, expression, rebuild};

impl Lifter {
    /// A join keeps the hidden columns of one side: one that is never padded with nulls and, if
    /// both qualify, the larger, which is the data and not what is looked up for it.
    pub(super) fn join(&mut self, join: &Join) -> Result<Relation> {
        let mut sides =
            [self.lift(join.left.as_ref().clone())?, self.lift(join.right.as_ref().clone())?];
        let kept = match join.join_type {
            JoinType::Inner if sides[1].hidden.file_bytes > sides[0].hidden.file_bytes => Some(1),
            JoinType::Inner | JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti => Some(0),
            JoinType::Right | JoinType::RightSemi | JoinType::RightAnti => Some(1),
            _ => None,
        };
        for (_, side) in sides.iter_mut().enumerate().filter(|(index, _)| kept != Some(*index)) {
            *side = Relation::opaque(side.clone().into_visible()?, &mut self.names);
        }
        let lift_calls = |expr| expression::rewrite_across(expr, &mut sides, &mut self.names);
        let node = LogicalPlan::Join(join.clone()).map_expressions(lift_calls).data()?;
        let mut relation = Relation::opaque(LogicalPlan::Join(join.clone()), &mut self.names);
        if let Some(side) = kept.map(|index| &sides[index]) {
            for (column, id) in side.visible.columns().iter().zip(&side.ids) {
                relation.ids[relation.visible.index_of_column(column)?] = *id;
            }
            relation.hidden = side.hidden.clone();
        }
        relation.plan = rebuild(node, sides.map(|side| side.plan))?;
        Ok(relation)
    }

    /// A union keeps the row ids and the records, if all its branches have them.
    pub(super) fn union(&mut self, union: &Union) -> Result<Relation> {
        let branches = union.inputs.iter().map(|branch| self.lift(branch.as_ref().clone()));
        let branches = branches.collect::<Result<Vec<_>>>()?;
        let mut relation = Relation::opaque(LogicalPlan::Union(union.clone()), &mut self.names);
        let all_have_ids = branches.iter().all(|branch| branch.hidden.row_id.is_some());
        relation.hidden.row_id = all_have_ids.then(|| self.names.column());
        relation.hidden.file_bytes = branches.iter().map(|branch| branch.hidden.file_bytes).sum();
        relation.hidden.lineage = Lineage::of_union(&branches, &relation.ids, self.names.column());
        let names: Vec<&str> = relation.hidden.origin().collect();
        let mut inputs = Vec::new();
        for branch in branches {
            let mut exprs = branch.visible_columns();
            for (own, name) in branch.hidden.origin().zip(&names) {
                exprs.push(branch.column(own)?.alias(*name));
            }
            inputs.push(Arc::new(project(exprs, branch.plan)?));
        }
        let added = inputs[0].schema().fields().iter().skip(union.schema.fields().len()).cloned();
        let added = DFSchema::from_unqualified_fields(added.collect(), HashMap::new())?;
        relation.plan =
            LogicalPlan::Union(Union { inputs, schema: Arc::new(union.schema.join(&added)?) });
        Ok(relation)
    }
}
