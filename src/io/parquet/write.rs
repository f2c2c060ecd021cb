//! Writes one Parquet file, with row groups bounded by bytes.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use crate::io::{batch, write_error};
use crate::pool::{Flow, Pool};

/// A row group is closed once it holds this much, before encoding.
const ROW_GROUP_BYTES: usize = 12 << 20;

/// Writes `batches` to `file`, which will become `path`.
pub async fn write(
    batches: Flow<RecordBatch>,
    schema: SchemaRef,
    file: File,
    path: &Path,
    pool: &Arc<Pool>,
) -> Result<()> {
    let path: Arc<Path> = path.into();
    let failed = move |error: ParquetError| write_error(&path, error);
    let mut properties = WriterProperties::builder()
        // Otherwise other readers see a 64-bit date as an integer.
        .set_coerce_types(true)
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .build();
    let stored: Vec<FieldRef> = schema.fields().iter().map(without_views).collect();
    let stored = Schema::new_with_metadata(stored, schema.metadata().clone());
    add_encoded_arrow_schema_to_metadata(&stored, &mut properties);
    let options =
        ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let writer = ArrowWriter::try_new_with_options(file, schema, options);
    let (mut writer, factory) =
        writer.and_then(ArrowWriter::into_serialized_writer).map_err(&failed)?;

    let encode_failed = failed.clone();
    let encode = move |group: RowGroup| group.encode(&factory).map_err(&encode_failed);
    let mut encoded = pool.map(row_groups(batches), |group| group.bytes, encode);
    while let Some(chunks) = encoded.try_next().await? {
        let append = move || {
            let mut group = writer.next_row_group()?;
            chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
            group.close()?;
            Ok(writer)
        };
        writer = pool.run(move || Ok(append())).await?.map_err(&failed)?;
    }
    pool.run(move || writer.close().map(drop).map_err(failed)).await
}

/// The field as readers should see it: many cannot yet work with Arrow's view types.
fn without_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        DataType::List(item) => DataType::List(without_views(item)),
        DataType::LargeList(item) => DataType::LargeList(without_views(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(without_views(item), *size),
        DataType::Map(entries, sorted) => DataType::Map(without_views(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(without_views).collect()),
        other => other.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

#[derive(Default)]
struct RowGroup {
    index: usize,
    batches: Vec<RecordBatch>,
    bytes: usize,
}

impl RowGroup {
    fn encode(
        self,
        factory: &ArrowRowGroupWriterFactory,
    ) -> Result<Vec<ArrowColumnChunk>, ParquetError> {
        let mut writers = factory.create_column_writers(self.index)?;
        for batch in self.batches {
            let mut writers = writers.iter_mut();
            for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
                for (leaf, writer) in compute_leaves(field, column)?.iter().zip(&mut writers) {
                    writer.write(leaf)?;
                }
            }
        }
        writers.into_iter().map(|writer| writer.close()).collect()
    }
}

fn row_groups(batches: Flow<RecordBatch>) -> Flow<RowGroup> {
    let groups = stream::try_unfold((batches.fuse(), 0), |(mut batches, index)| async move {
        let mut group = RowGroup { index, ..Default::default() };
        while group.bytes < ROW_GROUP_BYTES
            && let Some(batch) = batches.try_next().await?
        {
            if batch.num_rows() > 0 {
                // A batch of a few rows still costs memory of its own.
                group.bytes += batch::bytes(&batch).max(4096);
                group.batches.push(batch);
            }
        }
        Ok((!group.batches.is_empty()).then_some((group, (batches, index + 1))))
    });
    groups.boxed()
}
