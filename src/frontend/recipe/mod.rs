//! Data-Juicer's recipes.

mod document;
mod keys;
mod sql;
mod step;

use std::collections::BTreeSet;
use std::path::Path;

use arrow::datatypes::Schema;
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use dj_sql_core::{Input, did_you_mean};
use serde_json::Value;

pub use document::{Document, Override};
use keys::Keys;
use step::Step;

use crate::exec::export::STATS;
use crate::io::listing::Format;
use crate::io::{FileTable, Sampling};
use crate::operators::Registry;
use crate::report::Listener;
use crate::resources::Resources;

/// A recipe that writes JSONL copies what it does not touch, so it need only see its own fields.
const SAMPLE_BYTES: u64 = 2 << 20;

/// A recipe whose keys, operators and arguments have been checked.
pub struct Recipe {
    keys: Keys,
    steps: Vec<Step>,
    notices: Vec<String>,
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
        let notices = (!ignored.is_empty())
            .then(|| format!("these keys have no effect in dj-sql: {ignored}"));
        Ok(Self { keys, steps, notices: Vec::from_iter(notices) })
    }

    /// Its `np`.
    pub fn threads(&self) -> Option<usize> {
        self.keys.np.map(usize::from)
    }

    /// The `dj.skip_op_error` to run it with. When only bad lines are to be skipped, each step
    /// says so for itself.
    pub fn skips_bad_rows(&self) -> bool {
        self.keys.skip_op_error || self.keys.load_jsonl_lenient
    }

    pub fn has_dataset(&self) -> bool {
        let location = &self.keys.dataset_path;
        Path::new(location).exists()
            || glob::glob(location).is_ok_and(|mut paths| paths.next().is_some())
    }

    /// Opens the data set, and checks that it has what the steps read.
    /// `will_export` is whether the rows go to the recipe's own output.
    pub async fn open(&self, resources: &Resources, will_export: bool) -> Result<FileTable> {
        let text_steps =
            self.steps.iter().filter(|step| step.call.function.definition.input == Input::Text);
        let text_fields: BTreeSet<String> = self
            .keys
            .text_keys
            .iter()
            .chain(text_steps.map(|step| &step.column))
            .cloned()
            .collect();
        let sampling = Sampling { bytes: Some(SAMPLE_BYTES), text_fields };
        let mut table = FileTable::open(
            &self.keys.dataset_path,
            &sampling,
            &resources.pool,
            &resources.listener,
        )
        .await?;
        let copies_records = will_export && self.export_format() == Some(Format::Jsonl);
        let reads_text_only =
            self.steps.iter().all(|step| sampling.text_fields.contains(&step.column))
                && table.fields.index_of(STATS).is_err();
        if !copies_records || !reads_text_only || self.check_columns(&table.fields).is_err() {
            table = table.unsampled(&sampling, &resources.pool).await?;
        }
        self.check_columns(&table.fields)?;
        Ok(table)
    }

    fn export_format(&self) -> Option<Format> {
        let suffix =
            Path::new(&self.keys.export_path).extension().and_then(|suffix| suffix.to_str());
        Format::named(self.keys.export_type.as_deref().or(suffix)?)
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
            let function = &step.call.function;
            if let Err(error) =
                function.check_input(find(&step.column, step.key_name())?.data_type())
            {
                return plan_err!("column `{}`: {}", step.column, error.message());
            }
        }
        Ok(())
    }

    /// The statement that does what the recipe does, given the data set's columns if they are known.
    pub fn sql(&self, schema: Option<&Schema>, will_export: bool, listener: &Listener) -> String {
        let query = sql::Query::new(self, schema.unwrap_or(&Schema::empty()));
        self.notices.iter().chain(&query.notices).for_each(|notice| listener.notice(notice));
        if will_export {
            query.copy(&self.keys)
        } else {
            query.select(self.keys.keep_stats_in_res_ds)
        }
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
