//! Reads a table of files.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::common::Result;

use super::job::Job;
use super::ledger::Ledger;
use super::source;
use super::stage::{Input, Pace, Stage};
use crate::io::columnar::{self, Pruning};
use crate::io::format::Format;
use crate::io::json::holds_json;
use crate::io::{FileTable, Place, ScanColumn, Scanned, Source, Wanted, jsonl};
use crate::pool::{Flow, Pool};

/// Which columns of which files to read.
#[derive(Clone)]
pub struct Reading {
    pub table: FileTable,
    first_file: u32,
    columns: Vec<ScanColumn>,
    schema: SchemaRef,
    pruning: Pruning,
}

impl Reading {
    /// All the fields of `table`, outside any job.
    pub fn of(table: &FileTable) -> Self {
        let (schema, table) = (table.fields.clone(), table.clone());
        let columns = (0..schema.fields().len()).map(ScanColumn::Field).collect();
        Self { table, first_file: 0, columns, schema, pruning: None }
    }

    /// The same rows, with only these of the columns.
    pub fn project(&self, indices: &[usize]) -> Result<Self> {
        let columns = indices.iter().map(|index| self.columns[*index]).collect();
        Ok(Self { columns, schema: Arc::new(self.schema.project(indices)?), ..self.clone() })
    }

    pub fn start(&self, start: Place, pool: &Arc<Pool>) -> Flow<Scanned> {
        let Self { table, first_file, columns, schema, pruning } = self.clone();
        let wanted = Wanted { files: table.files, first_file, columns, schema };
        match table.source {
            Source::Jsonl(shapes) => jsonl::scan(wanted, shapes, start, pool),
            Source::Columns => columnar::scan(wanted, pruning, start, pool),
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
            |field: &&FieldRef| holds_json(field) && matches!(table.source, Source::Jsonl(_));
        for field in schema.fields().iter().filter(is_json) {
            let (name, location) = (field.name(), &table.location);
            let notice = format!(
                "no one type fits all values of `{name}` in {location}, so they are read as JSON text"
            );
            job.resources.listener.notice(&notice);
        }
        let (first_file, ledger) = (job.add_files(&table.files), Ledger::new(job, Vec::new()));
        Self { reading: Reading { table, first_file, columns, schema, pruning }, ledger }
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
        let scanned = self.reading.start(start, &self.ledger.job.resources.pool);
        Ok(source::emit(self, start, scanned))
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
