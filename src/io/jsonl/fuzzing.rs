//! Lines into columns and back, in memory and on one thread.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, StructArray};
use arrow::datatypes::Schema;
use datafusion::common::{Result, internal_datafusion_err};

use super::chunks::Chunk;
use super::{Layout, Record};
use crate::io::json::{self, Member, Members, Shape};
use crate::io::{Place, batch};

/// What became of a file.
#[derive(Default)]
pub struct RoundTrip {
    /// The lines that were read.
    pub records: Vec<Vec<u8>>,
    /// Those that were not.
    pub refused: Vec<Vec<u8>>,
    /// The records, written from their columns alone.
    pub from_columns: Vec<u8>,
    /// The records, written as if a query had replaced each field with itself.
    pub over_records: Vec<u8>,
    /// The records as an operator is given them.
    pub for_operators: Vec<String>,
}

/// Reads `bytes` as JSONL, and writes it in each way. A bad line is no error.
pub fn round_trip(bytes: &[u8]) -> Result<RoundTrip> {
    let (bytes, next) = (bytes.to_vec(), Place::default());
    let chunk = Chunk { file: 0, position: 0, first_line: 1, bytes, next, is_converted: false };
    let (mut trip, mut shapes, mut rows) = (RoundTrip::default(), Members::default(), Vec::new());
    for line in chunk.lines() {
        let mut members = Vec::new();
        if line.parse(&mut members).is_err() {
            trip.refused.push(line.bytes.to_vec());
            continue;
        }
        // Apart and then merged, as the shapes of a large file's chunks are.
        let mut own = Members::default();
        Shape::observe_members(&mut own, &members, 0);
        Shape::merge_members(&mut shapes, own);
        trip.records.push(line.bytes.to_vec());
        rows.push(members);
    }

    let (fields, mut columns) = (Shape::fields(&shapes), columns(&shapes, &rows)?);
    let whole = StructArray::try_new_with_length(fields.clone(), columns.clone(), None, rows.len());
    let whole: ArrayRef = Arc::new(whole?);
    let strict = json::as_json(&json::field_of(&whole), &whole)?;
    trip.for_operators = strict.iter().flatten().map(str::to_owned).collect();

    let lines: ArrayRef = Arc::new(BinaryViewArray::from_iter_values(&trip.records));
    let schema = Arc::new(Schema::new([&fields[..], &[json::field_of(&lines)]].concat()));
    columns.push(lines);
    let batch = batch::assemble(schema, columns, rows.len())?;
    let mut layout = Layout::plain(shapes.keys().cloned());
    trip.from_columns = layout.encode(&batch)?;
    layout.record =
        Some(Record { column: fields.len(), fields: fields.to_vec(), keeps_others: false });
    trip.over_records = layout.encode(&batch)?;
    Ok(trip)
}

fn columns(shapes: &Members, rows: &[Vec<Member<'_>>]) -> Result<Vec<ArrayRef>> {
    let column = |(name, shape): (&String, &Shape)| {
        let members = rows.iter().map(|row| row.iter().rfind(|member| member.key == *name));
        let values: Vec<_> = members.map(|it| it.map_or("null", |member| member.value)).collect();
        json::column(shape, &values).map_err(|it| internal_datafusion_err!("`{name}`: {it:?}"))
    };
    shapes.iter().map(column).collect()
}
