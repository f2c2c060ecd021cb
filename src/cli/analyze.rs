//! `dj-sql analyze`.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use datafusion::common::plan_datafusion_err;
use dj_sql_store::redact;

use super::args::{Analyze, Format};
use super::failure::Failure;
use super::messages::say;
use super::output::print;
use super::screen::Stream;
use super::session::Session;
use crate::exec::finish::SUMMARY;
use crate::frontend::recipe::{Document, Override, Recipe};
use crate::insight::analysis::{analyze, auto};
use crate::io::output::{Staged, publish, stats_file};
use crate::io::storage::address;
use crate::operators::{Call, Registry};

/// The usual sample. What is seen of it is held in memory, so a long recipe gets a smaller one.
const ROWS: usize = 200_000;
const ROWS_TIMES_STEPS: usize = 6_000_000;
/// With a model, or with media that are decoded.
const SLOW_ROWS: usize = 5000;
/// With a language model, whose replies may cost money.
const COSTLY_ROWS: usize = 200;
const PAGE: &str = "report.html";

/// What is analysed.
pub struct Subject {
    pub recipe: Recipe,
    name: String,
    /// Whether the user has said where a job would write.
    has_output: bool,
}

impl Subject {
    pub fn read(options: &Analyze, given: &[Override]) -> Result<Self, Failure> {
        let (registry, set) = (Registry::new(Vec::new())?, |key: &str, value: String| Override {
            key: key.to_owned(),
            value,
        });
        let given_as =
            |key: &str| given.iter().rfind(|it| it.key == key).map(|it| it.value.clone());
        let data = given_as("dataset_path").or(options.data.clone());
        let (document, name) = match (&options.config, &data) {
            (Some(path), _) => (Document::read(path)?, path.display().to_string()),
            (None, Some(data)) => (Document::default(), redact(data).into_owned()),
            (None, None) => {
                return Err(Failure::Usage(plan_datafusion_err!(
                    "name the data, or a recipe with --config"
                )));
            }
        };
        let mut overrides = document.environment();
        overrides.extend(data.map(|data| set("dataset_path", data)));
        if options.auto || options.config.is_none() {
            overrides.push(set("process", auto::steps(&registry).to_string()));
        }
        let has_output = options.config.is_some() || given_as("export_path").is_some();
        if !has_output {
            let is_plain = |c: char| c.is_alphanumeric() || "-_".contains(c);
            let stem = name.split('/').rev().find_map(|part| {
                part.split(|c| !is_plain(c)).next().filter(|it| it.contains(char::is_alphanumeric))
            });
            overrides
                .push(set("export_path", format!("_{0}.run/{0}.jsonl", stem.unwrap_or("data"))));
        }
        let document = document
            .with_overrides(&[&overrides, given].concat(), &registry)
            .map_err(Failure::Usage)?;
        Ok(Self { recipe: Recipe::new(document, &registry)?, name, has_output })
    }

    /// The folder for the report, and the statistics file.
    fn places(&self, options: &Analyze) -> (PathBuf, PathBuf) {
        let (output, run_folder) = self.recipe.places();
        let run_folder = if self.has_output { run_folder } else { output.with_file_name("") };
        let (folder, stats) = (
            options.output.clone().unwrap_or_else(|| run_folder.join("analysis")),
            stats_file(&output),
        );
        // Data-Juicer has it beside the output, where it would replace that of a finished job.
        let is_free =
            address(&output).is_none() && !output.exists() && !run_folder.join(SUMMARY).exists();
        let inside = folder.join(stats.file_name().unwrap_or_default());
        (
            folder,
            if self.has_output && is_free && options.output.is_none() { stats } else { inside },
        )
    }

    pub async fn analyze(&mut self, session: &Session, options: &Analyze) -> Result<(), Failure> {
        if session.format == Format::Jsonl {
            return Err(Failure::Usage(plan_datafusion_err!(
                "analyze prints a table or CSV. Its statistics file is JSONL."
            )));
        }
        if options.auto || options.config.is_none() {
            self.recipe.keep_fitting_steps(&session.engine.resources).await?;
        }
        let (had_draws, recipe, resources) =
            (self.recipe.forget_draws(), &self.recipe, &session.engine.resources);
        let is_slow = |call: &Call| call.runs_on_device() || call.function.definition.decodes;
        let usual = match recipe.calls().any(is_slow) {
            _ if recipe.calls().any(Call::asks_a_server) => COSTLY_ROWS,
            true => SLOW_ROWS,
            false => ROWS.min(ROWS_TIMES_STEPS / recipe.calls().count().max(1)),
        };
        let sample = (
            options.sample.map(usize::from).or(recipe.analysed_rows()).unwrap_or(usual),
            options.seed,
        );
        let (mut analysis, texts) = session
            .with_job(recipe, true, async |job| {
                Ok(analyze(&job, sample, recipe.text_key(), resources).await?)
            })
            .await?;
        analysis.subject.clone_from(&self.name);
        let unweighted = "Each row counts once here, whatever the sources' weights and max_sample_num. A job counts those as its first steps.";
        analysis.notes.extend(had_draws.then(|| unweighted.to_owned()));

        let ((folder, stats), (csv, markdown)) =
            (self.places(options), analysis.overall(recipe.percentiles()));
        let stage = |path: &Path, fill: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
            Staged::filled(path, &resources.storage, |out| {
                let mut out = BufWriter::new(out);
                fill(&mut out).and_then(|()| out.flush())
            })
        };
        let files = vec![
            stage(&folder.join("overall.csv"), &|out| out.write_all(csv.as_bytes()))?,
            stage(&folder.join("overall.md"), &|out| out.write_all(markdown.as_bytes()))?,
            stage(&stats, &|out| analysis.write_stats(out))?,
            stage(&folder.join(PAGE), &|out| out.write_all(analysis.page(&texts).as_bytes()))?,
        ];
        publish(files, &resources.storage, &Default::default()).await?;
        print(if session.format == Format::Csv {
            csv
        } else {
            analysis.overview(Stream::Out.room())
        })?;
        say(&format!("the report is {}", redact(&folder.join(PAGE).to_string_lossy())));
        Ok(())
    }
}
