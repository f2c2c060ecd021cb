//! Plans the call of an operator that cuts videos into clips, as a function of a table.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, Result, ScalarValue};
use datafusion::functions::core::expr_fn::{coalesce, get_field};
use datafusion::functions_nested::expr_fn::make_array;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ScalarUDF, cast, lit, when};
use dj_sql_core::{Input, Operand};
use indexmap::IndexMap;

use super::arrange::{item, reshape};
use super::path::FieldPath;
use super::relations::{find_column, unique_name};
use crate::operators::Call;

/// For each file that a mapper has made, the one that it was made of.
pub const SOURCE_FILE: &str = "__dj__source_file__";

#[derive(Debug)]
pub struct ClipsCall {
    pub call: Arc<Call>,
    /// The call as a function of the videos and the text.
    pub rows: ScalarUDF,
    pub video_key: String,
    /// Unless it is named, the table need not have it.
    pub text_key: Option<String>,
}

/// The column as a list of paths, if it has paths.
fn as_paths(column: Expr, data_type: &DataType) -> Option<Expr> {
    let list = match data_type {
        DataType::List(item) | DataType::LargeList(item)
            if Input::Text.accepts(item.data_type()) =>
        {
            column
        }
        DataType::Null => column,
        _ if Input::Text.accepts(data_type) => {
            when(column.clone().is_not_null(), make_array(vec![column])).end().ok()?
        }
        _ => return None,
    };
    Some(cast(list, DataType::new_list(DataType::Utf8View, true)))
}

impl ClipsCall {
    pub fn plan(&self, input: LogicalPlan) -> Result<LogicalPlan> {
        let (function, text_key) =
            (&self.call.function, self.text_key.as_deref().unwrap_or("text"));
        let find = |name, argument, operand| {
            let (column, field) = FieldPath::find(&input, name, argument)
                .map_err(|it| function.error(it.message()))?;
            FieldPath::require_column(&column, argument).map_err(|it| function.error(it))?;
            function.check_input(operand, &field).map(|()| column)
        };
        let videos = find(&self.video_key, "video_key", &Operand::VIDEOS)?;
        let has_text = self.text_key.is_some() || find_column(&input, text_key, "").is_ok();
        let text = has_text.then(|| find(text_key, "text_key", &Operand::TEXT)).transpose()?;

        let (name, columns) =
            (unique_name("rows"), input.schema().columns().into_iter().map(Expr::Column));
        let rows = self.rows.call(vec![videos, text.unwrap_or(lit(ScalarValue::Null))]);
        let listed =
            LogicalPlanBuilder::new(input).project(columns.chain([rows.alias(&name)]))?.build()?;
        let expanded = reshape(&self.call, listed, Vec::new(), |it: &Field| {
            item(it).filter(|_| *it.name() == name)
        })?;

        // A row that stays as it came has null here.
        let row = Expr::Column(Column::new_unqualified(&name));
        let new_or_old = |member: &str, name: &str| -> Result<(String, Expr)> {
            let new = get_field(row.clone(), member);
            let old = match find_column(&expanded, name, "") {
                Ok((column, field)) => as_paths(column, field.data_type()),
                Err(_) => Some(lit(ScalarValue::Null)),
            };
            if old.is_none() && self.call.argument("keep_original_sample") == Some(&true.into()) {
                return Err(function.error(format!(
                    "`{name}` has no paths, so it cannot hold both the original and its clips. Set \
                     `save_field` to another column, or `keep_original_sample` to false."
                )));
            }
            Ok((name.to_owned(), coalesce([new].into_iter().chain(old).collect())))
        };
        let target =
            self.call.argument("save_field").and_then(|it| it.as_str()).unwrap_or(&self.video_key);
        let mut changed =
            IndexMap::from([new_or_old("clips", target)?, new_or_old("sources", SOURCE_FILE)?]);
        if let Ok((old, _)) = find_column(&expanded, text_key, "") {
            changed
                .insert(text_key.to_owned(), coalesce(vec![get_field(row.clone(), "text"), old]));
        }
        let columns = expanded.schema().columns().into_iter().filter(|it| it.name != name);
        let mut columns = Vec::from_iter(columns.map(|it| match changed.shift_remove(&it.name) {
            Some(new) => new.alias(it.name),
            None => Expr::Column(it),
        }));
        columns.extend(changed.into_iter().map(|(name, new)| new.alias(name)));
        LogicalPlanBuilder::new(expanded).project(columns)?.build()
    }
}
