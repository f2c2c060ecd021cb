//! Writes a recipe as SQL: one CTE a step.

use std::collections::HashMap;
use std::path::Path;

use arrow::datatypes::{DataType, Fields, Schema};
use dj_sql_core::Kind;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::Recipe;
use super::keys::Keys;
use super::source::Source;
use super::step::Step;
use crate::exec::export::{META, STATS};
use crate::frontend::copy::{KEEP_STATS, RUN_FOLDER, STATS_PATH};
use crate::io::listing::stats_file;
use crate::plan::REQUIRE_TEXT;
use crate::quoting::{self, identifier, string};

/// The fields in which Data-Juicer leaves its hashes.
const HASHES: [&str; 5] =
    ["__dj__hash", "__dj__minhash", "__dj__simhash", "__dj__imagehash", "__dj__videohash"];

#[derive(Default)]
pub struct Query<'a> {
    /// Each reads the one before.
    ctes: Vec<String>,
    /// Columns that are not for the output.
    scratch: Vec<String>,
    /// The expression for each key of the statistics.
    stats: IndexMap<String, String>,
    /// The same for the labels that mappers give, and whether any came with the input.
    labels: IndexMap<String, String>,
    has_given_meta: bool,
    /// The statistics that came with the input.
    given: Fields,
    /// The measurement that each of those is taken for: the first that has its key.
    reused: IndexMap<&'a str, (&'a str, String)>,
    /// For a column that a mapper has rewritten, the column that has it as it was read.
    originals: HashMap<String, String>,
    /// The columns that are known not to be null.
    required: IndexSet<String>,
    pub notices: Vec<String>,
}

impl<'a> Query<'a> {
    pub fn new(recipe: &'a Recipe, schema: &Schema) -> Self {
        let (mut query, keys) = (Self::default(), &recipe.keys);
        let given = schema.field_with_name(STATS).ok().map(|field| field.data_type());
        if let Some(DataType::Struct(fields)) = given {
            query.stats.extend(
                fields.iter().map(|field| (field.name().clone(), member(STATS, field.name()))),
            );
            query.given = fields.clone();
        } else if given.is_some() {
            query.notices.push(not_a_struct(STATS));
        }
        query.scratch.extend(given.map(|_| STATS.to_owned()));
        let hashes = HASHES
            .iter()
            .filter(|hash| !keys.keep_hashes_in_res_ds && schema.index_of(hash).is_ok());
        query.scratch.extend(hashes.map(|hash| hash.to_string()));

        query.required.extend(keys.text_keys.iter().cloned());
        let required: Vec<String> = query.required.iter().map(|column| require(column)).collect();
        let source = format!(
            "SELECT * FROM {} WHERE {}",
            string(&keys.dataset_path),
            required.join(" AND ")
        );
        query.ctes.push(source);
        for (index, step) in recipe.steps.iter().enumerate() {
            let cte = query.step(step, &step.sources_in(schema), &recipe.steps[index + 1..], keys);
            query.ctes.push(cte);
        }
        query.take_meta(schema);
        if !query.reused.is_empty() {
            let keys = query.reused.keys().copied().collect::<Vec<_>>().join(", ");
            query.notices.push(format!(
                "statistics that came with the input are reused while the text is unchanged: {keys}"
            ));
        }
        query
    }

    /// Puts the labels that came with the input before those of the steps.
    fn take_meta(&mut self, schema: &Schema) {
        let Ok(given) = schema.field_with_name(META) else { return };
        self.has_given_meta = true;
        self.scratch.push(META.to_owned());
        match given.data_type() {
            _ if self.labels.is_empty() => {}
            DataType::Struct(fields) => {
                let given = fields.iter().map(|it| (it.name().clone(), member(META, it.name())));
                self.labels = given.chain(std::mem::take(&mut self.labels)).collect();
            }
            _ => self.notices.push(not_a_struct(META)),
        }
    }

    fn step(&mut self, step: &'a Step, sources: &[Source], later: &[Step], keys: &Keys) -> String {
        let definition = &step.call.function.definition;
        let inputs = sources.iter().map(Source::sql).collect::<Vec<_>>().join(", ");
        let mut from = format!("step_{}", self.ctes.len() - 1);
        for source in sources.iter().filter(|source| !source.operand.may_be_absent) {
            for column in source.columns().filter(|name| self.required.insert((*name).to_owned())) {
                from = format!("(SELECT * FROM {from} WHERE {})", require(column));
            }
        }
        let column = sources[0].as_column().unwrap_or_default();
        match (definition.kind, step.model_type()) {
            (Kind::Filter, _) => self.filter(step, sources, inputs, later, &from),
            (Kind::Deduplicator, _) => {
                let mut values = step.call.values.clone();
                if column != "text" {
                    values.insert("text_key".to_owned(), column.into());
                }
                if keys.keep_hashes_in_res_ds && definition.output_key.is_some() {
                    values.insert("keep_hashes".to_owned(), Value::Bool(true));
                }
                format!("SELECT * FROM {}", quoting::call(definition.name, from, &values))
            }
            (_, Some(DataType::Struct(fields))) => {
                let name = self.scratch_column(META);
                let labels = fields.iter().map(|it| (it.name().clone(), member(&name, it.name())));
                self.labels.extend(labels);
                format!("SELECT *, {} AS {name} FROM {from}", step.call.sql(inputs))
            }
            _ => {
                let mut original = String::new();
                if !self.given.is_empty() && !self.originals.contains_key(column) {
                    let name = self.scratch_column(column);
                    original = format!(", {inputs} AS {name}");
                    self.originals.insert(column.to_owned(), name);
                }
                let rewritten = step.call.sql(&inputs);
                format!("SELECT * REPLACE ({rewritten} AS {inputs}){original} FROM {from}")
            }
        }
    }

    fn filter(
        &mut self,
        step: &'a Step,
        sources: &[Source],
        mut inputs: String,
        later: &[Step],
        from: &str,
    ) -> String {
        let definition = &step.call.function.definition;
        let key = definition.output_key.unwrap_or(definition.name);
        if let Some(known) = self.known(step, sources, &inputs, key) {
            inputs = format!("{inputs}, known => {known}");
        }
        let (mut statistic, mut predicate) = (step.call.value_sql(&inputs), step.call.sql(&inputs));
        // A row without images has no scores, and is kept.
        if definition.input.may_be_absent {
            (statistic, predicate) =
                (format!("coalesce({statistic}, [])"), format!("{predicate} IS NOT FALSE"));
        }
        let place = self.stats.insert_full(key.to_owned(), String::new()).0;
        if later.iter().any(|later| later.call.function.definition.output_key == Some(key)) {
            return format!("SELECT * FROM {from}\n      WHERE {predicate}");
        }
        let name = self.scratch_column(key);
        self.stats[place].clone_from(&name);
        format!("SELECT *, {statistic} AS {name} FROM {from}\n      WHERE {predicate}")
    }

    /// The value that came with the input, where it still holds for this step.
    fn known(
        &mut self,
        step: &'a Step,
        sources: &[Source],
        inputs: &str,
        key: &'a str,
    ) -> Option<String> {
        let is_number = |data_type: &DataType| match data_type {
            DataType::List(item) => {
                item.data_type().is_numeric()
                    && matches!(step.model_type(), Some(DataType::List(_)))
            }
            other => other.is_numeric(),
        };
        self.given.find(key).filter(|(_, field)| is_number(field.data_type()))?;
        let measurement = (step.call.computation.as_str(), inputs.to_owned());
        if *self.reused.entry(key).or_insert(measurement.clone()) != measurement {
            return None;
        }
        let is_unchanged =
            |name| Some(format!("{} = {}", identifier(name), self.originals.get(name)?));
        let conditions: Vec<_> =
            sources.iter().flat_map(Source::columns).filter_map(is_unchanged).collect();
        Some(match conditions.join(" AND ") {
            none if none.is_empty() => member(STATS, key),
            all => format!("CASE WHEN {all} THEN {} END", member(STATS, key)),
        })
    }

    fn scratch_column(&mut self, name: &str) -> String {
        let step = self.ctes.len();
        self.scratch.push_mut(identifier(&format!("{name}#{step}"))).clone()
    }

    /// Whether there is anything for the statistics file.
    pub fn has_records(&self) -> bool {
        !self.stats.is_empty() || !self.labels.is_empty() || self.has_given_meta
    }

    /// The query, with or without the statistics and labels as its last columns.
    pub fn select(&self, with_stats: bool) -> String {
        let ctes = self
            .ctes
            .iter()
            .enumerate()
            .map(|(number, cte)| format!("    step_{number} AS ({cte})"));
        let mut sql = format!("  WITH\n{}\n  SELECT *", ctes.collect::<Vec<_>>().join(",\n"));
        if !self.scratch.is_empty() {
            sql += &format!(" EXCEPT ({})", self.scratch.join(", "));
        }
        for (name, members) in [(STATS, &self.stats), (META, &self.labels)] {
            let members: Vec<String> =
                members.iter().map(|(key, value)| format!("{}, {value}", string(key))).collect();
            if with_stats && !members.is_empty() {
                sql += &format!(",\n    named_struct({}) AS {name}", members.join(", "));
            }
        }
        if with_stats && self.has_given_meta && self.labels.is_empty() {
            sql += &format!(", {META}");
        }
        format!("{sql}\n  FROM step_{}", self.ctes.len() - 1)
    }

    /// The statement that writes the output and, beside it, the statistics.
    pub fn copy(&self, keys: &Keys) -> String {
        let mut options = Vec::new();
        if self.has_records() {
            let path = stats_file(Path::new(&keys.export_path));
            options.push(format!("{STATS_PATH} {}", string(&path.to_string_lossy())));
            options.push(format!("{KEEP_STATS} {}", keys.keep_stats_in_res_ds));
        }
        options
            .extend(keys.work_dir.iter().map(|folder| format!("{RUN_FOLDER} {}", string(folder))));
        let mut sql = format!("COPY (\n{}\n) TO {}", self.select(true), string(&keys.export_path));
        if let Some(format) = &keys.export_type {
            sql += &format!(" STORED AS {}", identifier(format));
        }
        if !options.is_empty() {
            sql += &format!("\nOPTIONS ({})", options.join(", "));
        }
        sql
    }
}

fn require(column: &str) -> String {
    format!("{REQUIRE_TEXT}({})", identifier(column))
}

fn member(column: &str, key: &str) -> String {
    format!("{column}[{}]", string(key))
}

fn not_a_struct(column: &str) -> String {
    format!("the input's {column} is not a set of named values, so it is left out")
}
