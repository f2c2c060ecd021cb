//! Writes a job's rows.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{LargeBinaryArray, RecordBatch, UInt64Array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::job::Job;
use super::ledger::Ledger;
use super::stage::{Input, Stage};
use crate::io::jsonl::{Layout, OutputColumn, Value};
use crate::io::listing::Format;
use crate::io::staged::Staged;
use crate::io::{batch, parquet, write_error};
use crate::pool::{Flow, Pool};

pub const NAME: &str = "ExportExec";
/// The column that holds Data-Juicer's statistics.
pub const STATS: &str = "__dj__stats__";
/// The one column of a [`Destination::Lines`].
pub const LINES: &str = "__dj_lines";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Destination {
    File {
        path: PathBuf,
        format: Format,
        run_folder: PathBuf,
    },
    /// Batches of one value each: a run of JSON lines, for standard output.
    Lines,
}

impl Destination {
    pub fn is_json(&self) -> bool {
        !matches!(self, Self::File { format: Format::Parquet, .. })
    }

    /// What the stage yields: the lines, or the number of rows written.
    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![match self {
            Self::File { .. } => Field::new("count", DataType::UInt64, false),
            Self::Lines => Field::new(LINES, DataType::LargeBinary, false),
        }]))
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path, .. } => path.display().fmt(f),
            Self::Lines => f.write_str("JSON lines"),
        }
    }
}

pub struct Export {
    destination: Destination,
    layout: Arc<Layout>,
    /// Data-Juicer's statistics file, and the column that goes there.
    stats: Option<(PathBuf, usize)>,
    /// The input's columns that the layout and `stats` count in.
    columns: Vec<usize>,
    ledger: Ledger,
}

impl Export {
    pub fn new(
        job: &Arc<Job>,
        destination: Destination,
        layout: Layout,
        stats: Option<(PathBuf, usize)>,
        columns: Vec<usize>,
    ) -> Self {
        if let Destination::File { run_folder, .. } = &destination {
            job.run_folder.get_or_init(|| run_folder.clone());
        }
        Self {
            destination,
            layout: Arc::new(layout),
            stats,
            columns,
            ledger: Ledger::new(job, Vec::new()),
        }
    }

    fn pool(&self) -> &Arc<Pool> {
        &self.ledger.job.resources.pool
    }

    fn lines(&self, batches: Flow<RecordBatch>) -> Flow<Vec<u8>> {
        let layout = self.layout.clone();
        self.pool().map(batches, batch::bytes, move |batch| layout.encode(&batch))
    }

    async fn write(
        &self,
        mut batches: Flow<RecordBatch>,
        input: SchemaRef,
        path: &Path,
    ) -> Result<()> {
        let (output, file) = Staged::create(path)?;
        let mut outputs = Vec::new();
        if let Some((stats_path, column)) = &self.stats {
            let (staged, file) = Staged::create(stats_path)?;
            batches = self.copy_stats(batches, *column, file, stats_path.clone());
            outputs.push(staged);
        }
        if self.destination.is_json() {
            self.write_lines(batches, file, path).await?;
        } else {
            self.write_parquet(batches, &input, file, path).await?;
        }
        outputs.into_iter().chain([output]).for_each(|staged| self.ledger.job.commit_later(staged));
        Ok(())
    }

    async fn write_lines(
        &self,
        batches: Flow<RecordBatch>,
        mut file: File,
        path: &Path,
    ) -> Result<()> {
        let mut runs = self.lines(batches).ready_chunks(self.pool().threads());
        while let Some(ready) = runs.next().await {
            let path = path.to_owned();
            let write = move || {
                for lines in ready {
                    file.write_all(&lines?).map_err(|error| write_error(&path, error))?;
                }
                Ok(file)
            };
            file = self.pool().run(write).await?;
        }
        Ok(())
    }

    async fn write_parquet(
        &self,
        batches: Flow<RecordBatch>,
        input: &Schema,
        file: File,
        path: &Path,
    ) -> Result<()> {
        let (mut indices, mut fields) = (Vec::new(), Vec::new());
        for OutputColumn { name, value } in &self.layout.columns {
            if let Value::Column(index) = value {
                indices.push(*index);
                fields.push(input.field(self.columns[*index]).clone().with_name(name));
            }
        }
        let schema = Arc::new(Schema::new_with_metadata(fields, input.metadata().clone()));
        let named = schema.clone();
        let batches = batches.map(move |batch| {
            let batch = batch?;
            let columns = indices.iter().map(|index| batch.column(*index).clone());
            batch::assemble(named.clone(), columns.collect(), batch.num_rows())
        });
        parquet::write(batches.boxed(), schema, file, path, self.pool()).await
    }

    /// Passes the batches on, having written the statistics of each to `file`.
    fn copy_stats(
        &self,
        batches: Flow<RecordBatch>,
        column: usize,
        mut file: File,
        path: PathBuf,
    ) -> Flow<RecordBatch> {
        let columns = vec![OutputColumn { name: STATS.to_owned(), value: Value::Column(column) }];
        let layout = Layout { columns, record: None };
        let encode = move |batch: RecordBatch| Ok((layout.encode(&batch)?, batch));
        let write = move |encoded: Result<(Vec<u8>, RecordBatch)>| {
            let (lines, batch) = encoded?;
            file.write_all(&lines).map_err(|error| write_error(&path, error))?;
            Ok(batch)
        };
        self.pool().map(batches, batch::bytes, encode).map(write).boxed()
    }
}

impl Stage for Export {
    fn name(&self) -> &'static str {
        NAME
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        let (stage, input_schema, schema) =
            (self.clone(), input.plan()?.schema(), self.destination.schema());
        let select =
            move |batch: Result<RecordBatch>| stage.ledger.pass(batch?.project(&stage.columns)?);
        let batches = input.small_batches()?.map(select).boxed();
        let Destination::File { path, .. } = self.destination.clone() else {
            let wrap = move |lines: Vec<u8>| {
                let column = LargeBinaryArray::new(
                    OffsetBuffer::from_lengths([lines.len()]),
                    lines.into(),
                    None,
                );
                batch::assemble(schema.clone(), vec![Arc::new(column)], 1)
            };
            return Ok(self
                .lines(batches)
                .and_then(move |lines| std::future::ready(wrap(lines)))
                .boxed());
        };
        let written = async move {
            self.write(batches, input_schema, &path).await?;
            let count = UInt64Array::from(vec![self.ledger.entries().rows_in]);
            batch::assemble(schema, vec![Arc::new(count)], 1)
        };
        Ok(stream::once(written).boxed())
    }
}

impl fmt::Display for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.destination.fmt(f)?;
        let untouched =
            self.layout.columns.iter().filter(|column| matches!(column.value, Value::Untouched(_)));
        let names: Vec<&str> = untouched.map(|column| column.name.as_str()).collect();
        if !names.is_empty() {
            write!(f, ", copied from the record=[{}]", names.join(", "))?;
        }
        self.stats.iter().try_for_each(|(path, _)| write!(f, ", stats={}", path.display()))
    }
}
