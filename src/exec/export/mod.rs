//! Writes a job's rows.

mod destination;
mod partitions;
mod samples;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{LargeBinaryArray, RecordBatch, UInt64Array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Schema;
use datafusion::common::Result;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};

pub use destination::{Contents, Destination, LINES};
use partitions::Partitions;

use super::checkpoint::Checkpoint;
use super::dropped::Kind;
use super::job::Job;
use super::ledger::{Ledger, Tally};
use super::media::Folders;
use super::resume::Trail;
use super::stage::{Input, Pace, Stage};
use crate::io::jsonl::{Layout, Value};
use crate::io::output::text::{Step, Writers};
use crate::io::output::{Output, OutputFormat, Parts, Shelf, Staged};
use crate::io::row_id::RowId;
use crate::io::{batch, columnar};
use crate::lock;
use crate::pool::{Flow, Pool};

pub const NAME: &str = "ExportExec";
pub use dj_sql_core::{META, STATS};

/// The columns of Data-Juicer's statistics file.
pub const RECORDED: [&str; 2] = [STATS, META];

pub struct Export {
    destination: Destination,
    contents: Contents,
    /// The input's columns that `contents` counts in.
    columns: Vec<usize>,
    /// Where the paths start whose files it packs.
    folders: Folders,
    ledger: Ledger,
}

impl Export {
    pub fn new(
        job: &Arc<Job>,
        mut destination: Destination,
        mut contents: Contents,
        columns: Vec<usize>,
        folders: Folders,
    ) -> Self {
        if let (Some(probe), Destination::File { output, run_folder }) =
            (&job.probe, &mut destination)
        {
            let is_main = run_folder.is_some();
            for path in contents.stats.iter_mut().map(|(path, _)| path).chain([&mut output.path]) {
                *path = match is_main {
                    true => probe.output_folder().join(path.file_name().unwrap_or_default()),
                    false => probe.side_path(path),
                };
            }
        }
        if let Destination::File { output, run_folder: Some(run_folder) } = &destination {
            job.output.get_or_init(|| (output.clone(), run_folder.clone()));
        } else if let Destination::File { output, .. } = &destination {
            lock(&job.awaited).push(output.clone());
        }
        Self { destination, contents, columns, folders, ledger: Ledger::new(job, Vec::new()) }
    }

    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// Data-Juicer's statistics file, if it writes one.
    pub fn stats_path(&self) -> Option<&Path> {
        self.contents.stats.as_ref().map(|(path, _)| path.as_path())
    }

    fn pool(&self) -> &Arc<Pool> {
        &self.ledger.job.resources.pool
    }

    /// Whether it notes each row that reaches it.
    fn settles_rows(&self) -> bool {
        self.ledger.job.follows_every_row() && !self.destination.passes_rows()
    }

    /// Counts `batches`, and leaves them the columns that are needed.
    fn select(self: &Arc<Self>, batches: Flow<RecordBatch>) -> Flow<RecordBatch> {
        let stage = self.clone();
        let select = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            let mut tally = Tally::new(batch.num_rows(), 0);
            if stage.settles_rows() {
                tally.note_all(Kind::Settled, &batch);
            }
            stage.ledger.record((batch.project(&stage.columns)?, tally))
        };
        batches.map(select).boxed()
    }

    /// The `input`'s columns that samples are made of, and then any ids: their rows can still be
    /// rejected, and are counted only when they are packed.
    fn packed_columns(&self, input: &Schema) -> Vec<usize> {
        self.columns.iter().copied().chain(RowId::find(input)).collect()
    }

    fn steps(
        self: &Arc<Self>,
        writers: &Writers,
        batches: Flow<RecordBatch>,
        input: &Schema,
        output: &Output,
    ) -> Result<Flow<Step>> {
        if !self.destination.is_webdataset() {
            return Ok(writers.write(batches, false, self.pool()));
        }
        let schema = input.project(&self.packed_columns(input))?;
        Ok(writers.write_samples(self.pack(batches, &schema, output), self.pool()))
    }

    async fn write(
        self: &Arc<Self>,
        start: impl FnOnce() -> Result<Flow<RecordBatch>>,
        input: &Schema,
        output: &Output,
    ) -> Result<()> {
        let (job, mut staged) = (&self.ledger.job, Vec::new());
        let columns = self.packed_columns(input);
        let start = || match self.destination.is_webdataset() {
            true => Ok(start()?.map(move |batch| Ok(batch?.project(&columns)?)).boxed()),
            false => start().map(|batches| self.select(batches)),
        };
        if let Some(trail) = job.trail.get().filter(|_| self.pace() == Pace::Sink) {
            staged = self.write_resumably(start, input, output, trail).await?;
        } else if output.is_partitioned() {
            let partitions =
                Partitions::split(start()?, &self.contents.keys, output, &job.resources).await?;
            for (series, (folders, rows)) in partitions.each(self.pool()).enumerate() {
                let parts = Parts::new(output.partition(&folders), job.shelf(output, series)?);
                staged.extend(self.write_parts(rows, input, parts, None).await?);
            }
        } else {
            let stats = self.stats(job.shelf(output, 1)?)?;
            let parts = Parts::new(output.clone(), job.shelf(output, 0)?);
            staged = self.write_parts(start()?, input, parts, stats).await?;
        }
        staged.into_iter().for_each(|file| job.commit_later(file));
        lock(&job.awaited).retain(|awaited| awaited != output);
        Ok(())
    }

    fn stats(&self, shelf: Shelf) -> Result<Option<(Layout, Parts)>> {
        let Some((path, layout)) = self.contents.stats.clone() else { return Ok(None) };
        Staged::check(&path)?;
        Ok(Some((layout, Parts::new(Output::whole(path, OutputFormat::Jsonl), shelf))))
    }

    async fn write_resumably(
        self: &Arc<Self>,
        start: impl FnOnce() -> Result<Flow<RecordBatch>>,
        input: &Schema,
        output: &Output,
        trail: &Trail,
    ) -> Result<Vec<Staged>> {
        let rows = (self.contents.layout.clone(), Parts::new(output.clone(), trail.shelf(0)));
        let outputs = [rows].into_iter().chain(self.stats(trail.shelf(1))?).collect();
        let writers = Writers::open(outputs, &trail.restore()?.unwrap_or_default())?;
        let mut follower = trail.follow()?;
        let mut steps = self.steps(&writers, start()?, input, output)?;
        while let Some(step) = steps.try_next().await? {
            follower.advance(step.rows, step.written)?;
        }
        writers.finish()
    }

    async fn write_parts(
        self: &Arc<Self>,
        mut batches: Flow<RecordBatch>,
        input: &Schema,
        parts: Parts,
        stats: Option<(Layout, Parts)>,
    ) -> Result<Vec<Staged>> {
        let layout = &self.contents.layout;
        if parts.output.format.is_stream() {
            let output = parts.output.clone();
            let writers =
                Writers::open([(layout.clone(), parts)].into_iter().chain(stats).collect(), &[])?;
            self.steps(&writers, batches, input, &output)?
                .try_for_each(|_| async { Ok(()) })
                .await?;
            return writers.finish();
        }
        let has_stats = stats.is_some();
        let writers = Writers::open(Vec::from_iter(stats), &[])?;
        if has_stats {
            let steps = writers.write(batches, true, self.pool());
            batches = steps.map_ok(|step| stream::iter(step.batches).map(Ok)).try_flatten().boxed();
        }
        let field = |(name, index): (&str, usize)| {
            (index, input.field(self.columns[index]).clone().with_name(name))
        };
        let (indices, fields): (Vec<_>, Vec<_>) = layout.computed().map(field).unzip();
        let schema = Arc::new(Schema::new_with_metadata(fields, input.metadata().clone()));
        let named = schema.clone();
        let batches = batches.map(move |batch| {
            let batch = batch?;
            let columns = indices.iter().map(|index| batch.column(*index).clone());
            batch::assemble(named.clone(), columns.collect(), batch.num_rows())
        });
        let mut staged = columnar::write(batches.boxed(), schema, parts, self.pool()).await?;
        writers.finish().map(|stats| staged.extend(stats)).map(|()| staged)
    }
}

impl Stage for Export {
    fn name(&self) -> &'static str {
        if self.destination.passes_rows() { "TeeExec" } else { NAME }
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn pace(&self) -> Pace {
        match &self.destination {
            Destination::File { output, run_folder: Some(_) }
                if output.format.is_stream() && !output.is_partitioned() =>
            {
                Pace::Sink
            }
            _ => Pace::Whole,
        }
    }

    fn has_side_effects(&self) -> bool {
        self.destination.passes_rows()
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        let (input_schema, schema) = (input.plan()?.schema(), self.destination.schema());
        let Destination::File { output, .. } = self.destination.clone() else {
            let layout = self.contents.layout.clone();
            let encode = move |batch: RecordBatch| {
                let lines = layout.encode(&batch)?;
                let column = LargeBinaryArray::new(
                    OffsetBuffer::from_lengths([lines.len()]),
                    lines.into(),
                    None,
                );
                batch::assemble(schema.clone(), vec![Arc::new(column)], 1)
            };
            return Ok(self.pool().map(self.select(input.small_batches()?), batch::bytes, encode));
        };
        if self.destination.passes_rows() {
            // All is written first, so that a limit further on cannot cut the file short.
            let passed = async move {
                let rows = Arc::new(
                    Checkpoint::write(input.small_batches()?, &self.ledger.job.resources).await?,
                );
                let read = || rows.clone().read(self.pool(), |_, batch| Ok(batch));
                self.write(|| Ok(read()), &input_schema, &output).await.map(|()| read())
            };
            return Ok(passed.try_flatten_stream().boxed());
        }
        let written = async move {
            let job = &self.ledger.job;
            match &job.probe {
                None => self.write(move || input.small_batches(), &input_schema, &output).await?,
                Some(probe) if job.is_watched() => {
                    input.batches()?.map_ok(|batch| probe.arrive(&batch, job)).try_collect().await?
                }
                // All rows come first, so that writing them can be timed.
                Some(probe) => {
                    let rows = Checkpoint::write(input.small_batches()?, &job.resources).await?;
                    let (started, rows) =
                        (Instant::now(), Arc::new(rows).read(self.pool(), |_, it| Ok(it)));
                    self.write(|| Ok(rows), &input_schema, &output).await?;
                    *lock(&probe.writing) = started.elapsed();
                }
            }
            let count = UInt64Array::from(vec![self.ledger.entries().rows_written()]);
            batch::assemble(schema, vec![Arc::new(count)], 1)
        };
        Ok(stream::once(written).boxed())
    }
}

impl fmt::Display for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.destination.fmt(f)?;
        let untouched = self
            .contents
            .layout
            .columns
            .iter()
            .filter(|column| matches!(column.value, Value::Untouched(_)));
        let names: Vec<&str> = untouched.map(|column| column.name.as_str()).collect();
        if !names.is_empty() {
            write!(f, ", copied from the record=[{}]", names.join(", "))?;
        }
        self.contents.stats.iter().try_for_each(|(path, _)| write!(f, ", stats={}", path.display()))
    }
}
