//! Data-Juicer's recipes.

mod call;
mod dataset;
mod document;
mod foreign;
#[cfg(any(fuzzing, clippy))]
pub mod fuzzing;
mod keys;
mod opening;
mod recorded;
mod source;
mod sql;
mod step;
mod union;
mod validators;

use std::path::PathBuf;

use arrow::datatypes::Schema;
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use dj_sql_store::redact;
use serde_json::Value;

pub use call::{RECIPE, RecipeCall};
use dataset::Part;
use document::discreet;
pub use document::{Document, Override};
use keys::Keys;
pub use keys::Tracing;
use sql::Query;
use step::Step;

use crate::io::FileTable;
use crate::io::files::{Files, Tag};
use crate::io::output::{run_folder, stats_file};
use crate::io::storage::{Storage, expand_home};
use crate::operators::{Call, Registry, secrets};
use crate::quoting;
use crate::report::Listener;
use crate::resources::Resources;

/// What is wanted of a recipe.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Rows,
    /// Its output. Unless `may_sample`, all rows are first read to find the columns.
    Export {
        may_sample: bool,
    },
}

/// A recipe whose keys, operators and arguments have been checked.
pub struct Recipe {
    keys: Keys,
    parts: Vec<Part>,
    steps: Vec<Step>,
    notice: Option<String>,
}

impl Recipe {
    pub fn new(document: Document, registry: &Registry) -> Result<Self> {
        let recipe = Self::read(document, registry)?;
        if recipe.parts.is_empty() {
            return plan_err!("the recipe has no `dataset_path`. Add it, or pass --dataset_path.");
        }
        Ok(recipe)
    }

    /// Its steps alone.
    pub fn without_dataset(mut document: Document, registry: &Registry) -> Result<Self> {
        document.keys.retain(|key, _| key != "dataset_path" && key != "dataset");
        Self::read(document, registry)
    }

    fn read(document: Document, registry: &Registry) -> Result<Self> {
        Self::check(document, registry)
            .map_err(|it| plan_datafusion_err!("{}", discreet(&it.message())))
    }

    fn check(document: Document, registry: &Registry) -> Result<Self> {
        let mut ignored = Vec::new();
        let keys = Keys::read(document.keys, &mut ignored)?;
        let mut steps: Vec<Step> = Vec::new();
        for (index, (name, arguments)) in document.steps.into_iter().enumerate() {
            let failed = |error: datafusion::common::DataFusionError| {
                plan_datafusion_err!("step {}: {}", index + 1, error.message())
            };
            for (name, arguments) in foreign::unwrapped(name, arguments).map_err(failed)? {
                let step =
                    Step::new(&name, arguments, &keys, registry, &mut ignored).map_err(failed)?;
                let sequel = step.sequel(registry).map_err(failed)?;
                steps.extend([step].into_iter().chain(sequel));
            }
        }
        let traced = keys.tracing.iter().flat_map(|tracing| &tracing.operators);
        let absent = traced.filter(|name| steps.iter().all(|step| step.call.operator() != *name));
        ignored.extend(absent.map(|name| format!("op_list_to_trace's {name}")));
        let has_suffix = keys.add_suffix || steps.iter().any(Step::is_suffix_filter);
        let tags = Vec::from_iter(has_suffix.then_some(Tag::Suffix));
        let parts = keys.dataset.parts(&Files {
            suffixes: keys.suffixes.clone(),
            tags,
            ..Files::default()
        });
        let ignored: indexmap::IndexSet<String> = ignored.iter().map(|it| discreet(it)).collect();
        let ignored = Vec::from_iter(ignored).join(", ");
        let notice = (!ignored.is_empty())
            .then(|| format!("these keys have no effect in dj-sql: {ignored}"));
        Ok(Self { keys, parts, steps, notice })
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.steps.iter().map(|step| &step.call)
    }

    /// Its `np`.
    pub fn threads(&self) -> Option<usize> {
        self.keys.np.map(usize::from)
    }

    pub fn temp_dir(&self) -> Option<PathBuf> {
        self.keys.temp_dir.as_deref().map(|it| expand_home(it).into())
    }

    /// Whether its `executor_type` is one of Ray's.
    pub fn asks_for_a_cluster(&self) -> bool {
        self.keys.asks_for_a_cluster
    }

    /// Its `use_checkpoint`.
    pub fn resumes(&self) -> bool {
        self.keys.resumes
    }

    /// The field that its steps read, unless they name another.
    pub fn text_key(&self) -> &str {
        &self.keys.text_keys[0]
    }

    pub fn tracing(&self) -> Option<&Tracing> {
        self.keys.tracing.as_ref()
    }

    /// Its `auto_num`.
    pub fn analysed_rows(&self) -> Option<usize> {
        self.keys.auto_num.map(usize::from)
    }

    pub fn percentiles(&self) -> &[f64] {
        &self.keys.percentiles
    }

    /// Makes it take each row of its sources once. Says whether it had weights or `max_sample_num`.
    pub fn forget_draws(&mut self) -> bool {
        self.parts.iter_mut().map(Part::forget_draws).filter(|had| *had).count() > 0
    }

    /// Its output and its run folder.
    pub fn places(&self) -> (PathBuf, PathBuf) {
        let output = PathBuf::from(expand_home(&self.keys.export_path));
        let folder = self.keys.work_dir.as_deref().map(|it| expand_home(it).into());
        (output.clone(), folder.unwrap_or_else(|| run_folder(&output)))
    }

    /// Gives `storage` the credentials that it has. They take this way, so that they are in no SQL.
    pub fn lend_keys(&self, storage: &Storage) {
        let (sources, (output, run_folder)) = (&self.keys.dataset.keys, self.places());
        // As in Data-Juicer, an output without keys of its own takes the data set's.
        let of_output = self.keys.export_keys.as_ref().or(sources.first().map(|it| &it.1));
        for keys in of_output.iter() {
            for folder in [output.parent().unwrap_or(&output), &run_folder] {
                storage.lend_keys(&folder.to_string_lossy(), (*keys).clone());
            }
        }
        sources.iter().for_each(|(location, keys)| storage.lend_keys(location, keys.clone()));
    }

    /// The `dj.skip_op_error` to run it with. When only bad lines are to be skipped, each step
    /// says so for itself.
    pub fn skips_bad_rows(&self) -> bool {
        self.keys.skip_op_error || self.keys.load_jsonl_lenient
    }

    /// The script that does what the recipe does. It needs no data set.
    pub async fn script(&self, resources: &Resources) -> Result<String> {
        let goal = Goal::Export { may_sample: false };
        let tables = self.glance(resources, goal).await?;
        let goes_by_columns =
            |step: &Step| step.needs_all_columns() || !step.call.fields().is_empty();
        if tables.iter().any(FileTable::is_sampled) && self.steps.iter().any(goes_by_columns) {
            resources.listener.notice("the SQL is written for the fields that the first rows have");
        }
        self.tell_of_tracer(&resources.listener);
        let mut sql = self.sql(&tables, goal, &resources.listener);
        let addresses = self
            .keys
            .dataset
            .locations
            .iter()
            .chain([&self.keys.export_path])
            .chain(&self.keys.work_dir);
        for address in addresses.filter(|address| redact(address) != **address) {
            sql = sql.replace(&quoting::string(address), &quoting::string(&redact(address)));
            resources.listener.notice(&format!("the secret in {} is left out", redact(address)));
        }
        if secrets::are_in(&sql) {
            resources
                .listener
                .notice("the SQL has placeholders for keys, so it takes those of the environment");
        }
        let resume = if self.resumes() { "SET dj.resume = true;\n" } else { "" };
        let setting = if self.skips_bad_rows() { "" } else { "SET dj.skip_op_error = false;\n" };
        Ok(format!("{resume}{setting}{sql};\n"))
    }

    /// The statement that reaches `goal`, given the data set's tables if it is there.
    pub fn sql(&self, tables: &[FileTable], goal: Goal, listener: &Listener) -> String {
        let schema = match (tables, self.parts.first()) {
            ([], Some(part)) => {
                Schema::new(part.files.tags.iter().map(|tag| tag.field()).collect::<Vec<_>>())
            }
            _ => opening::columns(tables),
        };
        let query = Query::new(self, &schema, sql::source(self, tables));
        self.tell(&query, listener);
        if goal == Goal::Rows {
            return query.select(self.keys.keep_stats_in_res_ds);
        }
        let stats = stats_file(&self.places().0);
        if !query.has_records() && stats.exists() {
            listener.notice(&format!(
                "{} is from another job, and will not match this output",
                stats.display()
            ));
        }
        query.copy()
    }

    /// For when it runs as SQL.
    fn tell_of_tracer(&self, listener: &Listener) {
        self.tracing()
            .inspect(|_| listener.notice("only `dj-sql process` writes the tracer's files"));
    }

    fn tell(&self, query: &Query<'_>, listener: &Listener) {
        self.notice.iter().chain(&query.notices).for_each(|notice| listener.notice(notice));
    }
}

/// What PyYAML reads as a number, such as `1_500.0`. JSON has no infinity, so that is the largest.
fn as_number(value: Value) -> Value {
    match value.as_str() {
        Some(".inf") => f64::MAX.into(),
        Some("-.inf") => f64::MIN.into(),
        Some(text) if let Ok(number) = serde_json::from_str(&text.replace('_', "")) => {
            Value::Number(number)
        }
        _ => value,
    }
}

/// PyYAML reads these words as booleans. Only an argument that wants one takes them so here.
fn as_boolean(value: Value) -> Value {
    match value.as_str().map(str::to_lowercase).as_deref() {
        Some("true" | "yes" | "on") => Value::Bool(true),
        Some("false" | "no" | "off") => Value::Bool(false),
        _ => value,
    }
}
