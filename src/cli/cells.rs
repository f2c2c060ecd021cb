//! Arrow's columns and values, as a terminal's table has them.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::Result;
use dj_sql_terminal::grid::{Cell, Column};

use crate::io::json::holds_json;

/// A longer list of floats is a vector, of which only the start is shown.
const SHOWN_NUMBERS: usize = 4;
/// More of a value than any frame has room for.
const FRAMED_BYTES: usize = 1 << 18;

pub fn formatters(batch: &RecordBatch) -> Result<Vec<ArrayFormatter<'_>>> {
    static OPTIONS: FormatOptions<'static> = FormatOptions::new().with_null("NULL");
    batch.columns().iter().map(|column| Ok(ArrayFormatter::try_new(column, &OPTIONS)?)).collect()
}

/// The type in a word, which is SQL's if it has one.
fn kind(data_type: &DataType) -> String {
    use DataType::*;
    let word = match data_type {
        Utf8 | LargeUtf8 | Utf8View => "text",
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "bytes",
        Float32 => "float",
        Float64 => "double",
        Date32 | Date64 => "date",
        List(item) | LargeList(item) => return format!("{}[]", kind(item.data_type())),
        FixedSizeList(item, length) => return format!("{}[{length}]", kind(item.data_type())),
        Dictionary(_, values) => return kind(values),
        other => return other.to_string().split('(').next().unwrap_or_default().to_lowercase(),
    };
    word.to_owned()
}

pub fn column(field: &Field) -> Column {
    let kind = if holds_json(field) { "json".to_owned() } else { kind(field.data_type()) };
    Column { name: field.name().clone(), kind, is_number: field.data_type().is_numeric() }
}

fn vector(column: &ArrayRef, row: usize) -> Option<Cell> {
    let items = match column.data_type() {
        DataType::List(_) => column.as_list::<i32>().value(row),
        DataType::LargeList(_) => column.as_list::<i64>().value(row),
        DataType::FixedSizeList(..) => column.as_fixed_size_list().value(row),
        _ => return None,
    };
    if !items.data_type().is_floating() || items.len() <= SHOWN_NUMBERS {
        return None;
    }
    let first = cast(&items.slice(0, SHOWN_NUMBERS), &DataType::Float64).ok()?;
    let number = |number: Option<f64>| match number {
        Some(number) if number == 0.0 || (1e-3..1e6).contains(&number.abs()) => {
            format!("{number:.4}, ")
        }
        Some(number) => format!("{number:.2e}, "),
        None => "NULL, ".to_owned(),
    };
    let start: String = first.as_primitive::<Float64Type>().iter().map(number).collect();
    Some(Cell::Abridged(format!("[{start}…]"), format!("×{}", items.len())))
}

/// The cells of each row. Those for a frame keep only as much as one could show.
pub fn rows(batch: &RecordBatch, is_framed: bool) -> Result<Vec<Vec<Cell>>> {
    let formatters = formatters(batch)?;
    let nulls: Vec<_> = batch.columns().iter().map(|column| column.logical_nulls()).collect();
    let cell = |row: usize, index: usize| {
        if nulls[index].as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(Cell::Null);
        }
        if let Some(vector) = vector(batch.column(index), row).filter(|_| is_framed) {
            return Ok(vector);
        }
        let text = formatters[index].value(row).try_to_string()?;
        Ok(Cell::Text(match is_framed && text.len() > FRAMED_BYTES {
            true => format!("{}…", &text[..text.floor_char_boundary(FRAMED_BYTES)]),
            false => text,
        }))
    };
    let cells = |row| (0..batch.num_columns()).map(|index| cell(row, index)).collect();
    (0..batch.num_rows()).map(cells).collect()
}
