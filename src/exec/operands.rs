//! What an operator is given, for the rows that reach it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, FixedSizeBinaryArray, RecordBatch};
use arrow::compute::{and, cast, is_null, nullif, prep_null_mask_filter};
use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::physical_expr::PhysicalExpr;
use dj_sql_core::{Input, Operand};

use crate::io::json;
use crate::operators::Call;

pub type Physical = Arc<dyn PhysicalExpr>;

/// The parts of one lifted call, as logical or physical expressions or as their values.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Operands<T> {
    pub input: T,
    pub second: Option<T>,
    /// The row reaches the operator only if all of these are true, as under `CASE` or `OR`. Each
    /// is evaluated only where those before it hold.
    pub guards: Vec<T>,
    /// The result, where it is already known. The operator runs only where this is null.
    pub known: Option<T>,
    pub row_id: Option<T>,
}

impl<T> Operands<T> {
    pub fn try_map<'a, U>(&'a self, mut f: impl FnMut(&'a T) -> Result<U>) -> Result<Operands<U>> {
        Ok(Operands {
            input: f(&self.input)?,
            second: self.second.as_ref().map(&mut f).transpose()?,
            guards: self.guards.iter().map(&mut f).collect::<Result<_>>()?,
            known: self.known.as_ref().map(&mut f).transpose()?,
            row_id: self.row_id.as_ref().map(&mut f).transpose()?,
        })
    }

    /// The parts, in the order in which [`Self::try_map`] visits them.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let inputs = [&self.input].into_iter().chain(&self.second);
        inputs.chain(&self.guards).chain(&self.known).chain(&self.row_id)
    }
}

impl Operands<Physical> {
    /// The values for `batch`. The guards become one mask without nulls, outside which the input
    /// is not evaluated.
    pub fn evaluate(
        &self,
        call: &Call,
        value_type: &DataType,
        batch: &RecordBatch,
    ) -> Result<Operands<ArrayRef>> {
        let rows = batch.num_rows();
        let evaluate = |expr: &Physical, mask: &Option<BooleanArray>| match mask {
            Some(mask) => expr.evaluate_selection(batch, mask)?.into_array(rows),
            None => expr.evaluate(batch)?.into_array(rows),
        };
        let mut mask = None;
        for guard in &self.guards {
            let holds = true_only(&evaluate(guard, &mask)?)?;
            mask = Some(mask.map_or(Ok(holds.clone()), |mask| and(&mask, &holds))?);
        }
        let known = self.known.as_ref().map(|known| evaluate(known, &None)).transpose()?;
        let read = |(expr, operand): (&Physical, Operand)| match operand.kind {
            Input::Value => value_of(expr, batch, mask.as_ref()),
            kind => as_input(kind, &evaluate(expr, &mask)?),
        };
        let definition = &call.function.definition;
        Ok(Operands {
            input: read((&self.input, definition.input))?,
            second: self.second.as_ref().zip(definition.second).map(read).transpose()?,
            guards: mask.map(|mask| Arc::new(mask) as ArrayRef).into_iter().collect(),
            known: known.map(|known| as_known(&known, value_type)).transpose()?,
            row_id: self.row_id.as_ref().map(|row_id| evaluate(row_id, &None)).transpose()?,
        })
    }
}

/// The value of `expr` as JSON, in the rows of `mask` or else in all.
pub fn value_of(
    expr: &Physical,
    batch: &RecordBatch,
    mask: Option<&BooleanArray>,
) -> Result<ArrayRef> {
    let values =
        mask.map_or_else(|| expr.evaluate(batch), |it| expr.evaluate_selection(batch, it))?;
    let field = expr.return_field(batch.schema_ref())?;
    Ok(Arc::new(json::as_json(&field, &values.into_array(batch.num_rows())?)?))
}

/// Results that are already known, in the type that the kernel gives. A struct is an analyzer's.
pub fn as_known(known: &ArrayRef, value_type: &DataType) -> Result<ArrayRef> {
    Ok(match (known.data_type(), value_type) {
        (DataType::Struct(_), DataType::Utf8View) => {
            nullif(&json::as_json(&json::field_of(known), known)?, &is_null(known)?)?
        }
        (found, DataType::FixedSizeBinary(16)) if found != value_type => {
            let texts = cast(known, &DataType::Utf8View)?;
            let hashes = texts
                .as_string_view()
                .iter()
                .map(|hex| u128::from_str_radix(hex?, 16).ok().map(u128::to_be_bytes));
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(hashes, 16)?)
        }
        _ => cast(known, value_type)?,
    })
}

/// A predicate's values, with false for null.
pub fn true_only(values: &ArrayRef) -> Result<BooleanArray> {
    let values = cast(values, &DataType::Boolean)?;
    let values = values.as_boolean();
    Ok(if values.nulls().is_some() { prep_null_mask_filter(values) } else { values.clone() })
}

/// The column in the type that kernels take.
pub fn as_input(kind: Input, column: &ArrayRef) -> Result<ArrayRef> {
    match (kind, column.data_type()) {
        (_, DataType::Null | DataType::Dictionary(..)) => Ok(cast(column, &DataType::Utf8View)?),
        _ if kind.is_media() || kind == Input::Columns => Ok(column.clone()),
        (Input::Dialogue, DataType::List(_) | DataType::LargeList(_)) => Ok(column.clone()),
        _ => Ok(cast(column, &DataType::Utf8View)?),
    }
}
