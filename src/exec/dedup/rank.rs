//! Turns the column that chooses a cluster's row into bytes, of which the least are the best.

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::compute::{SortOptions, cast, nullif};
use arrow::datatypes::{DataType, Float64Type};
use arrow::row::{RowConverter, SortField};
use datafusion::common::{Result, exec_datafusion_err};
use dj_sql_core::Input;
use dj_sql_dedup::Rank;

pub fn is_rankable(data_type: &DataType) -> bool {
    let is_narrow = data_type.primitive_width().is_some_and(|width| width < size_of::<Rank>());
    is_narrow || *data_type == DataType::Boolean || Input::Text.accepts(data_type)
}

/// Null and NaN come last, whether or not the `largest_wins`.
pub fn ranks(values: &ArrayRef, largest_wins: bool) -> Result<Vec<Rank>> {
    if Input::Text.accepts(values.data_type()) {
        let rank =
            |text: Option<&str>| match text {
                // No byte of UTF-8 is near 255, so this leaves the last place to null.
                Some(text) => Ok(padded(text.as_bytes())?
                    .map(|byte| if largest_wins { 254 - byte } else { byte })),
                None => Ok([u8::MAX; _]),
            };
        return cast(values, &DataType::Utf8View)?.as_string_view().iter().map(rank).collect();
    }
    let mut values = values.clone();
    if values.data_type().is_floating() {
        let numbers = cast(&values, &DataType::Float64)?;
        // The two zeros are equal.
        let numbers = numbers.as_primitive::<Float64Type>().unary::<_, Float64Type>(|it| it + 0.0);
        values = nullif(&numbers, &BooleanArray::from_unary(&numbers, f64::is_nan))?;
    }
    let order = SortOptions { descending: largest_wins, nulls_first: false };
    let field = SortField::new_with_options(values.data_type().clone(), order);
    let rows = RowConverter::new(vec![field])?.convert_columns(&[values])?;
    rows.iter().map(|row| padded(row.data())).collect()
}

fn padded(bytes: &[u8]) -> Result<Rank> {
    let (mut rank, most) = (Rank::default(), size_of::<Rank>());
    let too_long = || {
        exec_datafusion_err!(
            "a text that chooses the row to keep can have {most} bytes, but one has {}. Choose by \
             a number or a time made from it, such as its length.",
            bytes.len()
        )
    };
    rank.get_mut(..bytes.len()).ok_or_else(too_long)?.copy_from_slice(bytes);
    Ok(rank)
}
