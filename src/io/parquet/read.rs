//! Reads the columns and row groups that a query needs.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::common::Result;
use datafusion::datasource::physical_plan::parquet::{
    ParquetAccessPlan, ParquetFileMetrics, RowGroupAccessPlanFilter,
};
use datafusion::physical_optimizer::pruning::PruningPredicate;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::{StreamExt, TryStreamExt, stream};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::basic::ConvertedType;
use parquet::file::metadata::ColumnChunkMetaData;

use super::schema::footer;
use crate::io::input_file::InputFile;
use crate::io::row_id::RowId;
use crate::io::{ScanColumn, Scanned, batch, read_error};
use crate::pool::{BATCH_BYTES, Flow, Piece, Pool};

const MAX_BATCH_ROWS: usize = 8192;
/// How many batches a row group is read ahead of those before it.
const READ_AHEAD: usize = 32;

/// Rules out row groups by their statistics.
pub type Pruning = Option<Arc<PruningPredicate>>;

/// Reads `columns` of the files, whose ordinals in the job start at `first_file`.
pub fn scan(
    files: Arc<[InputFile]>,
    first_file: u32,
    pruning: Pruning,
    columns: Vec<ScanColumn>,
    schema: SchemaRef,
    pool: &Arc<Pool>,
) -> Flow<Scanned> {
    let indices = stream::iter((0..files.len()).map(Ok)).boxed();
    let open = move |index: usize| {
        let (file, ordinal) = (files[index].clone(), first_file + index as u32);
        let (footer, columns, schema) = (footer(&file)?, columns.clone(), schema.clone());
        Ok(Arc::new(FileScan { file, ordinal, footer, columns, schema }).row_groups(&pruning))
    };
    let pieces = pool.map(indices, |_| 0, open).map_ok(|pieces| stream::iter(pieces).map(Ok));
    pool.read_ahead(pieces.try_flatten().boxed(), READ_AHEAD)
}

struct FileScan {
    file: InputFile,
    ordinal: u32,
    footer: ArrowReaderMetadata,
    columns: Vec<ScanColumn>,
    schema: SchemaRef,
}

impl FileScan {
    fn row_groups(self: Arc<Self>, pruning: &Pruning) -> Vec<Piece<Scanned>> {
        let groups = self.footer.metadata().row_groups();
        let mut wanted = RowGroupAccessPlanFilter::new(ParquetAccessPlan::new_all(groups.len()));
        if let Some(pruning) = pruning.as_ref().filter(|pruning| self.has_types_of(pruning)) {
            let metrics = ParquetFileMetrics::new(0, "", &ExecutionPlanMetricsSet::new());
            let (arrow, parquet) = (self.footer.schema(), self.footer.parquet_schema());
            wanted.prune_by_statistics(arrow, parquet, groups, pruning, &metrics);
        }
        let mut rows = 0;
        let starts = groups.iter().map(|group| {
            rows += group.num_rows() as u64;
            rows - group.num_rows() as u64
        });
        let starts: Vec<u64> = starts.collect();
        let piece = |group: usize| {
            let (scan, next_row) = (self.clone(), starts[group]);
            Box::new(RowGroup { scan, group, next_row, reader: None, ready: Vec::new() }) as _
        };
        wanted.row_group_indexes().map(piece).collect()
    }

    /// Statistics of another type than the table's cannot be compared with the predicate.
    fn has_types_of(&self, pruning: &PruningPredicate) -> bool {
        let used = datafusion::physical_expr::utils::collect_columns(pruning.orig_expr());
        used.iter().all(|column| {
            let expected = pruning.schema().field(column.index()).data_type();
            self.footer
                .schema()
                .field_with_name(column.name())
                .is_ok_and(|own| own.data_type() == expected)
        })
    }

    /// Arrow reads an interval whole only if Arrow wrote it.
    fn is_foreign_interval(&self, chunk: &ColumnChunkMetaData) -> bool {
        let mut metadata =
            self.footer.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        chunk.column_descr().converted_type() == ConvertedType::INTERVAL
            && metadata.all(|entry| entry.key != ARROW_SCHEMA_META_KEY)
    }

    fn reader(&self, group: usize) -> Result<ParquetRecordBatchReader> {
        let fields = self.schema.fields().iter().zip(&self.columns);
        let fields = fields.filter(|(_, column)| matches!(column, ScanColumn::Field(_)));
        let roots =
            fields.filter_map(|(field, _)| self.footer.schema().index_of(field.name()).ok());
        let mask = ProjectionMask::roots(self.footer.parquet_schema(), roots);
        let metadata = self.footer.metadata().row_group(group);
        let chunks =
            metadata.columns().iter().enumerate().filter(|(leaf, _)| mask.leaf_included(*leaf));
        if let Some((_, chunk)) = chunks.clone().find(|(_, chunk)| self.is_foreign_interval(chunk))
        {
            let message = format!(
                "the intervals of column {} would lose their months. Leave it out.",
                chunk.column_path()
            );
            return Err(read_error(&self.file.path, message));
        }
        let bytes = chunks.map(|(_, chunk)| {
            chunk.uncompressed_size().max(chunk.unencoded_byte_array_data_bytes().unwrap_or(0))
        });
        let row_bytes = bytes.fold(0, i64::saturating_add) / metadata.num_rows().max(1);
        let rows = (BATCH_BYTES / row_bytes.max(1) as usize).clamp(1, MAX_BATCH_ROWS);
        ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.open()?, self.footer.clone())
            .with_projection(mask)
            .with_row_groups(vec![group])
            .with_batch_size(rows)
            .build()
            .map_err(|error| read_error(&self.file.path, error))
    }

    /// The file's rows from `first_row` on, as the table's columns.
    fn adapt(&self, stored: &RecordBatch, first_row: u64) -> Result<RecordBatch> {
        let rows = stored.num_rows();
        let exact = CastOptions { safe: false, ..Default::default() };
        let column = |(field, column): (&FieldRef, &ScanColumn)| -> Result<ArrayRef> {
            Ok(match (column, stored.column_by_name(field.name())) {
                (ScanColumn::RowId, _) => {
                    RowId::column(self.ordinal, (first_row..).take(rows).collect(), vec![0; rows])
                }
                (ScanColumn::Tag(tag), _) => tag.values(&self.file, rows),
                (_, Some(array)) => cast_with_options(array, field.data_type(), &exact)?,
                (_, None) => new_null_array(field.data_type(), rows),
            })
        };
        let columns = self.schema.fields().iter().zip(&self.columns).map(column);
        batch::assemble(self.schema.clone(), columns.collect::<Result<_>>()?, rows)
    }
}

struct RowGroup {
    scan: Arc<FileScan>,
    group: usize,
    next_row: u64,
    reader: Option<ParquetRecordBatchReader>,
    /// Slices of the last batch that was decoded, last first.
    ready: Vec<RecordBatch>,
}

impl RowGroup {
    fn read(&mut self) -> Result<Option<RecordBatch>> {
        if self.ready.is_empty() {
            let reader = match &mut self.reader {
                Some(reader) => reader,
                None => self.reader.insert(self.scan.reader(self.group)?),
            };
            let failed = |error| read_error(&self.scan.file.path, error);
            let Some(stored) = reader.next().transpose().map_err(failed)? else { return Ok(None) };
            // The batch size came from an average, so this batch may still be too large.
            self.ready = batch::cut(self.scan.adapt(&stored, self.next_row)?);
            self.ready.reverse();
            self.next_row += stored.num_rows() as u64;
        }
        Ok(self.ready.pop())
    }
}

impl Iterator for RowGroup {
    type Item = Result<Scanned>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.read().transpose()?.map(|batch| Scanned { batch, unreadable: Vec::new() }))
    }
}
