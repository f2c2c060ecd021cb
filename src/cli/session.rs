//! Runs statements and recipes, and reports on them.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::common::config::ExtensionOptions;
use datafusion::common::{DataFusionError, exec_datafusion_err};
use datafusion::prelude::DataFrame;
use futures::TryStreamExt;

use super::args::{Args, Format};
use super::failure::Failure;
use super::monitor::{Monitor, Reporter};
use super::output::{Printer, View, print};
use super::{messages, place};
use crate::exec::finish::{SUMMARY_START, write_summary};
use crate::exec::resume;
use crate::frontend::recipe::{Goal, Recipe};
use crate::frontend::{self, Options};
use crate::insight::trace;
use crate::io::jsonl::LateField;
use crate::io::output::OutputFormat;
use crate::io::storage::{STDIN, address};
use crate::io::write_error;
use crate::lock;
use crate::plan::Node;
use crate::settings::Settings;
use crate::{Engine, Summary, cluster};

pub struct Session {
    pub engine: Engine,
    pub format: Format,
    pub view: View,
    summary_path: Option<PathBuf>,
    _monitor: Monitor,
}

impl Session {
    pub fn new(args: &Args, threads: usize) -> Result<Self, Failure> {
        let reporter = Reporter::new(args.quiet);
        let reporter = if args.command.is_some() { reporter.without_repeats() } else { reporter };
        let listener = reporter.clone();
        let mut builder = Engine::builder()
            .allow_python()
            .threads(threads)
            .on_event(move |event| listener.tell(event));
        if let Some(limit) = args.memory_limit {
            builder = builder.memory_limit(limit);
        }
        if let Some(folder) = &args.temp_dir {
            builder = builder.temp_dir(folder);
        }
        if let Some(url) = &args.cluster {
            builder = builder.cluster(url);
        }
        args.summary.as_deref().map(prepare_summary).transpose()?;
        let engine = builder.build()?;
        if args.command.is_none()
            && args.sql.is_none()
            && args.file.as_ref().is_none_or(|it| it == STDIN)
        {
            engine.resources.storage.reserve_stdin(
                "the statements come from standard input. Give them with -c or -f FILE.",
            );
        }
        if let Some(settings) = engine
            .session()
            .state_ref()
            .write()
            .config_mut()
            .options_mut()
            .extensions
            .get_mut::<Settings>()
        {
            (settings.resume, settings.ledger) = (args.resume, !args.no_ledger);
            settings.fetch_urls = args.fetch_urls;
            for (name, value) in [
                ("cluster_dir", &args.cluster_dir),
                ("task_size", &args.task_size),
                ("llm_cache", &args.llm_cache),
                ("llm_concurrency", &args.llm_concurrency),
                ("llm_max_requests", &args.llm_max_requests),
                ("llm_max_total_tokens", &args.llm_max_total_tokens),
            ] {
                value.iter().try_for_each(|it| settings.set(name, it)).map_err(Failure::Usage)?;
            }
            settings.max_rejected = args.max_rejected.unwrap_or(settings.max_rejected);
        }
        let resources = Arc::downgrade(&engine.resources);
        let _monitor = Monitor::start(reporter, move || resources.upgrade()?.board.latest());
        let (view, summary_path) = (View::default(), args.summary.clone());
        Ok(Self { engine, format: args.format, view, summary_path, _monitor })
    }

    /// Runs the statements in turn, as far as the first that fails.
    pub async fn script(&self, sql: &str) -> Result<(), Failure> {
        let statements = frontend::parse(sql).map_err(|error| place::in_syntax(error, sql))?;
        let count = statements.len();
        for (index, statement) in statements.into_iter().enumerate() {
            let placed = |error| place::in_statement(error, sql, index);
            let options = Options { as_lines: self.format == Format::Jsonl, ..Options::default() };
            match self.run(self.engine.statement(statement, options).await.map_err(placed)?).await {
                // Types are checked only as it starts to run.
                Err(Failure::Job(error))
                    if matches!(error.find_root(), DataFusionError::Plan(_)) =>
                {
                    return Err(placed(error));
                }
                Err(Failure::ClosedPipe) if index + 1 < count => {
                    let message = exec_datafusion_err!(
                        "the output was closed, so the rest of the script has not run"
                    );
                    return Err(message.into());
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    pub async fn process(&self, recipe: &Recipe) -> Result<(), Failure> {
        let ((output, run_folder), resources) = (recipe.places(), &self.engine.resources);
        // A job that has had to start again is the one to go on from.
        let settings = Settings::of(self.engine.session().copied_config().options());
        let may_sample = !match self.engine.cluster {
            Some(_) => cluster::was_unsampled(&output, &run_folder, &settings, &resources.storage),
            None => resume::was_unsampled(&output, &run_folder, &resources.storage),
        };
        trace::tell_of_gaps(recipe, &resources.listener);
        let run = async |job: DataFrame| self.run(job.clone()).await.map(|()| job);
        let job = self.with_job(recipe, may_sample, run).await?;
        trace::clear(&run_folder);
        if let Some(tracing) = recipe.tracing() {
            let traced = trace::write(&job, tracing, &run_folder, resources).await;
            traced.map_err(|it| {
                exec_datafusion_err!("the output is written, but not its trace: {}", it.message())
            })?;
        }
        Ok(())
    }

    /// Does `work` with the recipe's job, and again if the first rows have not shown all its fields.
    pub async fn with_job<T>(
        &self,
        recipe: &Recipe,
        may_sample: bool,
        work: impl AsyncFn(DataFrame) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let attempt = async |may_sample| {
            work(self.engine.plan_recipe(recipe, Goal::Export { may_sample }).await?).await
        };
        match attempt(may_sample).await {
            Err(Failure::Job(error)) if matches!(error.find_root(), DataFusionError::External(cause) if cause.is::<LateField>()) =>
            {
                messages::say(
                    "note: a field that the recipe acts on appears late, so the job starts again",
                );
                attempt(false).await
            }
            outcome => outcome,
        }
    }

    pub async fn print_sql(&self, recipe: &Recipe) -> Result<(), Failure> {
        print(recipe.script(&self.engine.resources).await?)
    }

    async fn run(&self, frame: DataFrame) -> Result<(), Failure> {
        // A statement such as SET or CREATE has already run, and has no columns.
        if !frame.schema().fields().is_empty() {
            let is_quiet = Node::writes_a_file(frame.logical_plan());
            let mut batches = frame.execute_stream().await?;
            let mut printer =
                (!is_quiet).then(|| Printer::new(self.format, batches.schema()).viewing(self.view));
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
        // The job may just have written its output there.
        prepare_summary(path)?;
        let written = File::create(path).and_then(|mut file| write_summary(summary, &mut file));
        Ok(written.map_err(|error| write_error(path, error))?)
    }
}

/// Checks the summary's path now, so that a long job does not end with nowhere to put it.
fn prepare_summary(path: &Path) -> Result<(), Failure> {
    if address(path).is_some() {
        let message = "--summary takes a local file. The run folder has the summary too.";
        return Err(Failure::Usage(write_error(path, message)));
    }
    let is_data = OutputFormat::of(path, None).is_some_and(|it| it != OutputFormat::Json);
    if is_data || path.is_dir() || holds_other(path) {
        let message = "a summary is a .json file, and must not replace data or a folder";
        return Err(Failure::Usage(write_error(path, message)));
    }
    Ok(path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .map_err(|error| write_error(path, error))?)
}

/// Whether it is a file with something other than a summary in it.
fn holds_other(path: &Path) -> bool {
    let mut start = Vec::new();
    let read =
        |start: &mut Vec<u8>| File::open(path)?.take(SUMMARY_START.len() as u64).read_to_end(start);
    path.is_file() && read(&mut start).is_ok() && !SUMMARY_START.as_bytes().starts_with(&start)
}
