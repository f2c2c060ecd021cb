//! Plans the tables that the rewrite took out of a statement.

use std::sync::Arc;

use datafusion::common::{Column, Result, TableReference};
use datafusion::functions::encoding::expr_fn::encode;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ScalarUDF, lit};
use datafusion::sql::sqlparser::ast::{Ident, TableAlias, TableFactor};
use dj_sql_core::Operand;

use crate::io::FileTable;
use crate::operators::Function;
use crate::plan::{Node, Op};

const MARKER: &str = "__dj_relation_";

/// The name that stands for the relation with this index.
pub fn marker(index: usize) -> Ident {
    Ident::new(format!("{MARKER}{index}"))
}

#[derive(Debug)]
pub struct DedupCall {
    pub function: Function,
    pub key: ScalarUDF,
    pub text_key: String,
    pub keep_hashes: bool,
    pub alias: Box<TableAlias>,
}

#[derive(Debug)]
pub enum Relation {
    Files(FileTable),
    Dedup(DedupCall),
}

#[derive(Debug)]
pub struct Relations(pub Vec<Relation>);

impl Relations {
    fn marked(&self, name: &str) -> Option<&Relation> {
        self.0.get(name.strip_prefix(MARKER)?.parse::<usize>().ok()?)
    }
}

impl RelationPlanner for Relations {
    fn plan_relation(
        &self,
        mut factor: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let (marked, alias) = match &mut factor {
            TableFactor::Table { name, alias, .. } => (self.marked(&name.to_string()), alias),
            TableFactor::Derived { alias, .. } => {
                (alias.as_ref().and_then(|alias| self.marked(&alias.name.value)), alias)
            }
            _ => return Ok(RelationPlanning::Original(Box::new(factor))),
        };
        let planned = match marked {
            None => return Ok(RelationPlanning::Original(Box::new(factor))),
            Some(Relation::Files(table)) => {
                // Under its whole location, because DataFusion takes scans with one name for equal.
                let name = TableReference::bare(table.location.as_str());
                let scan = LogicalPlanBuilder::scan(name, Arc::new(table.clone()), None)?;
                PlannedRelation::new(scan.build()?, alias.take())
            }
            Some(Relation::Dedup(dedup)) => {
                alias.take();
                PlannedRelation::new(
                    dedup.plan(context.plan(factor)?)?,
                    Some(dedup.alias.as_ref().clone()),
                )
            }
        };
        Ok(RelationPlanning::Planned(Box::new(planned)))
    }
}

impl DedupCall {
    fn plan(&self, input: LogicalPlan) -> Result<LogicalPlan> {
        let (definition, columns) = (&self.function.definition, input.schema().columns());
        let Ok(text) = input.schema().qualified_field_with_unqualified_name(&self.text_key) else {
            let names: Vec<&str> = columns.iter().map(Column::name).collect();
            let (key, names) = (&self.text_key, names.join(", "));
            let message = format!(
                "its table must have one column `{key}`, and has {names}. Name another with text_key => '...'."
            );
            return Err(self.function.error(message));
        };
        self.function.check_input(&Operand::TEXT, text.1)?;
        let key = self.key.call(vec![Expr::Column(text.into())]);
        let plan = Node::plan(Op::Dedup { operator: definition.name, key: key.clone() }, input)?;
        let Some(hash) = definition.output_key.filter(|_| self.keep_hashes) else {
            return Ok(plan);
        };
        let others = columns.into_iter().filter(|column| column.name != hash).map(Expr::Column);
        LogicalPlanBuilder::new(plan)
            .project(others.chain([encode(key, lit("hex")).alias(hash)]))?
            .build()
    }
}
