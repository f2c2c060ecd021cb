//! Writes Parquet files, with row groups bounded by bytes.

use std::fs::File;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::Result;
use futures::channel::mpsc;
use futures::future::try_join;
use futures::stream::Fuse;
use futures::{SinkExt, StreamExt, TryStreamExt, stream};
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use crate::io::output::{Output, Parts};
use crate::io::staged::Staged;
use crate::io::{batch, write_error};
use crate::pool::{Flow, Pool};

/// A row group is closed once it holds this much, before encoding.
const ROW_GROUP_BYTES: usize = 12 << 20;

pub async fn write(
    batches: Flow<RecordBatch>,
    schema: SchemaRef,
    output: Output,
    pool: &Arc<Pool>,
) -> Result<Vec<Staged>> {
    let (room, mut parts) = (output.room(), Parts::new(output));
    let mut groups = pin!(row_groups(batches, room).peekable());
    loop {
        // A file is begun for a row group that starts one, and takes those that follow it.
        let (sender, receiver) = mpsc::channel(0);
        let feed = async {
            let (mut sender, mut is_first) = (sender, true);
            while let Some(group) = groups
                .as_mut()
                .next_if(|it| is_first || !matches!(it, Ok(group) if group.index == 0))
                .await
            {
                is_first = false;
                if sender.send(group).await.is_err() {
                    break;
                }
            }
            Ok(())
        };
        let file = parts.open_next()?;
        try_join(
            feed,
            write_file(receiver.boxed(), schema.clone(), file, &parts.output.path, pool),
        )
        .await?;
        if groups.as_mut().peek().await.is_none() {
            return parts.finish();
        }
    }
}

/// `path` is for messages.
async fn write_file(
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
    /// Its place in its file.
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

/// The rows in groups, and those in files that have `room` for so many bytes.
fn row_groups(batches: Flow<RecordBatch>, room: u64) -> Flow<RowGroup> {
    let cutter = Cutter { batches: batches.fuse(), rest: None, room, filled: 0, index: 0 };
    stream::try_unfold(cutter, |mut cutter| async move {
        Ok(cutter.next().await?.map(|group| (group, cutter)))
    })
    .boxed()
}

struct Cutter {
    batches: Fuse<Flow<RecordBatch>>,
    /// The rows of a batch that the last file had no room for.
    rest: Option<RecordBatch>,
    room: u64,
    /// The bytes and the groups in the present file.
    filled: u64,
    index: usize,
}

impl Cutter {
    async fn next(&mut self) -> Result<Option<RowGroup>> {
        let mut group = RowGroup { index: self.index, ..Default::default() };
        self.index += 1;
        while group.bytes < ROW_GROUP_BYTES {
            let next = if self.rest.is_some() {
                self.rest.take()
            } else {
                self.batches.try_next().await?
            };
            let Some(batch) = next else { break };
            let (all, rows) = (batch.num_rows(), self.fitting(&batch));
            if rows > 0 {
                let taken = group.batches.push_mut(batch.slice(0, rows));
                self.filled += batch::bytes(taken) as u64;
                // A batch of a few rows still costs memory of its own.
                group.bytes += batch::bytes(taken).max(4096);
            }
            if rows < all {
                self.rest = Some(batch.slice(rows, all - rows));
                (self.filled, self.index) = (0, usize::from(group.batches.is_empty()));
                if self.index == 0 {
                    break;
                }
                group.index = 0;
            }
        }
        Ok((!group.batches.is_empty()).then_some(group))
    }

    /// How many of the first rows the present file has room for. An empty one takes any row.
    fn fitting(&self, batch: &RecordBatch) -> usize {
        let fits = |rows| self.filled + batch::bytes(&batch.slice(0, rows)) as u64 <= self.room;
        if fits(batch.num_rows()) {
            return batch.num_rows();
        }
        let counts: Vec<usize> = (1..batch.num_rows()).collect();
        counts
            .partition_point(|rows| fits(*rows))
            .max(usize::from(self.filled == 0))
            .min(batch.num_rows())
    }
}
