//! Two cheap functions that the planner recognises in predicates.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::compute::{cast, is_not_null};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use dj_sql_core::Bounds;

use crate::operators::Call;

pub const REQUIRE_TEXT: &str = "require_text";

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Marker {
    /// Whether a filter keeps a statistic. It is what remains of the call once it is lifted.
    Verdict(Arc<Call>),
    /// `IS NOT NULL`, except that as a conjunct of `WHERE` it rejects a row instead of dropping it.
    RequireText,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct MarkerUdf {
    marker: Marker,
    name: String,
    signature: Signature,
}

pub fn require_text() -> ScalarUDF {
    Marker::RequireText.udf()
}

impl Marker {
    pub fn udf(self) -> ScalarUDF {
        let name = match &self {
            Self::Verdict(call) => format!("keep {}", call.distinct_name()),
            Self::RequireText => REQUIRE_TEXT.to_owned(),
        };
        MarkerUdf { marker: self, name, signature: Signature::any(1, Volatility::Immutable) }.into()
    }

    /// The marker that `expr` calls, and its argument.
    pub fn of(expr: &Expr) -> Option<(&Self, &Expr)> {
        let Expr::ScalarFunction(function) = expr else { return None };
        Some((&function.func.inner().downcast_ref::<MarkerUdf>()?.marker, function.args.first()?))
    }
}

impl ScalarUDFImpl for MarkerUdf {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let values = args.args[0].to_array(args.number_rows)?;
        Ok(ColumnarValue::Array(match &self.marker {
            Marker::RequireText => Arc::new(is_not_null(&values)?),
            Marker::Verdict(call) => match &call.bounds {
                Some(bounds) => verdicts(bounds, &values)?,
                None => return internal_err!("{call:?} is not a filter"),
            },
        }))
    }
}

/// Whether `bounds` keep each statistic, which is a number or a list of numbers.
pub fn verdicts(bounds: &Bounds, statistics: &ArrayRef) -> Result<ArrayRef> {
    let kept: BooleanArray = if let Some(lists) = statistics.as_list_opt::<i32>() {
        let keeps = |list: ArrayRef| bounds.keeps_list(list.as_primitive::<Float64Type>().values());
        lists.iter().map(|list| list.map(keeps)).collect()
    } else {
        let numbers = cast(statistics, &DataType::Float64)?;
        BooleanArray::from_unary(numbers.as_primitive::<Float64Type>(), |number| {
            bounds.keeps(number)
        })
    };
    Ok(Arc::new(kept))
}
