//! Reads the columns and row groups of a Parquet file that a query needs.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, SchemaRef, TimeUnit};
use bytes::Bytes;
use datafusion::common::Result;
use datafusion::datasource::physical_plan::parquet::{
    Int96Coercer, ParquetAccessPlan, ParquetFileMetrics, RowGroupAccessPlanFilter,
};
use datafusion::physical_optimizer::pruning::PruningPredicate;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use dj_sql_formats::Content;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::basic::ConvertedType;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};

use super::scan::Run;
use super::types::{changed, with_views};
use crate::io::blob::Opened;
use crate::io::input_file::InputFile;
use crate::io::read_error;
use crate::io::row_id::HIDDEN;
use crate::pool::BATCH_BYTES;

const MAX_BATCH_ROWS: usize = 8192;

/// Rules out row groups by their statistics.
pub type Pruning = Option<Arc<PruningPredicate>>;

/// The bounds of a column of floats leave out NaN, which SQL orders with the numbers, so they would
/// rule out rows that pass. Under another name, the column's statistics are not found.
fn hiding_floats(field: &FieldRef) -> FieldRef {
    let has_floats = match field.data_type() {
        DataType::Dictionary(_, values) => values.is_floating(),
        other => other.is_floating(),
    };
    if has_floats { Arc::new(Field::clone(field).with_name(HIDDEN)) } else { field.clone() }
}

impl Length for Opened {
    fn len(&self) -> u64 {
        self.bytes
    }
}

impl ChunkReader for Opened {
    type T = Content;

    fn get_read(&self, start: u64) -> Result<Content, ParquetError> {
        Ok(self.reader(start))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.read(start, length)?)
    }
}

pub struct ParquetFile {
    file: InputFile,
    /// Set to read plain strings as views, which are not copied out of their pages.
    footer: ArrowReaderMetadata,
}

impl ParquetFile {
    pub fn open(file: &InputFile) -> Result<Self> {
        let opened = file.blob.open(Vec::new()).map_err(|error| read_error(&file.path, error))?;
        let failed = |error| read_error(&file.path, error);
        let stored =
            ArrowReaderMetadata::load(&opened, ArrowReaderOptions::new()).map_err(failed)?;
        let schema = with_views(stored.schema());
        // Spark's timestamps. As nanoseconds, a date past 2262 would wrap around.
        let schema = Int96Coercer::new(stored.parquet_schema(), &schema, &TimeUnit::Microsecond)
            .coerce()
            .map_or(schema, Arc::new);
        let options = ArrowReaderOptions::new().with_schema(schema);
        let footer =
            ArrowReaderMetadata::try_new(stored.metadata().clone(), options).map_err(failed)?;
        Ok(Self { file: file.clone(), footer })
    }

    pub fn schema(&self) -> SchemaRef {
        self.footer.schema().clone()
    }

    /// The rows and the stored bytes of each group.
    pub fn sizes(&self) -> Vec<(u64, u64)> {
        let groups = self.footer.metadata().row_groups().iter();
        groups.map(|it| (it.num_rows() as u64, it.compressed_size() as u64)).collect()
    }

    /// These columns of the groups that may have wanted rows beyond the first `skipped`.
    pub fn row_groups(self, columns: Vec<usize>, pruning: &Pruning, skipped: u64) -> Vec<Run> {
        let mask = ProjectionMask::roots(self.footer.parquet_schema(), columns);
        let this = Arc::new(self);
        let groups = this.footer.metadata().row_groups();
        let mut wanted = RowGroupAccessPlanFilter::new(ParquetAccessPlan::new_all(groups.len()));
        if let Some(pruning) = pruning.as_ref().filter(|pruning| this.has_types_of(pruning)) {
            let metrics = ParquetFileMetrics::new(0, "", &ExecutionPlanMetricsSet::new());
            let arrow = changed(this.footer.schema(), hiding_floats);
            wanted.prune_by_statistics(
                &arrow,
                this.footer.parquet_schema(),
                groups,
                pruning,
                &metrics,
            );
        }
        let mut starts = vec![0];
        for group in groups {
            starts.push(starts[starts.len() - 1] + group.num_rows() as u64);
        }
        this.file.scale.note(this.file.blob.bytes, starts[groups.len()]);
        let run = |group: usize| {
            let (this, mask, mut reader) = (this.clone(), mask.clone(), None);
            let mut missing = groups[group].num_rows();
            let mut read = move || {
                let reader = match &mut reader {
                    Some(reader) => reader,
                    None => reader.insert(this.reader(group, mask.clone())?),
                };
                let batch =
                    reader.next().transpose().map_err(|it| read_error(&this.file.path, it))?;
                missing -= batch.as_ref().map_or(0, |batch| batch.num_rows() as i64);
                if batch.is_none() && missing != 0 {
                    let why =
                        format!("row group {group} does not have the rows that its footer says");
                    return Err(read_error(&this.file.path, why));
                }
                Ok(batch)
            };
            (starts[group], Box::new(std::iter::from_fn(move || read().transpose())) as _)
        };
        wanted.row_group_indexes().filter(|group| starts[group + 1] > skipped).map(run).collect()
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

    fn reader(&self, group: usize, mask: ProjectionMask) -> Result<ParquetRecordBatchReader> {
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
        let ranges = chunks
            .clone()
            .map(|(_, chunk)| chunk.byte_range())
            .map(|(start, length)| start..start + length);
        let opened = self
            .file
            .blob
            .open(ranges.collect())
            .map_err(|error| read_error(&self.file.path, error))?;
        let bytes = chunks.map(|(_, chunk)| {
            chunk.uncompressed_size().max(chunk.unencoded_byte_array_data_bytes().unwrap_or(0))
        });
        let row_bytes = bytes.fold(0, i64::saturating_add) / metadata.num_rows().max(1);
        let rows = (BATCH_BYTES / row_bytes.max(1) as usize).clamp(1, MAX_BATCH_ROWS);
        ParquetRecordBatchReaderBuilder::new_with_metadata(opened, self.footer.clone())
            .with_projection(mask)
            .with_row_groups(vec![group])
            .with_batch_size(rows)
            .build()
            .map_err(|error| read_error(&self.file.path, error))
    }
}
