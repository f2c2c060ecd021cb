//! Reads a table of files.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;
use futures::StreamExt;

use super::job::Job;
use super::ledger::Ledger;
use super::stage::{Input, Pace, Stage, stage_of};
use super::{StageExec, source};
use crate::io::columnar::{self, Pruning};
use crate::io::format::Format;
use crate::io::json::holds_json;
use crate::io::picks::Picks;
use crate::io::row_id::{HIDDEN, RowId};
use crate::io::span::Span;
use crate::io::{FileTable, Place, ScanColumn, Scanned, Source, Wanted, jsonl, media, webdataset};
use crate::pool::{Flow, Pool};

/// Which columns of which files to read.
#[derive(Clone)]
pub struct Reading {
    pub table: FileTable,
    first_file: u32,
    columns: Vec<ScanColumn>,
    schema: SchemaRef,
    pruning: Pruning,
    picks: Option<Arc<Picks>>,
}

impl Reading {
    /// All the fields of `table`, outside any job.
    pub fn of(table: &FileTable) -> Self {
        let (schema, table) = (table.fields.clone(), table.clone());
        let columns = (0..schema.fields().len()).map(ScanColumn::Field).collect();
        Self { table, first_file: 0, columns, schema, pruning: None, picks: None }
    }

    /// Only these of the rows.
    pub fn picking(self, picks: Option<Arc<Picks>>) -> Self {
        Self { picks, ..self }
    }

    /// The same rows, with one more column.
    pub fn with(mut self, column: ScanColumn, field: Field) -> Self {
        let fields: Vec<_> = self.schema.fields().iter().cloned().chain([field.into()]).collect();
        self.schema = Arc::new(Schema::new_with_metadata(fields, self.schema.metadata().clone()));
        self.columns.push(column);
        self
    }

    /// The same rows, with their ids last.
    pub fn with_ids(self) -> Self {
        self.with(ScanColumn::RowId, Field::new(HIDDEN, RowId::data_type(), true))
    }

    /// The same rows, with only these of the columns.
    pub fn project(&self, indices: &[usize]) -> Result<Self> {
        let columns = indices.iter().map(|index| self.columns[*index]).collect();
        Ok(Self { columns, schema: Arc::new(self.schema.project(indices)?), ..self.clone() })
    }

    /// Only the rows in `span`, and where they start. Their ids stay the same.
    pub fn within(&self, span: &Span) -> Result<(Self, Place)> {
        let (mut own, (files, start)) = (self.clone(), span.within(&self.table.files)?);
        own.table.files = files;
        own.first_file += span.start.file as u32;
        Ok((own, start))
    }

    pub fn start(&self, start: Place, pool: &Arc<Pool>) -> Flow<Scanned> {
        let Self { table, first_file, columns, schema, pruning, picks } = self.clone();
        let wanted = Wanted { files: table.files, first_file, columns, schema, picks };
        match table.source {
            Source::Jsonl(shapes) => jsonl::scan(wanted, shapes, start, pool),
            Source::Columns => columnar::scan(wanted, pruning, start, pool),
            Source::Samples(shapes) => webdataset::scan(wanted, shapes, start, pool),
            Source::Media => media::scan(wanted, start, pool),
        }
    }
}

pub struct Scan {
    reading: Reading,
    ledger: Ledger,
}

impl Scan {
    pub fn new(
        job: &Arc<Job>,
        table: FileTable,
        columns: Vec<ScanColumn>,
        schema: SchemaRef,
        pruning: Pruning,
    ) -> Self {
        let is_json =
            |field: &&FieldRef| holds_json(field) && !matches!(table.source, Source::Columns);
        for field in schema.fields().iter().filter(is_json).filter(|_| job.probe.is_none()) {
            let (name, location) = (field.name(), &table.location);
            let notice = format!(
                "no one type fits all values of `{name}` in {location}, so they are read as JSON text"
            );
            job.resources.listener.notice(&notice);
        }
        let (first_file, ledger) = (job.add_files(&table.files), Ledger::new(job, Vec::new()));
        Self {
            reading: Reading { table, first_file, columns, schema, pruning, picks: None },
            ledger,
        }
    }

    /// A stage that reads only the rows in `span`.
    pub fn within(&self, span: &Span) -> Result<Self> {
        let ((reading, start), ledger) =
            (self.reading.within(span)?, Ledger::new(&self.ledger.job, Vec::new()));
        ledger.entries().start = Some(start);
        Ok(Self { reading, ledger })
    }

    /// `plan` with its rows' ids as one more column, if it is a scan that lacks them.
    pub fn adding_ids(plan: &Arc<dyn ExecutionPlan>) -> Option<Arc<dyn ExecutionPlan>> {
        let stage = stage_of(plan)?;
        let reading =
            stage.reading().filter(|it| RowId::find(&it.schema).is_none())?.clone().with_ids();
        let (schema, ledger) =
            (reading.schema.clone(), Ledger::new(&stage.ledger().job, Vec::new()));
        Some(StageExec::plan(Self { reading, ledger }, None, schema))
    }
}

impl Stage for Scan {
    fn name(&self) -> &'static str {
        match self.reading.table.source {
            Source::Jsonl(_) => "JsonlScanExec",
            Source::Columns
                if self.reading.table.files.iter().any(|it| it.format == Format::Arrow) =>
            {
                "ArrowScanExec"
            }
            Source::Columns => "ParquetScanExec",
            Source::Samples(_) => "TarScanExec",
            Source::Media => "MediaScanExec",
        }
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn pace(&self) -> Pace {
        Pace::Source
    }

    fn run(self: Arc<Self>, _: Input) -> Result<Flow<RecordBatch>> {
        let start = self.ledger.take_start();
        let (job, files) = (self.ledger.job.clone(), &self.reading.table.files);
        // A table that the picked rows are joined with is read whole.
        let picks =
            job.probe.as_ref().filter(|it| !it.reads_all()).map(|it| it.picks.clone()).filter(
                |picks| {
                    let has_join = job.looseness.get().is_some_and(|it| it.has_join);
                    !has_join || files.iter().any(|file| !picks.of(&file.path).is_empty())
                },
            );
        let scanned = self.reading.clone().picking(picks).start(start, &job.resources.pool);
        let batches = source::emit(self, start, scanned);
        Ok(match job.probe.clone() {
            Some(probe) => batches.map(move |batch| probe.number(0, batch?)).boxed(),
            None => batches,
        })
    }

    fn reading(&self) -> Option<&Reading> {
        Some(&self.reading)
    }

    fn estimated_bytes(&self) -> Option<usize> {
        Some(self.reading.table.bytes() as usize)
    }
}

impl fmt::Display for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names =
            self.reading.columns.iter().zip(self.reading.schema.fields()).map(|(column, field)| {
                match column {
                    ScanColumn::Field(_) | ScanColumn::Tag(_) | ScanColumn::Key => {
                        field.name().as_str()
                    }
                    ScanColumn::RowId => "<row id>",
                    ScanColumn::Record => "<record>",
                }
            });
        let (location, files) = (&self.reading.table.location, self.reading.table.files.len());
        write!(f, "{location}, files={files}, columns=[{}]", names.collect::<Vec<_>>().join(", "))?;
        match &self.reading.pruning {
            Some(pruning) => write!(f, ", prune={}", pruning.orig_expr()),
            None => Ok(()),
        }
    }
}
