//! Writes a Parquet file. Its row groups are encoded in parallel.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::Result;
use futures::TryStreamExt;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use super::groups::RowGroup;
use super::types::{changed, convert_batch, for_parquet, without_views};
use crate::io::write_error;
use crate::pool::{Flow, Pool};

/// `path` is for messages.
pub async fn write(
    groups: Flow<RowGroup>,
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
    let schema = changed(&schema, for_parquet);
    if let Some(union) =
        schema.flattened_fields().iter().find(|it| matches!(it.data_type(), DataType::Union(..)))
    {
        return Err(failed(ParquetError::General(format!(
            "`{}` is a union, which Parquet cannot hold",
            union.name()
        ))));
    }
    add_encoded_arrow_schema_to_metadata(&changed(&schema, without_views), &mut properties);
    let options =
        ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let writer = ArrowWriter::try_new_with_options(file, schema.clone(), options);
    let (mut writer, factory) =
        writer.and_then(ArrowWriter::into_serialized_writer).map_err(&failed)?;

    let encode_failed = failed.clone();
    let encode = move |group| encode(group, &schema, &factory).map_err(&encode_failed);
    let mut encoded = pool.map(groups, |group| group.bytes, encode);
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

fn encode(
    group: RowGroup,
    schema: &SchemaRef,
    factory: &ArrowRowGroupWriterFactory,
) -> Result<Vec<ArrowColumnChunk>, ParquetError> {
    let mut writers = factory.create_column_writers(group.index)?;
    for batch in group.batches {
        let batch = convert_batch(&batch, schema)?;
        let mut writers = writers.iter_mut();
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            for (leaf, writer) in compute_leaves(field, column)?.iter().zip(&mut writers) {
                writer.write(leaf)?;
            }
        }
    }
    writers.into_iter().map(|writer| writer.close()).collect()
}
