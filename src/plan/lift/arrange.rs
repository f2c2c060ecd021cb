//! What becomes of hidden columns where rows are reordered, grouped or split.

use std::collections::HashMap;

use datafusion::common::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};
use dj_sql_core::Rule;

use super::Lifter;
use super::relation::{Hidden, Relation, project};
use crate::plan::{Node, Op, Rearrangement};

impl Lifter {
    /// The parts of a row keep its id, and a group takes that of its first row.
    pub(super) fn arrange(&mut self, plan: &LogicalPlan, old: &Rearrangement) -> Result<Relation> {
        let (mut input, mut new) = (self.lift_input(plan)?, old.clone());
        let is_split = old.call.function.splits();
        if matches!(old.call.rule(), Some(Rule::Group | Rule::Ungroup { .. })) {
            let Hidden { row_id, file_bytes, .. } = input.hidden;
            input.hidden = Hidden { row_id, file_bytes, ..Hidden::default() };
            let columns = input.visible_columns().into_iter().chain(input.hidden_columns()?);
            input.plan = project(columns.collect(), input.plan)?;
        }
        new.reads.row_id = input.row_id()?;
        if let Some(mut lineage) = input.hidden.lineage.clone().filter(|_| is_split) {
            lineage.untouched.retain(|id, _| input.ids.contains(id));
            let names = lineage.fields.iter().map(|field| field.name().clone());
            let spent = names.filter(|name| lineage.untouched.values().all(|it| it != name));
            new.reads.record = Some((input.column(&lineage.record)?, spent.collect()));
            input.hidden.lineage = Some(lineage);
        }
        let known: HashMap<Expr, _> = input.visible_columns().into_iter().zip(input.ids).collect();
        let ids = plan.schema().columns().into_iter().map(|column| {
            known.get(&Expr::Column(column)).copied().unwrap_or_else(|| self.names.fresh_id())
        });
        Ok(Relation {
            ids: ids.collect(),
            plan: Node::plan(Op::Arrange(Box::new(new)), input.plan)?,
            visible: plan.schema().clone(),
            hidden: input.hidden,
        })
    }
}
