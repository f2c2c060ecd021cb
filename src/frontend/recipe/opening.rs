//! Opens a recipe's data set, and checks that it has what the steps read.

use arrow::array::{ArrayRef, StructArray};
use arrow::datatypes::Schema;
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::logical_expr::TableSource;
use dj_sql_core::{Input, Kind, Operand, did_you_mean};
use futures::TryStreamExt;
use serde_json::Value;

use super::{Goal, Recipe, union};
use crate::exec::export::RECORDED;
use crate::exec::scan::Reading;
use crate::frontend::path::FieldPath;
use crate::io::files::{Files, Tag};
use crate::io::json::holds_json;
use crate::io::listing;
use crate::io::output::OutputFormat;
use crate::io::storage::{expand_home, folder_of, is_pipe};
use crate::io::{FileTable, Place, Sampling, Source, json};
use crate::operators::load_assets;
use crate::report::Listener;
use crate::resources::Resources;
use crate::settings::Settings;

/// A recipe that writes JSONL copies what it does not touch, so it need only see its own fields.
const SAMPLE_BYTES: u64 = 2 << 20;

/// The columns of all `tables`.
pub fn columns(tables: &[FileTable]) -> Schema {
    let mut fields = indexmap::IndexMap::new();
    for field in tables.iter().flat_map(|table| table.schema().fields().to_vec()) {
        fields.entry(field.name().clone()).or_insert(field);
    }
    Schema::new(fields.into_values().collect::<Vec<_>>())
}

impl Recipe {
    /// The fields that its steps read, and what they read them as.
    pub(super) fn sampling(&self, bytes: u64) -> Sampling {
        let values =
            self.steps.iter().flat_map(|step| step.call.fields()).map(|name| (name, Input::Value));
        let sources = self.steps.iter().flat_map(|step| &step.sources);
        let sources =
            sources.flat_map(|it| it.columns().map(|name| (name.to_owned(), it.operand.kind)));
        let texts = self.keys.text_keys.iter().map(|key| (key.clone(), Input::Text));
        let mut inputs: Vec<_> = values.chain(texts).chain(sources).collect();
        // Of two kinds for one field, the last counts.
        inputs.sort_by_key(|(_, input)| *input != Input::Value);
        inputs.retain(|(name, _)| !self.is_made(name) && name != Tag::Suffix.column());
        let numbers = self.steps.iter().filter_map(|step| step.index_key.clone());
        let watched = numbers.chain(self.keys.media_keys.clone()).collect();
        Sampling { bytes: Some(bytes), inputs: inputs.into_iter().collect(), watched }
    }

    /// Whether the field called `name` is one that the steps make.
    fn is_made(&self, name: &str) -> bool {
        let column = name.split('.').next().unwrap_or(name);
        RECORDED.contains(&column)
            || self
                .steps
                .iter()
                .any(|it| [it.index_key.as_deref(), it.made_column()].contains(&Some(name)))
    }

    /// Its assets are read first, because looking at a large data set can take a while.
    pub async fn open(&self, resources: &Resources, goal: Goal) -> Result<Vec<FileTable>> {
        // A cluster's executors have their own.
        if resources.scout.get().is_none() {
            load_assets(self.calls(), &resources.listener)?;
        }
        let sampling = self.sampling(SAMPLE_BYTES);
        let mut tables = self.open_parts(&sampling, resources, goal).await?;
        let schema = columns(&tables);
        let is_enough = goal == Goal::Export { may_sample: true }
            && self.keys.export_format().is_none_or(OutputFormat::is_json)
            && matches!(&tables[..], [table] if matches!(table.source, Source::Jsonl(_)))
            && sampling
                .inputs
                .iter()
                .all(|(name, it)| *it == Input::Text && schema.index_of(name).is_ok())
            && self.steps.iter().all(|step| !step.needs_all_columns())
            && RECORDED
                .iter()
                .chain([&Tag::Folder.column()])
                .all(|name| schema.index_of(name).is_err())
            && self.check_columns(&schema).is_ok();
        for table in tables.iter_mut().filter(|_| !is_enough) {
            *table = self.tagged(table.clone().unsampled(&sampling, resources).await?, goal);
        }
        union::check(&tables)?;
        self.check_columns(&columns(&tables))?;
        for location in
            self.keys.dataset.locations.iter().filter(|_| !self.keys.validators.is_empty())
        {
            self.validate(location, resources).await?;
        }
        Ok(tables)
    }

    /// Looks at the start of the data set, if it is there, for the statistics that come with it.
    pub(super) async fn glance(&self, resources: &Resources, goal: Goal) -> Result<Vec<FileTable>> {
        match self
            .keys
            .dataset
            .locations
            .iter()
            .all(|it| listing::exists(it) && !is_pipe(it.as_ref()))
        {
            true => {
                self.open_parts(&self.sampling(Settings::default().schema_sample), resources, goal)
                    .await
            }
            false => Ok(Vec::new()),
        }
    }

    /// Of steps that nobody has chosen, leaves out those that read media which the data set does
    /// not have. The duplicates in a folder of media are those of its images, and else of the texts.
    pub async fn keep_fitting_steps(&mut self, resources: &Resources) -> Result<()> {
        let tables = self.glance(resources, Goal::Rows).await?;
        let (schema, is_folder) =
            (columns(&tables), tables.iter().any(|it| matches!(it.source, Source::Media)));
        self.steps.retain(|step| {
            let definition = &step.call.function.definition;
            let kind = definition.input.kind;
            let has =
                |name| schema.field_with_name(name).is_ok_and(|it| kind.accepts(it.data_type()));
            (definition.kind != Kind::Deduplicator || kind.is_media() == is_folder)
                && (!kind.is_media() || step.sources.iter().flat_map(|it| it.columns()).all(has))
        });
        Ok(())
    }

    async fn open_parts(
        &self,
        sampling: &Sampling,
        resources: &Resources,
        goal: Goal,
    ) -> Result<Vec<FileTable>> {
        let mut tables = Vec::new();
        for part in &self.parts {
            let table = FileTable::open(&part.files, sampling, resources, &resources.listener);
            tables.push(self.tagged(table.await?, goal));
        }
        Ok(tables)
    }

    /// `table`, with each row's folder if it has media paths that the output's folder would break.
    fn tagged(&self, table: FileTable, goal: Goal) -> FileTable {
        let output = folder_of(expand_home(&self.keys.export_path).as_ref());
        let has_paths = |key: &String| {
            table.fields.field_with_name(key).is_ok_and(|it| !it.data_type().is_binary())
        };
        let moves = goal != Goal::Rows
            && !matches!(table.source, Source::Media)
            && self.keys.media_keys.iter().any(has_paths)
            && table.files.iter().any(|file| folder_of(&file.path) != output);
        if moves { table.with_tag(Tag::Folder) } else { table }
    }

    async fn validate(&self, location: &str, resources: &Resources) -> Result<()> {
        let files =
            Files { suffixes: self.keys.suffixes.clone(), ..Files::at(location.to_owned()) };
        let sampling = Sampling { bytes: None, ..self.sampling(0) };
        let table = FileTable::open(&files, &sampling, resources, &Listener::default()).await?;
        let wanted = self.keys.validators.iter().map(|it| it.sample_size).max().unwrap_or(0);
        let (mut batches, mut rows) =
            (Reading::of(&table).start(Place::default(), &resources.pool), Vec::new());
        while rows.len() < wanted
            && let Some(scanned) = batches.try_next().await?
        {
            let batch: ArrayRef = std::sync::Arc::new(StructArray::from(scanned.batch));
            let has_text = |row: &Value| {
                self.keys.text_keys.iter().all(|key| row.get(key).is_none_or(|it| !it.is_null()))
            };
            rows.extend(
                json::parsed(&json::as_json(&json::field_of(&batch), &batch)?)
                    .into_iter()
                    .filter(has_text),
            );
        }
        let failed = |why| plan_datafusion_err!("{location} fails a validator: {why}");
        self.keys
            .validators
            .iter()
            .try_for_each(|it| it.check(&rows, &table.fields))
            .map_err(failed)
    }

    pub(super) fn check_columns(&self, schema: &Schema) -> Result<()> {
        let find = |name: &str, key: &str| {
            let path = FieldPath::new(name, schema);
            let column = schema.field_with_name(path.column).map_err(|_| {
                let names: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
                let (name, listed) = (path.column, names[..names.len().min(20)].join(", "));
                let (dataset, advice) = (self.dataset_name(), did_you_mean(name, names));
                plan_datafusion_err!("{dataset} has no column `{name}`, only {listed}.{advice} Set `{key}` to the right one.")
            });
            path.field(column?)
                .map_err(|error| plan_datafusion_err!("`{key}`: {}", error.message()))
        };
        for name in &self.keys.text_keys {
            find(name, "text_keys")?;
        }
        for (index, step) in self.steps.iter().enumerate() {
            let is_made = |name: &str| {
                self.is_made(name) || self.steps[..index].iter().any(|it| it.may_write(name))
            };
            let function = &step.call.function;
            let key = if function.definition.kind == Kind::Grouper {
                "group_by_keys"
            } else {
                "field_key"
            };
            for name in step
                .call
                .fields()
                .iter()
                .filter(|it| function.definition.is_arranger && !is_made(it))
            {
                find(name, key)?;
            }
            for source in step.sources_in(schema) {
                for name in source.columns().filter(|name| !is_made(name)) {
                    let field = find(name, source.argument)?;
                    // A number in a template is written out, and a text is picked out of JSON.
                    let is_picked = holds_json(&field) && schema.index_of(name).is_err();
                    if !is_picked
                        && (source.as_column().is_some() || !field.data_type().is_numeric())
                    {
                        let kind = source.as_column().map_or(Input::Text, |_| source.operand.kind);
                        let checked =
                            function.check_input(&Operand { kind, ..source.operand }, &field);
                        checked.map_err(|error| {
                            plan_datafusion_err!("column `{name}`: {}", error.message())
                        })?;
                    }
                }
            }
            // The columns have other types from here on, which the planner checks.
            if function.definition.kind == Kind::Grouper {
                break;
            }
        }
        Ok(())
    }

    fn dataset_name(&self) -> String {
        match &self.keys.dataset.locations[..] {
            [] => "the table".to_owned(),
            locations => locations.join(" with "),
        }
    }
}
