//! A plan with hidden columns, and what is known of the values in it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchemaRef, Result};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, Projection};

use crate::io::row_id::HIDDEN;

/// Equal for two expressions that have the same value in every row, whatever their columns have
/// been renamed to on the way.
pub type Id = usize;

pub fn project(exprs: Vec<Expr>, input: LogicalPlan) -> Result<LogicalPlan> {
    Projection::try_new(exprs, Arc::new(input)).map(LogicalPlan::Projection)
}

/// Hands out ids, and names for hidden columns.
pub struct Names {
    columns: usize,
    ids: usize,
    known: HashMap<Expr, Id>,
}

impl Names {
    /// Names that `plan` does not use, as it may if it has been lifted before.
    pub fn beyond(plan: &LogicalPlan) -> Result<Self> {
        let mut columns = 0;
        plan.apply_with_subqueries(|node| {
            let numbers =
                node.schema().fields().iter().filter_map(|field| field.name().strip_prefix(HIDDEN));
            columns =
                numbers.filter_map(|number| number.parse::<u32>().ok()).fold(columns, u32::max);
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(Self { columns: columns as usize, ids: 0, known: HashMap::new() })
    }

    pub fn column(&mut self) -> String {
        self.columns += 1;
        format!("{HIDDEN}{}", self.columns)
    }

    pub fn fresh_id(&mut self) -> Id {
        self.ids += 1;
        self.ids
    }

    fn intern(&mut self, expr: Expr) -> Id {
        let fresh = self.fresh_id();
        *self.known.entry(expr).or_insert(fresh)
    }
}

/// The hidden column that holds the result of a call.
#[derive(Debug, Clone)]
pub struct Computed {
    /// What was computed, from which inputs, and with which known result.
    pub key: (String, Vec<Id>, Option<Id>),
    /// It is null where any of these does not hold.
    pub guards: Vec<Id>,
    pub column: String,
}

/// Which values are still what a JSONL record holds.
#[derive(Debug, Clone)]
pub struct Lineage {
    /// The hidden column with the record.
    pub record: String,
    pub fields: Vec<FieldRef>,
    /// Whether no record has any other field.
    pub is_complete: bool,
    /// The field that each such value was read from.
    pub untouched: HashMap<Id, String>,
}

impl Lineage {
    /// For the union, with these `ids`, of `branches`.
    pub fn of_union(branches: &[Relation], ids: &[Id], record: String) -> Option<Self> {
        let lineages: Vec<&Self> =
            branches.iter().map(|branch| branch.hidden.lineage.as_ref()).collect::<Option<_>>()?;
        let fields = lineages.iter().flat_map(|lineage| &lineage.fields);
        let fields: indexmap::IndexMap<_, _> = fields.map(|it| (it.name(), it.clone())).collect();
        let common_field = |column: usize| {
            let mut fields = branches
                .iter()
                .zip(&lineages)
                .map(|(branch, lineage)| lineage.untouched.get(&branch.ids[column]));
            let first = fields.next()??;
            fields.all(|field| field == Some(first)).then(|| first.clone())
        };
        Some(Self {
            record,
            fields: fields.into_values().collect(),
            is_complete: lineages.iter().all(|lineage| lineage.is_complete),
            untouched: ids
                .iter()
                .enumerate()
                .filter_map(|(column, id)| Some((*id, common_field(column)?)))
                .collect(),
        })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Hidden {
    pub results: Vec<Computed>,
    /// The predicates that every row has passed.
    pub passed: Vec<Id>,
    pub row_id: Option<String>,
    /// Only with a row id.
    pub lineage: Option<Lineage>,
    /// The size of the files that the rows come from.
    pub file_bytes: u64,
}

impl Hidden {
    /// The columns that say where a row came from.
    pub fn origin(&self) -> impl Iterator<Item = &str> {
        self.row_id
            .iter()
            .chain(self.lineage.iter().map(|lineage| &lineage.record))
            .map(String::as_str)
    }
}

#[derive(Debug, Clone)]
pub struct Relation {
    pub plan: LogicalPlan,
    /// The columns that the query sees: the plan's schema before it was lifted.
    pub visible: DFSchemaRef,
    /// The value in each of those.
    pub ids: Vec<Id>,
    pub hidden: Hidden,
}

impl Relation {
    /// A plan of whose values nothing is known.
    pub fn opaque(plan: LogicalPlan, names: &mut Names) -> Self {
        let visible = plan.schema().clone();
        let ids = visible.fields().iter().map(|_| names.fresh_id()).collect();
        Self { plan, visible, ids, hidden: Hidden::default() }
    }

    pub fn with_fresh_ids(mut self, names: &mut Names) -> Self {
        let old = std::mem::take(&mut self.ids);
        self.ids = old.iter().map(|_| names.fresh_id()).collect();
        if let Some(lineage) = &mut self.hidden.lineage {
            let renamed = old
                .iter()
                .zip(&self.ids)
                .filter_map(|(old, new)| Some((*new, lineage.untouched.get(old)?.clone())));
            lineage.untouched = renamed.collect();
        }
        self
    }

    pub fn into_visible(self) -> Result<LogicalPlan> {
        if self.plan.schema().fields().len() == self.visible.fields().len() {
            return Ok(self.plan);
        }
        project(self.visible_columns(), self.plan)
    }

    pub fn visible_columns(&self) -> Vec<Expr> {
        self.visible.columns().into_iter().map(Expr::Column).collect()
    }

    pub fn hidden_columns(&self) -> Result<Vec<Expr>> {
        let results = self.hidden.results.iter().map(|computed| computed.column.as_str());
        self.hidden.origin().chain(results).map(|name| self.column(name)).collect()
    }

    /// The hidden column with this name, under whatever qualifier it now has.
    pub fn column(&self, name: &str) -> Result<Expr> {
        Ok(Expr::Column(self.plan.schema().qualified_field_with_unqualified_name(name)?.into()))
    }

    /// A column that holds `expr`, which is added unless it is one.
    pub fn as_column(&mut self, expr: Expr, names: &mut Names) -> Result<Expr> {
        if expr.try_as_col().is_some() {
            return Ok(expr);
        }
        let name = names.column();
        self.extend(|plan| {
            let columns = plan.schema().columns().into_iter().map(Expr::Column);
            project(columns.chain([expr.alias(&name)]).collect(), plan)
        })?;
        self.column(&name)
    }

    pub fn row_id(&self) -> Result<Option<Expr>> {
        self.hidden.row_id.as_ref().map(|name| self.column(name)).transpose()
    }

    /// Puts a node on top of the plan, but under a filter that reads an outer query's row:
    /// DataFusion must pull that up into a join, and cannot pull it through a node of ours.
    pub fn extend(&mut self, node: impl FnOnce(LogicalPlan) -> Result<LogicalPlan>) -> Result<()> {
        self.plan = match std::mem::take(&mut self.plan) {
            LogicalPlan::Filter(filter) if filter.predicate.contains_outer() => {
                let input = node(Arc::unwrap_or_clone(filter.input))?;
                LogicalPlan::Filter(Filter::try_new(filter.predicate, Arc::new(input))?)
            }
            plan => node(plan)?,
        };
        Ok(())
    }

    /// Whether [`Self::extend`] would put a node above something that reads an outer query's row.
    pub fn is_correlated(&self) -> Result<bool> {
        let below = match &self.plan {
            LogicalPlan::Filter(filter) => filter.input.as_ref(),
            plan => plan,
        };
        below.exists(|node| Ok(node.contains_outer_reference()))
    }

    pub fn identify(&self, expr: &Expr, names: &mut Names) -> Result<Id> {
        let unqualified = |name: String| Expr::Column(Column::new_unqualified(name));
        match expr {
            Expr::Alias(alias) => self.identify(&alias.expr, names),
            Expr::Column(column) => Ok(match self.visible.maybe_index_of_column(column) {
                Some(index) => self.ids[index],
                None => names.intern(unqualified(column.name.clone())),
            }),
            _ if expr.is_volatile() => Ok(names.fresh_id()),
            _ => {
                let canonical = expr.clone().map_children(|child| {
                    Ok(Transformed::yes(unqualified(self.identify(&child, names)?.to_string())))
                });
                Ok(names.intern(canonical.data()?))
            }
        }
    }
}
