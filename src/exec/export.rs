//! Writes a job's rows.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{LargeBinaryArray, RecordBatch, UInt64Array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::Result;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};

use super::checkpoint::Checkpoint;
use super::job::Job;
use super::ledger::Ledger;
use super::stage::{Input, Stage};
use crate::io::jsonl::{self, JsonWriters, Layout, OutputColumn, Value};
use crate::io::output::{Output, OutputFormat};
use crate::io::staged::Staged;
use crate::io::{batch, parquet};
use crate::lock::lock;
use crate::pool::{Flow, Pool};

pub const NAME: &str = "ExportExec";
/// The column that holds Data-Juicer's statistics.
pub const STATS: &str = "__dj__stats__";
/// The column that holds the labels of Data-Juicer's mappers.
pub const META: &str = "__dj__meta__";
/// The columns of Data-Juicer's statistics file.
pub const RECORDED: [&str; 2] = [STATS, META];
/// The one column of a [`Destination::Lines`].
pub const LINES: &str = "__dj_lines";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Destination {
    File {
        output: Output,
        /// `None` if the file is written on the side, and the rows go on.
        run_folder: Option<PathBuf>,
    },
    /// Batches of one value each: a run of JSON lines, for standard output.
    Lines,
}

impl Destination {
    pub fn passes_rows(&self) -> bool {
        matches!(self, Self::File { run_folder: None, .. })
    }

    pub fn is_json(&self) -> bool {
        !matches!(self, Self::File { output, .. } if output.format == OutputFormat::Parquet)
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
            Self::File { output, .. } => output.path.display().fmt(f),
            Self::Lines => f.write_str("JSON lines"),
        }
    }
}

pub struct Export {
    destination: Destination,
    layout: Layout,
    /// Data-Juicer's statistics file, and what goes there.
    stats: Option<(PathBuf, Layout)>,
    /// The input's columns that the layout and `stats` count in.
    columns: Vec<usize>,
    ledger: Ledger,
}

impl Export {
    pub fn new(
        job: &Arc<Job>,
        destination: Destination,
        layout: Layout,
        stats: Option<(PathBuf, Layout)>,
        columns: Vec<usize>,
    ) -> Self {
        if let Destination::File { output, run_folder: Some(run_folder) } = &destination {
            job.run_folder.get_or_init(|| run_folder.clone());
            job.output.get_or_init(|| output.clone());
        } else if let Destination::File { output, .. } = &destination {
            lock(&job.awaited).push(output.path.clone());
        }
        Self { destination, layout, stats, columns, ledger: Ledger::new(job, Vec::new()) }
    }

    fn pool(&self) -> &Arc<Pool> {
        &self.ledger.job.resources.pool
    }

    async fn write(
        &self,
        batches: Flow<RecordBatch>,
        input: SchemaRef,
        output: &Output,
    ) -> Result<()> {
        let stats = self
            .stats
            .clone()
            .map(|(path, layout)| (layout, Output::whole(path, OutputFormat::Jsonl)));
        let rows = self.destination.is_json().then(|| (self.layout.clone(), output.clone()));
        let (writers, mut staged) =
            (JsonWriters::create(stats.into_iter().chain(rows))?, Vec::new());
        if self.destination.is_json() {
            // Each batch is let go of as soon as it is encoded.
            jsonl::write(batches, &writers, drop, self.pool()).try_collect::<()>().await?;
        } else {
            let batches = jsonl::write(batches, &writers, |batch| batch, self.pool());
            staged = self.write_parquet(batches, &input, output).await?;
        }
        writers
            .finish()?
            .into_iter()
            .chain(staged)
            .for_each(|file| self.ledger.job.commit_later(file));
        lock(&self.ledger.job.awaited).retain(|awaited| *awaited != output.path);
        Ok(())
    }

    async fn write_parquet(
        &self,
        batches: Flow<RecordBatch>,
        input: &Schema,
        output: &Output,
    ) -> Result<Vec<Staged>> {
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
        parquet::write(batches.boxed(), schema, output.clone(), self.pool()).await
    }
}

impl Stage for Export {
    fn name(&self) -> &'static str {
        if self.destination.passes_rows() { "TeeExec" } else { NAME }
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        let (stage, input_schema, schema) =
            (self.clone(), input.plan()?.schema(), self.destination.schema());
        let select =
            move |batch: Result<RecordBatch>| stage.ledger.pass(batch?.project(&stage.columns)?);
        let batches = input.small_batches()?;
        let Destination::File { output, .. } = self.destination.clone() else {
            let layout = self.layout.clone();
            let encode = move |batch: RecordBatch| {
                let lines = layout.encode(&batch)?;
                let column = LargeBinaryArray::new(
                    OffsetBuffer::from_lengths([lines.len()]),
                    lines.into(),
                    None,
                );
                batch::assemble(schema.clone(), vec![Arc::new(column)], 1)
            };
            return Ok(self.pool().map(batches.map(select).boxed(), batch::bytes, encode));
        };
        if self.destination.passes_rows() {
            // All is written first, so that a limit further on cannot cut the file short.
            let passed = async move {
                let rows = Arc::new(Checkpoint::write(batches, &self.ledger.job.resources).await?);
                let read = || rows.clone().read(self.pool(), |_, batch| Ok(batch));
                self.write(read().map(select).boxed(), input_schema, &output).await.map(|()| read())
            };
            return Ok(passed.try_flatten_stream().boxed());
        }
        let written = async move {
            self.write(batches.map(select).boxed(), input_schema, &output).await?;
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
