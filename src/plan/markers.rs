//! Cheap functions that the planner leaves in place of calls, or recognises in predicates.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array};
use arrow::compute::{cast, is_not_null, take};
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use datafusion::common::cast::as_list_array;
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use dj_sql_core::Bounds;

use crate::operators::{Analysis, Call};

pub const REQUIRE_TEXT: &str = "require_text";

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Marker {
    /// Whether a filter keeps a statistic. It is what remains of the call once it is lifted.
    Verdict(Arc<Call>),
    /// `IS NOT NULL`, except that as a conjunct of `WHERE` it rejects a row instead of dropping it.
    RequireText,
    /// The one value in a list, for a function that was given one image.
    Only,
    /// What one of an analyzer's functions makes of its result, and of its input if it rewrites that.
    Analyzed(Arc<Call>),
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
            Self::Only => "only".to_owned(),
            Self::Analyzed(call) => format!("read {}", call.distinct_name()),
        };
        let signature = match self {
            Self::Analyzed(_) => Signature::variadic_any(Volatility::Immutable),
            _ => Signature::any(1, Volatility::Immutable),
        };
        MarkerUdf { marker: self, name, signature }.into()
    }

    fn analysis(&self) -> Option<Analysis<'_>> {
        if let Self::Verdict(call) | Self::Analyzed(call) = self { call.analysis() } else { None }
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

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        if self.marker == Marker::Only { item_type(&types[0]) } else { Ok(DataType::Boolean) }
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let last = &args.arg_fields[args.arg_fields.len() - 1];
        match self.marker.analysis() {
            Some(analysis) => Ok(analysis.field(last)),
            None => {
                Ok(Field::new(&self.name, self.return_type(&[last.data_type().clone()])?, true)
                    .into())
            }
        }
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let (values, last) = (args.args[0].to_array(args.number_rows)?, args.args.len() - 1);
        if let Some(analysis) = self.marker.analysis() {
            let input = args.args[last].to_array(args.number_rows)?;
            return analysis
                .values(&values, (&args.arg_fields[last], &input))
                .map(ColumnarValue::Array);
        }
        Ok(ColumnarValue::Array(match &self.marker {
            Marker::RequireText => Arc::new(is_not_null(&values)?),
            Marker::Only => only_items(&values)?,
            Marker::Verdict(call) | Marker::Analyzed(call) => match &call.bounds {
                Some(bounds) => verdicts(bounds, &values)?,
                None => return internal_err!("{call:?} is not a filter"),
            },
        }))
    }
}

pub fn item_type(list: &DataType) -> Result<DataType> {
    match list {
        DataType::List(item) => Ok(item.data_type().clone()),
        other => internal_err!("{other} is not a list"),
    }
}

/// The first item of each list, or null.
pub fn only_items(lists: &ArrayRef) -> Result<ArrayRef> {
    let lists = as_list_array(lists)?;
    let has_one = |row: usize| lists.is_valid(row) && lists.value_length(row) > 0;
    let firsts = (0..lists.len()).map(|row| has_one(row).then(|| lists.offsets()[row]));
    Ok(take(lists.values(), &firsts.collect::<Int32Array>(), None)?)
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
