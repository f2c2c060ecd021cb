//! Runs statements and recipes, and reports on them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use datafusion::prelude::DataFrame;
use futures::TryStreamExt;
use tokio::signal::unix::{SignalKind, signal};

use super::args::{Args, Format};
use super::failure::Failure;
use super::messages::{self, Reporter};
use super::output::{Printer, print};
use crate::exec::job::write_summary;
use crate::frontend::recipe::Recipe;
use crate::frontend::{self, Options};
use crate::io::write_error;
use crate::lock::lock;
use crate::plan::Node;
use crate::{Engine, Summary};

pub struct Session {
    pub engine: Engine,
    pub format: Format,
    summary_path: Option<PathBuf>,
}

impl Session {
    pub fn new(args: &Args, threads: usize) -> Result<Self, Failure> {
        let reporter = Reporter::default();
        let mut builder =
            Engine::builder().threads(threads).on_event(move |event| reporter.tell(event));
        if let Some(limit) = args.memory_limit {
            builder = builder.memory_limit(limit);
        }
        // Now, so that a long job does not end with nowhere to put its summary.
        if let Some(folder) = args.summary.as_deref().and_then(Path::parent) {
            fs::create_dir_all(folder).map_err(|error| write_error(folder, error))?;
        }
        Ok(Self {
            engine: builder.build()?,
            format: args.format,
            summary_path: args.summary.clone(),
        })
    }

    /// Runs `work` until it ends or a signal comes. Dropping it stops its stages and removes its
    /// unfinished output.
    pub async fn interruptible(
        &self,
        work: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        tokio::select! {
            biased;
            _ = interrupt.recv() => Err(Failure::Signal(libc::SIGINT)),
            _ = terminate.recv() => Err(Failure::Signal(libc::SIGTERM)),
            outcome = work => outcome,
        }
    }

    /// Runs the statements in turn, as far as the first that fails.
    pub async fn script(&self, sql: &str) -> Result<(), Failure> {
        for statement in frontend::parse(sql)? {
            let options = Options { as_lines: self.format == Format::Jsonl, ..Options::default() };
            self.run(self.engine.statement(statement, options).await?).await?;
        }
        Ok(())
    }

    pub async fn recipe(&self, recipe: &Recipe, print_sql: bool) -> Result<(), Failure> {
        if !print_sql {
            return self.run(self.engine.plan_recipe(recipe, true).await?).await;
        }
        let resources = &self.engine.resources;
        let table =
            if recipe.has_dataset() { Some(recipe.open(resources, true).await?) } else { None };
        let sql = recipe.sql(table.as_ref().map(|table| &*table.fields), true, &resources.listener);
        let setting = if recipe.skips_bad_rows() { "" } else { "SET dj.skip_op_error = false;\n" };
        print(format!("{setting}{sql};\n"))
    }

    async fn run(&self, frame: DataFrame) -> Result<(), Failure> {
        // A statement such as SET or CREATE has already run, and has no columns.
        if !frame.schema().fields().is_empty() {
            let is_quiet = Node::writes_a_file(frame.logical_plan());
            let mut batches = frame.execute_stream().await?;
            let mut printer = (!is_quiet).then(|| Printer::new(self.format, batches.schema()));
            while let Some(batch) = batches.try_next().await? {
                printer.iter_mut().try_for_each(|printer| printer.batch(&batch))?;
                tokio::task::yield_now().await;
            }
            printer.map_or(Ok(()), Printer::finish)?;
        }
        let summary = lock(&self.engine.resources.last_summary).take();
        summary.map_or(Ok(()), |summary| self.report(&summary))
    }

    fn report(&self, summary: &Summary) -> Result<(), Failure> {
        messages::summary(summary);
        let Some(path) = &self.summary_path else { return Ok(()) };
        let written = File::create(path).and_then(|mut file| write_summary(summary, &mut file));
        Ok(written.map_err(|error| write_error(path, error))?)
    }
}
