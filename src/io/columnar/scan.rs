//! Reads files of columns as one table. Row groups are read in parallel, and stay in order.

use std::iter::repeat_n;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::arrow_read::ArrowFile;
use super::parquet_read::{ParquetFile, Pruning};
use super::types::convert;
use crate::io::format::Format;
use crate::io::input_file::{InputFile, in_turn};
use crate::io::picks::{is_picked, next_pick};
use crate::io::row_id::RowId;
use crate::io::{Place, ScanColumn, Scanned, Wanted, batch, hive, read_error};
use crate::pool::{Flow, Piece, Pool};

/// How many batches a row group is read ahead of those before it.
const READ_AHEAD: usize = 32;

/// Rows that can only be read in sequence, with the index of the first.
pub type Run = (u64, Piece<RecordBatch>);

/// A file whose schema has been read.
pub enum Stored {
    Parquet(ParquetFile),
    Arrow(ArrowFile),
}

/// Arrow's decoders panic on some damage, and would not say in which file.
fn guarded<T>(file: &InputFile, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    let decoded = catch_unwind(AssertUnwindSafe(decode));
    decoded.unwrap_or_else(|_| Err(read_error(&file.path, "it is damaged")))
}

impl Stored {
    pub fn open(file: &InputFile) -> Result<Self> {
        guarded(file, || match file.format {
            Format::Arrow => ArrowFile::open(file).map(Self::Arrow),
            _ => ParquetFile::open(file).map(Self::Parquet),
        })
    }

    pub fn schema(&self) -> SchemaRef {
        match self {
            Self::Parquet(file) => file.schema(),
            Self::Arrow(file) => file.schema(),
        }
    }
}

/// The rows and the stored bytes of each row group of a Parquet file.
pub fn row_groups(file: &InputFile) -> Result<Vec<(u64, u64)>> {
    guarded(file, || ParquetFile::open(file).map(|it| it.sizes()))
}

/// Reads the rows from `start` on. They are cut into the same batches from any start.
pub fn scan(wanted: Wanted, pruning: Pruning, start: Place, pool: &Arc<Pool>) -> Flow<Scanned> {
    let indices =
        stream::iter(in_turn(wanted.files.clone(), wanted.picks.clone(), start.file).map(Ok))
            .boxed();
    let open = move |index: usize| {
        let (file, skipped) =
            (&wanted.files[index], if index == start.file { start.offset } else { 0 });
        let stored = Stored::open(file)?;
        let (schema, fields) =
            (stored.schema(), wanted.schema.fields().iter().zip(&wanted.columns));
        let fields = fields.filter(|(_, column)| matches!(column, ScanColumn::Field(_)));
        let columns = fields.filter_map(|(field, _)| schema.index_of(field.name()).ok()).collect();
        let mut runs: Vec<Run> = guarded(file, || {
            Ok(match stored {
                Stored::Parquet(file) => file.row_groups(columns, &pruning, skipped),
                Stored::Arrow(file) => vec![(0, file.batches(columns))],
            })
        })?;
        runs.retain(|(start, _)| file.end.is_none_or(|end| *start < end));
        if let Some(picks) = &wanted.picks {
            let ends: Vec<u64> = runs.iter().skip(1).map(|(start, _)| *start).collect();
            let (mut ends, picked) = (ends.into_iter(), picks.of(&file.path));
            runs.retain(|(start, _)| {
                let end = ends.next().unwrap_or(u64::MAX);
                next_pick(picked, *start).is_some_and(|(position, _)| position < end)
            });
        }
        let piece = |(row, stored): Run| {
            let (wanted, place) = (wanted.clone(), Place { offset: row, ..Place::start_of(index) });
            let all = Rows { wanted, place, stored, ready: Vec::new() };
            let is_new =
                move |it: &Result<Scanned>| !matches!(it, Ok(it) if it.next.offset <= skipped);
            Box::new(all.filter(is_new)) as Piece<Scanned>
        };
        Ok(runs.into_iter().map(piece).collect::<Vec<_>>())
    };
    let pieces = pool.map(indices, |_| 0, open).map_ok(|pieces| stream::iter(pieces).map(Ok));
    pool.read_ahead(pieces.try_flatten().boxed(), READ_AHEAD)
}

/// A [`Run`] as the table's columns.
struct Rows {
    wanted: Wanted,
    /// Where the next batch starts.
    place: Place,
    stored: Piece<RecordBatch>,
    /// Slices of the last batch that was decoded, last first.
    ready: Vec<RecordBatch>,
}

impl Rows {
    fn read(&mut self) -> Result<Option<Scanned>> {
        loop {
            if let Some(stored) = self.ready.pop() {
                let batch = self.adapt(&stored)?;
                self.place.offset += stored.num_rows() as u64;
                return Ok(Some(Scanned { batch, unreadable: Vec::new(), next: self.place }));
            }
            let file = &self.wanted.files[self.place.file];
            let Some(stored) = guarded(file, || self.stored.next().transpose())? else {
                return Ok(None);
            };
            self.ready = batch::cut(stored);
            self.ready.reverse();
        }
    }

    fn adapt(&self, stored: &RecordBatch) -> Result<RecordBatch> {
        let Wanted { files, first_file, columns, schema, picks } = &self.wanted;
        let (file, rows) = (&files[self.place.file], stored.num_rows());
        let (positions, lines): (Vec<u64>, _) =
            ((self.place.offset..).take(rows).collect(), vec![0; rows]);
        let column = |(field, column): (&FieldRef, &ScanColumn)| -> Result<ArrayRef> {
            Ok(match (column, stored.column_by_name(field.name())) {
                (ScanColumn::RowId, _) => RowId::column(
                    first_file + self.place.file as u32,
                    positions.clone(),
                    lines.clone(),
                ),
                (ScanColumn::Tag(tag), _) => tag.values(file, &positions, &lines),
                (ScanColumn::Key, _) => hive::column(field, repeat_n(file, rows))?,
                (_, Some(array)) => convert(array, field.data_type()).map_err(|error| {
                    read_error(&file.path, format!("`{}`: {error}", field.name()))
                })?,
                (_, None) if file.keys.iter().any(|(name, _)| name == field.name()) => {
                    hive::column(field, repeat_n(file, rows))?
                }
                (_, None) => new_null_array(field.data_type(), rows),
            })
        };
        let columns = schema.fields().iter().zip(columns).map(column);
        let all = batch::assemble(schema.clone(), columns.collect::<Result<_>>()?, rows)?;
        let Some(picked) = picks.as_ref().map(|picks| picks.of(&file.path)) else { return Ok(all) };
        let mask: Vec<bool> =
            positions.iter().map(|position| is_picked(picked, *position)).collect();
        batch::release(filter_record_batch(&all, &mask.into())?, 4)
    }
}

impl Iterator for Rows {
    type Item = Result<Scanned>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
