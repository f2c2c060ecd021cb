//! Plans the call of an operator that edits the rows of a table.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, Result, ScalarValue};
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, ScalarUDF, lit,
};
use dj_sql_core::{Effect, Values, Written, json_field};
use indexmap::IndexMap;

use super::arrange::{item, reshape};
use super::path::FieldPath;
use super::relations::unique_name;
use crate::io::json::{FIELDS, OPEN_COLUMNS, holds_json};
use crate::operators::Call;
use crate::plan::{MEMBER, WITH_MEMBERS, changes, member_field, members_udf};

/// The argument that gives the fields which Python makes a column each.
pub const COLUMNS: &str = "columns";

/// The columns that such an argument declares, such as `{score: 'float', tags: 'text[]'}`.
pub fn declared(columns: &Values) -> Result<Vec<Field>, String> {
    fn plain(name: &str) -> Option<DataType> {
        Some(match name {
            "text" => DataType::Utf8View,
            "integer" => DataType::Int64,
            "float" => DataType::Float64,
            "boolean" => DataType::Boolean,
            _ => DataType::new_list(
                plain(name.strip_suffix("[]").filter(|it| it.len() < 40)?)?,
                true,
            ),
        })
    }
    let field = |(name, kind): (&String, &serde_json::Value)| match kind
        .as_str()
        .map(str::to_lowercase)
        .as_deref()
    {
        Some("json") => Ok(json_field(name)),
        known => known.and_then(plain).map(|it| Field::new(name, it, true)).ok_or(format!(
            "argument `{COLUMNS}`: expected text, integer, float, boolean or json for `{name}`, \
                 or a list such as text[], found {kind}"
        )),
    };
    columns.iter().map(field).collect()
}

#[derive(Debug)]
pub struct EditCall {
    pub call: Arc<Call>,
    /// The call as a function of the row, and of its images if it reads any.
    pub edits: ScalarUDF,
    pub image_key: Option<String>,
    pub declared: Vec<Field>,
}

/// By name, in their order.
type Columns = IndexMap<String, Expr>;

fn null() -> Expr {
    lit(ScalarValue::Null)
}

fn member(value: Expr, key: &str) -> Expr {
    members_udf(MEMBER).call(vec![value, lit(key)])
}

fn with_members(value: Expr, members: impl IntoIterator<Item = (String, Expr)>) -> Expr {
    let args = Vec::from_iter(members.into_iter().flat_map(|(key, member)| [lit(key), member]));
    if args.is_empty() {
        value
    } else {
        members_udf(WITH_MEMBERS).call([vec![value], args].concat())
    }
}

fn columns_of(plan: &LogicalPlan) -> Columns {
    plan.schema().columns().into_iter().map(|it| (it.name.clone(), Expr::Column(it))).collect()
}

fn select(plan: LogicalPlan, columns: Columns) -> Result<LogicalPlan> {
    let named = columns.into_iter().map(|(name, expr)| match expr.try_as_col() {
        Some(column) if column.name == name => expr,
        _ => expr.alias(name),
    });
    LogicalPlanBuilder::new(plan).project(named)?.build()
}

/// `plan` with one more column, and its name.
fn with_column(plan: LogicalPlan, value: Expr) -> Result<(LogicalPlan, String)> {
    let (name, mut columns) = (unique_name("edits"), columns_of(&plan));
    columns.insert(name.clone(), value);
    Ok((select(plan, columns)?, name))
}

impl EditCall {
    pub fn plan(&self, input: LogicalPlan) -> Result<LogicalPlan> {
        let (function, all) = (&self.call.function, columns_of(&input));
        if all.len() < input.schema().fields().len() {
            return Err(function.error("two columns of its table have one name"));
        }
        let find = |name: &str| FieldPath::find(&input, name, "image_key").map(|(expr, _)| expr);
        let read =
            self.call.fields().into_iter().filter_map(|it| Some((it.clone(), find(&it).ok()?)));
        let effect = function.definition.effect;
        let mut value = match effect {
            Some(Effect::Rows) => changes::items(self.edits.call(vec![with_members(null(), all)])),
            _ => {
                // So that a row with none of the fields still reaches the operator.
                let row = with_members(null(), read.chain([(String::new(), lit(true))]));
                let images = self.image_key.as_deref().map(|key| find(key).unwrap_or(null()));
                self.edits.call([row].into_iter().chain(images).collect())
            }
        };
        let (mut plan, name) = with_column(input, value)?;
        if effect != Some(Effect::Edit) {
            plan = reshape(&self.call, plan, Vec::new(), |it| {
                item(it).filter(|_| *it.name() == name)
            })?;
        }
        let mut columns = columns_of(&plan);
        columns.shift_remove(&name);
        value = Expr::Column(Column::new_unqualified(name));
        match self.call.analysis() {
            Some(analysis) => write(plan, columns, &value, analysis.kernel.writes()),
            None => self.change(plan, columns, value),
        }
    }

    /// Any column may have changed, and there may be new ones.
    fn change(&self, plan: LogicalPlan, mut old: Columns, changes: Expr) -> Result<LogicalPlan> {
        let (earlier, mut wanted) = (old.shift_remove(FIELDS).unwrap_or(null()), IndexMap::new());
        for (name, column) in &old {
            let field = column.to_field(plan.schema())?.1.as_ref().clone().with_nullable(true);
            let is_open = OPEN_COLUMNS.contains(&name.as_str());
            wanted.insert(name.clone(), if is_open { json_field(name) } else { field });
        }
        wanted.extend(self.declared.iter().map(|field| (field.name().clone(), field.clone())));
        let values = wanted.keys().map(|name| old.get(name).cloned().unwrap_or(null()));
        let (values, fields) =
            (values.chain([earlier]).collect(), wanted.values().cloned().collect());
        let (plan, row) =
            with_column(plan, changes::apply(unique_name("apply"), changes, fields, values))?;
        let names = wanted.into_keys().chain([FIELDS.to_owned()]);
        let row = Expr::Column(Column::new_unqualified(row));
        select(plan, names.map(|name| (name.clone(), member(row.clone(), &name))).collect())
    }
}

/// Puts the members of `edit` where they belong.
fn write(
    plan: LogicalPlan,
    mut columns: Columns,
    edit: &Expr,
    all: Vec<Written>,
) -> Result<LogicalPlan> {
    let mut members: IndexMap<&str, Columns> = IndexMap::new();
    let holder = |columns: &Columns, name: &str| -> Result<Option<(Expr, Arc<Field>)>> {
        let Some(column) = columns.get(name) else { return Ok(None) };
        let field = column.to_field(plan.schema())?.1;
        match field.data_type() {
            DataType::Struct(_) => Ok(Some((column.clone(), field))),
            _ if holds_json(&field) => Ok(Some((column.clone(), field))),
            // That is the type of a field which is null in every row.
            DataType::Null | DataType::Utf8View => Ok(None),
            other => {
                datafusion::common::plan_err!("`{name}` must be a struct, but is of type {other}")
            }
        }
    };
    for Written { within, field } in all {
        let (name, new) = (field.name(), member(edit.clone(), field.name()));
        let or_else = |old| match old {
            Some(old) => changes::or_else(new, old),
            None => new,
        };
        match within {
            None if field.data_type().is_null() => _ = columns.shift_remove(name),
            None => _ = columns.insert(name.clone(), or_else(columns.get(name).cloned())),
            Some(within) => {
                let old = holder(&columns, within)?.filter(|it| member_field(&it.1, name).is_ok());
                let value = or_else(old.map(|(column, _)| member(column, name)));
                members.entry(within).or_default().insert(name.clone(), value);
            }
        }
    }
    for (name, members) in members {
        let old = holder(&columns, name)?.map_or(null(), |(column, _)| column);
        columns.insert(name.to_owned(), with_members(old, members));
    }
    select(plan, columns)
}
