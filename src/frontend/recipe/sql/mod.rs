//! Writes a recipe as SQL: one CTE a step.

mod edit;
mod filter;
mod media;
mod step;

use std::path::Path;

use arrow::datatypes::{Schema, SchemaRef};
use indexmap::IndexSet;

use super::Recipe;
use super::keys::Keys;
use super::recorded::{Given, Recorded};
use crate::exec::export::{RECORDED, STATS};
use crate::frontend::copy::{KEEP_STATS, RUN_FOLDER, SHARD_SIZE, STATS_PATH};
use crate::frontend::path::FieldPath;
use crate::io::FileTable;
use crate::io::files::Tag;
use crate::io::output::stats_file;
use crate::io::storage::expand_home;
use crate::plan::{RELOCATE, REQUIRE_TEXT};
use crate::quoting::{identifier, string};

/// The fields in which Data-Juicer leaves its hashes.
const HASHES: [&str; 5] =
    ["__dj__hash", "__dj__minhash", "__dj__simhash", "__dj__imagehash", "__dj__videohash"];

/// The query for the rows of `table` that have all the recipe's texts.
pub fn with_text(keys: &Keys, list: &str, table: &str, schema: &Schema) -> String {
    let required: Vec<String> = keys.text_keys.iter().map(|key| require(key, schema)).collect();
    format!("SELECT {list} FROM {table} WHERE {}", required.join(" AND "))
}

fn require(name: &str, schema: &Schema) -> String {
    format!("{REQUIRE_TEXT}({})", FieldPath::new(name, schema).text_sql(schema))
}

/// The query for the recipe's data set, given its `tables` if they have been opened.
pub fn source(recipe: &Recipe, tables: &[FileTable]) -> String {
    let (keys, unknown) = (&recipe.keys, Schema::empty());
    let output = expand_home(&keys.export_path);
    let output = string(&Path::new(&output).parent().unwrap_or(Path::new("")).to_string_lossy());
    let parts = recipe.parts.iter().enumerate().map(|(index, part)| {
        let (files, schema) =
            tables.get(index).map_or((&part.files, &unknown), |it| (&it.wanted, &it.fields));
        let media = keys.media_keys.iter().filter(|key| schema.index_of(key).is_ok()).map(|key| {
            format!("{RELOCATE}({0}, {1}, {output}) AS {0}", identifier(key), Tag::Folder.column())
        });
        let list = match files.tags.contains(&Tag::Folder) {
            true => format!("* REPLACE ({})", media.collect::<Vec<_>>().join(", ")),
            false => "*".to_owned(),
        };
        part.sql(with_text(keys, &list, &files.sql(), schema))
    });
    parts.collect::<Vec<_>>().join("\n      UNION ALL BY NAME ")
}

pub struct Query<'a> {
    keys: &'a Keys,
    /// The columns of the input and those that steps have written, as far as they are known.
    schema: SchemaRef,
    /// Whether the data set was there to be looked at.
    knows_columns: bool,
    /// Each reads the one before.
    ctes: Vec<String>,
    /// Columns that are not for the output.
    scratch: Vec<String>,
    /// The statistics, and the labels that mappers give.
    recorded: [Recorded; 2],
    given: Given,
    /// The fields that are known not to be null.
    present: IndexSet<String>,
    /// The columns that steps have added.
    made: IndexSet<String>,
    /// The fields of media in which a mapper has put paths.
    remade: IndexSet<String>,
    pub notices: IndexSet<String>,
}

impl<'a> Query<'a> {
    pub fn new(recipe: &'a Recipe, schema: &Schema, source: String) -> Self {
        let keys = &recipe.keys;
        let hashes = HASHES.into_iter().filter(|_| !keys.keep_hashes_in_res_ds);
        let scratch = hashes.chain([Tag::Source, Tag::Folder].map(Tag::column));
        let recorded = RECORDED.map(|name| Recorded::new(name, schema));
        let given = schema.field_with_name(STATS).ok().filter(|_| recorded[0].is_open).cloned();
        let mut query = Self {
            keys,
            schema: schema.clone().into(),
            knows_columns: false,
            ctes: vec![source],
            scratch: scratch.filter(|it| schema.index_of(it).is_ok()).map(str::to_owned).collect(),
            recorded,
            given: Given::new(
                given,
                HASHES.into_iter().filter(|it| schema.index_of(it).is_ok()).collect(),
            ),
            present: keys.text_keys.iter().cloned().collect(),
            made: IndexSet::new(),
            remade: IndexSet::new(),
            notices: IndexSet::new(),
        };
        query.knows_columns = query.has(&keys.text_keys[0]);
        for (index, step) in recipe.steps.iter().enumerate() {
            query.step(step, &recipe.steps[index + 1..]);
        }
        query.note_replaced();
        if !query.given.taken.is_empty() {
            let keys = Vec::from_iter(query.given.taken.iter().copied()).join(", ");
            query.notices.insert(format!(
                "statistics and hashes that came with the input are reused while the text is \
                 unchanged, where a row has them: {keys}"
            ));
        }
        query
    }

    fn note_replaced(&mut self) {
        self.notices.extend(self.recorded.iter().filter(|it| it.is_replaced()).map(|it| {
            format!("the input's {} is not a set of named values, so it is left out", it.name)
        }));
    }

    /// Whether the input has the field.
    fn has(&self, name: &str) -> bool {
        let path = FieldPath::new(name, &self.schema);
        self.schema.field_with_name(path.column).is_ok_and(|column| path.field(column).is_ok())
    }

    fn last(&self) -> String {
        format!("step_{}", self.ctes.len() - 1)
    }

    fn scratch_column(&mut self, name: &str) -> String {
        let step = self.ctes.len();
        self.scratch.push_mut(identifier(&format!("{name}#{step}"))).clone()
    }

    /// Gives the rows the columns that they would have in the output, for a step that needs that.
    fn settle(&mut self) {
        if self.scratch.is_empty() {
            return;
        }
        self.note_replaced();
        self.ctes.push(format!("SELECT {} FROM {}", self.list(true, " "), self.last()));
        self.scratch.clear();
        // The old texts and the hashes are gone with those columns.
        self.given.unchanged.values_mut().for_each(|it| "false".clone_into(it));
        self.given.hashes.retain(|_| self.keys.keep_hashes_in_res_ds);
        self.given.spent.extend(self.recorded[0].pending.keys().cloned());
        self.recorded.iter_mut().for_each(Recorded::settle);
    }

    /// The select list, with or without the statistics and labels as its last columns.
    fn list(&self, with_stats: bool, space: &str) -> String {
        let recorded = self.recorded.iter().filter(|it| it.is_there).map(|it| it.name);
        let all = match self.scratch.iter().map(String::as_str).chain(recorded).collect::<Vec<_>>()
        {
            none if none.is_empty() => "*".to_owned(),
            except => format!("* EXCEPT ({})", except.join(", ")),
        };
        let items = self.recorded.iter().filter(|_| with_stats).filter_map(Recorded::item);
        items.fold(all, |list, item| format!("{list},{space}{item}"))
    }

    /// Whether there is anything for the statistics file.
    pub fn has_records(&self) -> bool {
        self.recorded.iter().any(|it| it.item().is_some())
    }

    /// The query, with or without the statistics and labels.
    pub fn select(&self, with_stats: bool) -> String {
        let ctes = self
            .ctes
            .iter()
            .enumerate()
            .map(|(number, cte)| format!("    step_{number} AS ({cte})"));
        let (ctes, list) = (ctes.collect::<Vec<_>>().join(",\n"), self.list(with_stats, "\n    "));
        format!("  WITH\n{ctes}\n  SELECT {list}\n  FROM {}", self.last())
    }

    /// The statement that writes the output and, beside it, the statistics.
    pub fn copy(&self) -> String {
        let keys = self.keys;
        let mut options = Vec::new();
        if self.has_records() {
            let path = stats_file(Path::new(&keys.export_path));
            options.push(format!("{STATS_PATH} {}", string(&path.to_string_lossy())));
            options.push(format!("{KEEP_STATS} {}", keys.keep_stats_in_res_ds));
        }
        options
            .extend(keys.work_dir.iter().map(|folder| format!("{RUN_FOLDER} {}", string(folder))));
        options.extend(keys.export_shard_size.map(|bytes| format!("{SHARD_SIZE} {bytes}")));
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
