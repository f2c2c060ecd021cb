//! Plans the tables that the rewrite took out of a statement.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::datatypes::{Field, FieldRef};
use datafusion::common::{Column, Result, TableReference, internal_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{Ident, TableAlias, TableFactor};
use dj_sql_core::Input;
use indexmap::IndexMap;

use super::Frontend;
use super::arrange::ArrangeCall;
use super::clips::ClipsCall;
use super::copy::Target;
use super::decontaminate::DecontaminateCall;
use super::dedup::DedupCall;
use super::edit::EditCall;
use super::recipe::RecipeCall;
use crate::io::FileTable;
use crate::io::files::Files;
use crate::plan::NUMBERED;

const MARKER: &str = "__dj_relation_";

/// The name that stands for the relation with this index.
pub fn marker(index: usize) -> Ident {
    Ident::new(format!("{MARKER}{index}"))
}

/// A table function's call. Its tables stay in the statement, where CTEs are in scope: one as a
/// subquery, and two as a join.
#[derive(Debug)]
pub enum TableCall {
    Dedup(DedupCall),
    Decontaminate(DecontaminateCall),
    Arrange(ArrangeCall),
    Clips(ClipsCall),
    Edit(EditCall),
    Recipe(RecipeCall),
    Tee(Target),
}

impl TableCall {
    /// The columns that it reads, and what it reads them as.
    pub fn inputs(&self) -> Vec<(String, Input)> {
        let texts = match self {
            Self::Dedup(call) => return call.inputs(),
            Self::Clips(call) => return vec![(call.video_key.clone(), Input::Videos)],
            Self::Decontaminate(call) => vec![&call.text_key, &call.benchmark_key],
            Self::Arrange(call) => call.split.iter().map(|(name, _)| name).collect(),
            Self::Recipe(call) => return call.inputs(),
            Self::Edit(_) | Self::Tee(_) => Vec::new(),
        };
        texts.into_iter().map(|name| (name.clone(), Input::Text)).collect()
    }
}

/// A table that the statement reads, in place of which it now has a [`marker`].
#[derive(Debug)]
pub enum Relation {
    Unopened(Files),
    Planned(LogicalPlan),
    Files(FileTable),
    Call(TableCall, Box<TableAlias>),
}

#[derive(Debug)]
pub struct Relations {
    pub relations: Vec<Relation>,
    pub takes_all_fields: bool,
    /// What a recipe is planned with, if there is one.
    pub context: Option<(Frontend, SessionState)>,
}

impl Relations {
    fn marked(&self, name: &str) -> Option<&Relation> {
        self.relations.get(name.strip_prefix(MARKER)?.parse::<usize>().ok()?)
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
            TableFactor::Derived { alias, .. } | TableFactor::NestedJoin { alias, .. } => {
                (alias.as_ref().and_then(|alias| self.marked(&alias.name.value)), alias)
            }
            _ => return Ok(RelationPlanning::Original(Box::new(factor))),
        };
        let planned = match marked {
            None => return Ok(RelationPlanning::Original(Box::new(factor))),
            Some(Relation::Unopened(files)) => return internal_err!("{files} is not open"),
            Some(Relation::Planned(plan)) => PlannedRelation::new(plan.clone(), alias.take()),
            Some(Relation::Files(table)) => {
                // Under its whole location, because DataFusion takes scans with one name for equal.
                let name = TableReference::bare(table.location.as_str());
                let scan = LogicalPlanBuilder::scan(name, Arc::new(table.clone()), None)?;
                PlannedRelation::new(scan.build()?, alias.take())
            }
            Some(Relation::Call(call, own_alias)) => {
                alias.take();
                let plan = match (call, factor) {
                    (TableCall::Dedup(call), factor) => call.plan(context.plan(factor)?)?,
                    (TableCall::Arrange(call), factor) => call.plan(context.plan(factor)?)?,
                    (TableCall::Clips(call), factor) => call.plan(context.plan(factor)?)?,
                    (TableCall::Edit(call), factor) => call.plan(context.plan(factor)?)?,
                    (TableCall::Tee(target), factor) => {
                        target.export(context.plan(factor)?, self.takes_all_fields)?
                    }
                    (TableCall::Recipe(call), factor)
                        if let Some((frontend, state)) = &self.context =>
                    {
                        frontend.plan_recipe(state.clone(), call, context.plan(factor)?)?
                    }
                    (
                        TableCall::Decontaminate(call),
                        TableFactor::NestedJoin { table_with_joins: mut both, .. },
                    ) => {
                        let benchmark = context.plan(both.joins.remove(0).relation)?;
                        call.plan(context.plan(both.relation)?, benchmark)?
                    }
                    _ => return internal_err!("a table function has lost its tables"),
                };
                PlannedRelation::new(plan, Some(own_alias.as_ref().clone()))
            }
        };
        Ok(RelationPlanning::Planned(Box::new(planned)))
    }
}

/// The column of `table` that `argument` names.
pub fn find_column(
    table: &LogicalPlan,
    name: &str,
    argument: &str,
) -> Result<(Expr, FieldRef), String> {
    let Ok(found) = table.schema().qualified_field_with_unqualified_name(name) else {
        let names: Vec<&str> =
            table.schema().fields().iter().map(|it| it.name().as_str()).collect();
        let names = names.join(", ");
        return Err(format!(
            "its table must have one column `{name}`, and has {names}. Name another with {argument} => '...'."
        ));
    };
    Ok((Expr::Column(found.into()), found.1.clone()))
}

/// For a column that a node adds. DataFusion holds predicates back by name, so no other may have it.
pub fn unique_name(name: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!("{name}{NUMBERED}{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// The plan of a `node` that adds the columns `added` to `input`, with `computed` after them. Each
/// takes the place of any column that has its name.
pub fn with_columns(
    input: LogicalPlan,
    added: Vec<Field>,
    computed: Option<(String, Expr)>,
    node: impl FnOnce(Vec<FieldRef>, LogicalPlan) -> Result<LogicalPlan>,
) -> Result<LogicalPlan> {
    let (columns, mut new) = (input.schema().columns(), IndexMap::new());
    let outputs = added.into_iter().map(|field| {
        let name = unique_name(field.name());
        new.insert(field.name().clone(), Expr::Column(Column::new_unqualified(&name)));
        Arc::new(field.with_name(name))
    });
    let plan = node(outputs.collect(), input)?;
    new.extend(computed);
    if new.is_empty() {
        return Ok(plan);
    }
    let mut exprs = Vec::new();
    for column in columns {
        let replaced = new.shift_remove(&column.name).map(|expr| expr.alias(&column.name));
        exprs.push(replaced.unwrap_or(Expr::Column(column)));
    }
    exprs.extend(new.into_iter().map(|(name, expr)| expr.alias(name)));
    LogicalPlanBuilder::new(plan).project(exprs)?.build()
}
