//! Data-Juicer's recipes.

mod document;
mod keys;
mod source;
mod sql;
mod step;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::{Result, plan_datafusion_err};
use dj_sql_core::{Input, Operand, did_you_mean};
use serde_json::Value;

pub use document::{Document, Override};
use keys::Keys;
use step::Step;

use crate::exec::export::RECORDED;
use crate::io::listing::{Format, expand_home, stats_file};
use crate::io::{FileTable, Sampling};
use crate::operators::Registry;
use crate::report::Listener;
use crate::resources::Resources;
use crate::settings::Settings;

/// A recipe that writes JSONL copies what it does not touch, so it need only see its own fields.
const SAMPLE_BYTES: u64 = 2 << 20;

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
    steps: Vec<Step>,
    notice: Option<String>,
}

impl Recipe {
    pub fn new(document: Document, registry: &Registry) -> Result<Self> {
        let mut ignored = Vec::new();
        let keys = Keys::read(document.keys, &mut ignored)?;
        let mut steps = Vec::new();
        for (index, (name, arguments)) in document.steps.into_iter().enumerate() {
            let step = Step::new(&name, arguments, &keys, registry, &mut ignored);
            steps.push(step.map_err(|error| {
                plan_datafusion_err!("step {}: {}", index + 1, error.message())
            })?);
        }
        let ignored: indexmap::IndexSet<String> = ignored.into_iter().collect();
        let ignored = Vec::from_iter(ignored).join(", ");
        let notice = (!ignored.is_empty())
            .then(|| format!("these keys have no effect in dj-sql: {ignored}"));
        Ok(Self { keys, steps, notice })
    }

    /// Its `np`.
    pub fn threads(&self) -> Option<usize> {
        self.keys.np.map(usize::from)
    }

    pub fn temp_dir(&self) -> Option<PathBuf> {
        self.keys.temp_dir.as_deref().map(|it| expand_home(it).into())
    }

    /// The `dj.skip_op_error` to run it with. When only bad lines are to be skipped, each step
    /// says so for itself.
    pub fn skips_bad_rows(&self) -> bool {
        self.keys.skip_op_error || self.keys.load_jsonl_lenient
    }

    fn sampling(&self, bytes: u64) -> Sampling {
        let texts = self.keys.text_keys.iter().map(|key| (key.clone(), Input::Text));
        let sources = self.steps.iter().flat_map(|step| &step.sources);
        let steps =
            sources.flat_map(|it| it.columns().map(|name| (name.to_owned(), it.operand.kind)));
        Sampling { bytes: Some(bytes), inputs: texts.chain(steps).collect() }
    }

    /// Opens the data set, and checks that it has what the steps read.
    pub async fn open(&self, resources: &Resources, goal: Goal) -> Result<FileTable> {
        let (Resources { pool, listener, .. }, sampling) = (resources, self.sampling(SAMPLE_BYTES));
        let mut table = FileTable::open(&self.keys.dataset_path, &sampling, pool, listener).await?;
        let is_enough = goal == Goal::Export { may_sample: true }
            && self.export_format() == Some(Format::Jsonl)
            && sampling.inputs.values().all(|input| *input == Input::Text)
            && RECORDED.iter().all(|name| table.fields.index_of(name).is_err())
            && self.check_columns(&table.fields).is_ok();
        if !is_enough {
            table = table.unsampled(&sampling, pool).await?;
        }
        self.check_columns(&table.fields)?;
        Ok(table)
    }

    /// The script that does what the recipe does. It needs no data set, but looks at the start of
    /// one that is there, for the statistics that come with it.
    pub async fn script(&self, resources: &Resources) -> Result<String> {
        let (Resources { pool, listener, .. }, location) = (resources, &self.keys.dataset_path);
        let mut schema = Arc::new(Schema::empty());
        if Path::new(location).exists()
            || glob::glob(location).is_ok_and(|mut paths| paths.next().is_some())
        {
            let sampling = self.sampling(Settings::default().schema_sample);
            schema = FileTable::open(location, &sampling, pool, listener).await?.fields;
        }
        let setting = if self.skips_bad_rows() { "" } else { "SET dj.skip_op_error = false;\n" };
        Ok(format!(
            "{setting}{};\n",
            self.sql(&schema, Goal::Export { may_sample: false }, listener)
        ))
    }

    fn export_format(&self) -> Option<Format> {
        Format::of_output(Path::new(&self.keys.export_path), self.keys.export_type.as_deref())
    }

    fn check_columns(&self, schema: &Schema) -> Result<()> {
        let find = |name: &str, key: &str| {
            schema.field_with_name(name).map_err(|_| {
                let names: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
                let (dataset, listed) = (&self.keys.dataset_path, names[..names.len().min(20)].join(", "));
                let advice = did_you_mean(name, names);
                plan_datafusion_err!("{dataset} has no column `{name}`, only {listed}.{advice} Set `{key}` to the right one.")
            })
        };
        for name in &self.keys.text_keys {
            find(name, "text_keys")?;
        }
        for step in &self.steps {
            for source in step.sources_in(schema) {
                for name in source.columns() {
                    let field = find(name, source.argument)?;
                    // A number in a template is written out.
                    if source.as_column().is_some() || !field.data_type().is_numeric() {
                        let kind = source.as_column().map_or(Input::Text, |_| source.operand.kind);
                        let checked = step
                            .call
                            .function
                            .check_input(&Operand { kind, ..source.operand }, field);
                        checked.map_err(|error| {
                            plan_datafusion_err!("column `{name}`: {}", error.message())
                        })?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The statement that reaches `goal`, given the data set's columns.
    pub fn sql(&self, schema: &Schema, goal: Goal, listener: &Listener) -> String {
        let query = sql::Query::new(self, schema);
        self.notice.iter().chain(&query.notices).for_each(|notice| listener.notice(notice));
        if goal == Goal::Rows {
            return query.select(self.keys.keep_stats_in_res_ds);
        }
        let stats = stats_file(Path::new(&self.keys.export_path));
        if !query.has_records() && stats.exists() {
            listener.notice(&format!(
                "{} is from another job, and will not match this output",
                stats.display()
            ));
        }
        query.copy(&self.keys)
    }
}

/// YAML's infinities, which JSON values cannot hold, as numbers that bound nothing.
fn as_number(value: Value, is_integer: bool) -> Value {
    match (value.as_str(), is_integer) {
        (Some(".inf"), true) => i64::MAX.into(),
        (Some("-.inf"), true) => i64::MIN.into(),
        (Some(".inf"), false) => f64::MAX.into(),
        (Some("-.inf"), false) => f64::MIN.into(),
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
