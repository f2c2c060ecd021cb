//! Writes a recipe as SQL: one CTE a step.

use std::collections::HashMap;
use std::path::Path;

use arrow::datatypes::{DataType, Fields, Schema};
use dj_sql_core::{Input, Kind};
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::Recipe;
use super::keys::Keys;
use super::step::Step;
use crate::exec::export::STATS;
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
    /// The statistics that came with the input.
    given: Fields,
    /// The measurement that each of those is taken for: the first that has its key.
    reused: IndexMap<&'a str, (&'a str, &'a str)>,
    /// For a column that a mapper has rewritten, the column that has it as it was read.
    originals: HashMap<&'a str, String>,
    /// The columns that are known not to be null.
    required: IndexSet<&'a str>,
    pub notices: Vec<String>,
}

impl<'a> Query<'a> {
    pub fn new(recipe: &'a Recipe, schema: &Schema) -> Self {
        let (mut query, keys) = (Self::default(), &recipe.keys);
        let given = schema.field_with_name(STATS).ok().map(|field| field.data_type());
        if let Some(DataType::Struct(fields)) = given {
            query.stats.extend(
                fields.iter().map(|field| (field.name().clone(), given_stat(field.name()))),
            );
            query.given = fields.clone();
        } else if given.is_some() {
            query.notices.push(format!(
                "the input's {STATS} is not a set of named values, so it is left out"
            ));
        }
        query.scratch.extend(given.map(|_| STATS.to_owned()));
        let hashes = HASHES
            .iter()
            .filter(|hash| !keys.keep_hashes_in_res_ds && schema.index_of(hash).is_ok());
        query.scratch.extend(hashes.map(|hash| hash.to_string()));

        query.required.extend(keys.text_keys.iter().map(String::as_str));
        let required: Vec<String> = query.required.iter().map(|column| require(column)).collect();
        let source = format!(
            "SELECT * FROM {} WHERE {}",
            string(&keys.dataset_path),
            required.join(" AND ")
        );
        query.ctes.push(source);
        for (index, step) in recipe.steps.iter().enumerate() {
            let cte = query.step(step, index + 1, &recipe.steps[index + 1..], keys);
            query.ctes.push(cte);
        }
        if !query.reused.is_empty() {
            let keys = query.reused.keys().copied().collect::<Vec<_>>().join(", ");
            query.notices.push(format!(
                "statistics that came with the input are reused while the text is unchanged: {keys}"
            ));
        }
        query
    }

    fn step(&mut self, step: &'a Step, number: usize, later: &[Step], keys: &Keys) -> String {
        let (definition, column) = (&step.call.function.definition, identifier(&step.column));
        let mut from = format!("step_{}", number - 1);
        if definition.input == Input::Text && self.required.insert(&step.column) {
            from = format!("(SELECT * FROM {from} WHERE {})", require(&step.column));
        }
        match definition.kind {
            Kind::Filter => self.filter(step, number, later, &from),
            Kind::Deduplicator => {
                let mut values = step.call.values.clone();
                if step.column != "text" {
                    values.insert("text_key".to_owned(), step.column.as_str().into());
                }
                if keys.keep_hashes_in_res_ds {
                    values.insert("keep_hashes".to_owned(), Value::Bool(true));
                }
                format!("SELECT * FROM {}", quoting::call(definition.name, from, &values))
            }
            Kind::Mapper | Kind::Function => {
                let mut original = String::new();
                if !self.given.is_empty() && !self.originals.contains_key(step.column.as_str()) {
                    let name = self.scratch_column(&step.column, number);
                    original = format!(", {column} AS {name}");
                    self.originals.insert(&step.column, name);
                }
                format!(
                    "SELECT * REPLACE ({} AS {column}){original} FROM {from}",
                    step.call.sql(&column)
                )
            }
        }
    }

    fn filter(&mut self, step: &'a Step, number: usize, later: &[Step], from: &str) -> String {
        let definition = &step.call.function.definition;
        let (key, mut input) =
            (definition.output_key.unwrap_or(definition.name), identifier(&step.column));
        if let Some(known) = self.known(step, key) {
            input = format!("{input}, known => {known}");
        }
        let (mut statistic, mut predicate) = (step.call.value_sql(&input), step.call.sql(&input));
        // A row without images has no scores, and is kept.
        if definition.input == Input::Images {
            (statistic, predicate) =
                (format!("coalesce({statistic}, [])"), format!("{predicate} IS NOT FALSE"));
        }
        let place = self.stats.insert_full(key.to_owned(), String::new()).0;
        if later.iter().any(|later| later.call.function.definition.output_key == Some(key)) {
            return format!("SELECT * FROM {from}\n      WHERE {predicate}");
        }
        let name = self.scratch_column(key, number);
        self.stats[place].clone_from(&name);
        format!("SELECT *, {statistic} AS {name} FROM {from}\n      WHERE {predicate}")
    }

    /// The value that came with the input, where it still holds for this step.
    fn known(&mut self, step: &'a Step, key: &'a str) -> Option<String> {
        let is_number = |data_type: &DataType| match data_type {
            DataType::List(item) => {
                item.data_type().is_numeric()
                    && step.call.function.definition.input == Input::Images
            }
            other => other.is_numeric(),
        };
        self.given.find(key).filter(|(_, field)| is_number(field.data_type()))?;
        let measurement = (step.call.computation.as_str(), step.column.as_str());
        (*self.reused.entry(key).or_insert(measurement) == measurement).then(|| {
            match self.originals.get(measurement.1) {
                Some(original) => format!(
                    "CASE WHEN {} = {original} THEN {} END",
                    identifier(&step.column),
                    given_stat(key)
                ),
                None => given_stat(key),
            }
        })
    }

    fn scratch_column(&mut self, name: &str, step: usize) -> String {
        self.scratch.push_mut(identifier(&format!("{name}#{step}"))).clone()
    }

    pub fn has_stats(&self) -> bool {
        !self.stats.is_empty()
    }

    /// The query, with or without the statistics as a last column.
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
        if with_stats && self.has_stats() {
            let members: Vec<String> =
                self.stats.iter().map(|(key, value)| format!("{}, {value}", string(key))).collect();
            sql += &format!(",\n    named_struct({}) AS {STATS}", members.join(", "));
        }
        format!("{sql}\n  FROM step_{}", self.ctes.len() - 1)
    }

    /// The statement that writes the output and, beside it, the statistics.
    pub fn copy(&self, keys: &Keys) -> String {
        let mut options = Vec::new();
        if self.has_stats() {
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

fn given_stat(key: &str) -> String {
    format!("{STATS}[{}]", string(key))
}
