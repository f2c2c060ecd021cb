//! Plans the call of a selector, a grouper or a splitter.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ScalarUDF, cast};
use dj_sql_core::{BATCH_META, Kernel, Operand, Rule};

use super::path::FieldPath;
use super::relations::{find_column, unique_name};
use crate::exec::arrange::Reads;
use crate::io::json::holds_json;
use crate::operators::Call;
use crate::plan::{Node, Op, Rearrangement};

#[derive(Debug)]
pub struct ArrangeCall {
    pub call: Arc<Call>,
    /// For a splitter: its column, and the call as a function of that.
    pub split: Option<(String, ScalarUDF)>,
}

impl ArrangeCall {
    pub fn plan(&self, input: LogicalPlan) -> Result<LogicalPlan> {
        let function = &self.call.function;
        let Kernel::Arrange(arrangement) = &self.call.kernel else { return self.split(input) };
        let input = without_dictionaries(input)?;
        let argument = if arrangement.rule == Rule::Group { "group_by_keys" } else { "field_key" };
        let fields = arrangement.fields.iter().map(|name| {
            let found = FieldPath::find(&input, name, argument);
            let (expr, field) = found.map_err(|error| function.error(error.message()))?;
            let is_ordered = matches!(arrangement.rule, Rule::Top { .. } | Rule::Range { .. });
            Ok(if is_ordered && field.data_type().is_temporal() {
                cast(expr, DataType::Int64)
            } else {
                expr
            })
        });
        let fields = fields.collect::<Result<_>>()?;
        match &arrangement.rule {
            Rule::Group => reshape(&self.call, input, fields, |field| {
                let item =
                    field.clone().with_name(Field::LIST_FIELD_DEFAULT_NAME).with_nullable(true);
                Some(Field::new_list("", item, true))
            }),
            Rule::Ungroup { meta_path } => {
                let meta = find_column(&input, BATCH_META, "").ok().map(|(column, _)| column);
                let fields = Vec::from_iter(meta.filter(|_| meta_path.is_some()));
                let plan = reshape(&self.call, input, fields, |it| {
                    item(it).filter(|_| it.name() != BATCH_META)
                })?;
                let kept = plan.schema().columns().into_iter().filter(|it| it.name != BATCH_META);
                LogicalPlanBuilder::new(plan).project(kept.map(Expr::Column))?.build()
            }
            _ => reshape(&self.call, input, fields, |_| None),
        }
    }

    fn split(&self, input: LogicalPlan) -> Result<LogicalPlan> {
        let (function, Some((name, chunks))) = (&self.call.function, &self.split) else {
            return Ok(input);
        };
        let (text, field) =
            FieldPath::find(&input, name, "text_key").map_err(|it| function.error(it.message()))?;
        FieldPath::require_column(&text, "text_key").map_err(|it| function.error(it))?;
        function.check_input(&Operand::TEXT, &field)?;
        let columns = input.schema().columns().into_iter().map(Expr::Column);
        let columns =
            columns.map(|it| if it == text { chunks.call(vec![it]).alias(name) } else { it });
        let listed = LogicalPlanBuilder::new(input).project(columns)?.build()?;
        reshape(&self.call, listed, Vec::new(), |it| item(it).filter(|_| it.name() == name))
    }
}

/// The node, in which each column becomes what `reshaped` says, if anything.
pub fn reshape(
    call: &Arc<Call>,
    input: LogicalPlan,
    fields: Vec<Expr>,
    reshaped: impl Fn(&Field) -> Option<Field>,
) -> Result<LogicalPlan> {
    let mut reads = Reads { fields, reshaped: Vec::new(), row_id: None, record: None };
    let (mut outputs, mut columns) = (Vec::new(), Vec::new());
    for (qualifier, field) in input.schema().iter() {
        let column = Expr::Column((qualifier, field).into());
        let Some(new) = reshaped(field) else {
            columns.push(column);
            continue;
        };
        let name = unique_name(field.name());
        columns.push(Expr::Column(Column::new_unqualified(&name)).alias(field.name()));
        outputs.push(Arc::new(new.with_name(name).with_nullable(true)));
        reads.reshaped.push(column);
    }
    let call = call.clone();
    let plan = Node::plan(Op::Arrange(Box::new(Rearrangement { call, reads, outputs })), input)?;
    LogicalPlanBuilder::new(plan).project(columns)?.build()
}

/// Rows of several batches will meet in one, whose values a small dictionary could not number.
fn without_dictionaries(input: LogicalPlan) -> Result<LogicalPlan> {
    let columns = input.schema().iter().map(|(table, field)| {
        let column = Expr::Column((table, field).into());
        let DataType::Dictionary(_, values) = field.data_type() else { return column };
        cast(column, values.as_ref().clone()).alias_qualified(table.cloned(), field.name())
    });
    let columns: Vec<Expr> = columns.collect();
    if columns.iter().all(|it| it.try_as_col().is_some()) {
        return Ok(input);
    }
    LogicalPlanBuilder::new(input).project(columns)?.build()
}

/// What a list holds. JSON text may be a list too.
pub fn item(field: &Field) -> Option<Field> {
    match field.data_type() {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Some(item.as_ref().clone())
        }
        _ => holds_json(field).then(|| field.clone()),
    }
}
