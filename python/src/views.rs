//! Turns Arrow's view types into plain ones, for a result.
//!
//! Older consumers do not know views, and newer ones lack many kernels for them. A view also keeps
//! alive the whole buffer that was read, with the rows that were dropped.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow::error::ArrowError;

pub fn plain_schema(schema: &Schema) -> SchemaRef {
    // DataFusion can give NULL in a column that it has planned without.
    let fields: Vec<_> = schema.fields().iter().map(|it| plain(it).with_nullable(true)).collect();
    Arc::new(Schema::new(fields))
}

/// `batch` in the types of `schema`, which is from [`plain_schema`].
pub fn plain_batch(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(column, field)| cast(column, field.data_type()));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &options)
}

fn plain(field: &Field) -> Field {
    field.clone().with_data_type(plain_type(field.data_type()))
}

fn plain_type(data_type: &DataType) -> DataType {
    let child = |field: &FieldRef| Arc::new(plain(field));
    match data_type {
        // A sorted batch of documents can hold more than the 2 GiB of 32-bit offsets.
        DataType::Utf8View => DataType::LargeUtf8,
        DataType::BinaryView => DataType::LargeBinary,
        DataType::List(item) => DataType::List(child(item)),
        DataType::LargeList(item) => DataType::LargeList(child(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(child(item), *size),
        DataType::Map(entries, is_sorted) => DataType::Map(child(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(child).collect()),
        DataType::Dictionary(key, value) => {
            DataType::Dictionary(key.clone(), Box::new(plain_type(value)))
        }
        other => other.clone(),
    }
}
