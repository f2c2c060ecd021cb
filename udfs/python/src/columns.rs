//! Columns on their way to Python and back, in Arrow's IPC format.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, StructArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;

const EXTENSION: &str = "ARROW:extension:name";
/// Marks JSON text. Versions of pyarrow differ in what they make of the extension's own mark.
const JSON: &str = "dj-sql:json";

/// A type with the same values that any pyarrow reads. A view that is cast to it also leaves behind
/// the buffers that it shares with other rows.
fn plain_type(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        Utf8View => LargeUtf8,
        BinaryView => LargeBinary,
        &Decimal32(precision, scale) | &Decimal64(precision, scale) => Decimal128(precision, scale),
        Dictionary(_, values) => plain_type(values),
        RunEndEncoded(_, values) => plain_type(values.data_type()),
        List(item) | ListView(item) => List(plain_field(item)),
        LargeList(item) | LargeListView(item) => LargeList(plain_field(item)),
        FixedSizeList(item, size) => FixedSizeList(plain_field(item), *size),
        Map(entries, is_sorted) => Map(plain_field(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(plain_field).collect()),
        other => other.clone(),
    }
}

fn plain_field(field: &FieldRef) -> FieldRef {
    let is_json = field.metadata().get(EXTENSION).is_some_and(|name| name == "arrow.json");
    let metadata = is_json.then(|| (JSON.to_owned(), String::new())).into_iter().collect();
    let plain = Field::new(field.name(), plain_type(field.data_type()), field.is_nullable());
    Arc::new(plain.with_metadata(metadata))
}

/// The members of `from`, as those of the same place in `fields`.
fn convert(from: &[ArrayRef], fields: &Fields) -> Result<Vec<ArrayRef>, ArrowError> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let pairs = from.iter().zip(fields);
    pairs.map(|(column, field)| cast_with_options(column, field.data_type(), &strict)).collect()
}

/// A stream with a column for each member of `rows`.
pub fn encode(rows: &StructArray) -> Result<Vec<u8>, ArrowError> {
    let schema = Arc::new(Schema::new(Fields::from_iter(rows.fields().iter().map(plain_field))));
    let columns = convert(rows.columns(), schema.fields())?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    let mut writer = StreamWriter::try_new(Vec::new(), &schema)?;
    writer.write(&RecordBatch::try_new_with_options(schema, columns, &options)?)?;
    writer.into_inner()
}

/// The batch of a stream, as a struct with these `fields`.
pub fn decode(stream: &[u8], fields: &Fields) -> Result<StructArray, ArrowError> {
    let empty = || Err(ArrowError::IpcError("it holds no batch".to_owned()));
    let batch = StreamReader::try_new(stream, None)?.next().unwrap_or_else(empty)?;
    StructArray::try_new(fields.clone(), convert(batch.columns(), fields)?, None)
}
