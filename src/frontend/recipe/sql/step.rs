//! The CTE for each kind of step.

use arrow::datatypes::{DataType, Field};
use dj_sql_core::{Effect, Fields, Input, Kind};
use indexmap::IndexSet;
use serde_json::Value;

use super::{Query, require};
use crate::exec::export::{META, RECORDED, STATS};
use crate::frontend::clips::SOURCE_FILE;
use crate::frontend::path::FieldPath;
use crate::frontend::recipe::recorded::member;
use crate::frontend::recipe::source::Source;
use crate::frontend::recipe::step::Step;
use crate::io::json::holds_json;
use crate::operators::FIELD;
use crate::quoting::{self, identifier};

/// Whether it is a list or an object that can have a text in it.
fn nests_text(field: &Field) -> bool {
    let has_text = |part: &Field| Input::Text.accepts(part.data_type()) || nests_text(part);
    match field.data_type() {
        DataType::Struct(fields) => fields.iter().any(|it| has_text(it)),
        DataType::List(item) | DataType::LargeList(item) | DataType::Map(item, _) => has_text(item),
        _ => holds_json(field),
    }
}

impl Query<'_> {
    pub(super) fn step(&mut self, step: &Step, later: &[Step]) {
        let (definition, sources) = (&step.call.function.definition, step.sources_in(&self.schema));
        if let Some(name) = step.index_key.as_ref().filter(|it| self.schema.index_of(it).is_err())
            && self.made.insert(name.clone())
        {
            let (name, last) = (identifier(name), self.last());
            self.ctes.push(format!(
                "SELECT *, CAST(row_number() OVER () AS BIGINT) - 1 AS {name} FROM {last}"
            ));
        }
        if step.call.function.edits() {
            let cte = self.edit(step, later);
            return self.ctes.push(cte);
        }
        let fields = step.call.fields();
        let mut read =
            sources.iter().flat_map(Source::columns).chain(fields.iter().map(String::as_str));
        let is_recorded = |name| RECORDED.contains(&FieldPath::new(name, &self.schema).column);
        if definition.kind == Kind::Grouper || read.any(is_recorded) {
            self.settle();
        }
        let mut from = self.last();
        for source in sources.iter().filter(|source| !source.operand.may_be_absent) {
            for name in source.columns().filter(|name| self.present.insert((*name).to_owned())) {
                from = format!("(SELECT * FROM {from} WHERE {})", require(name, &self.schema));
            }
        }
        let input = |it: &Source| self.with_bytes(step, it).unwrap_or_else(|| it.sql(&self.schema));
        let inputs = sources.iter().map(input).collect::<Vec<_>>().join(", ");
        let column = sources.first().and_then(Source::as_column).unwrap_or("text");
        let cte = match (definition.kind, definition.effect, step.value_type()) {
            (Kind::Filter, ..) => self.filter(step, &sources, inputs, &from),
            (Kind::Deduplicator | Kind::Selector | Kind::Grouper, ..)
            | (_, Some(Effect::Split | Effect::Clips), _) => self.table(step, &sources, &from),
            (_, Some(Effect::Files), _) => self.files(step, column, &inputs, &from),
            (_, Some(Effect::Frames), _) => self.frames(step, &inputs, &from),
            (_, Some(Effect::Rewrite), _) => self.rewrite_each(step, &from),
            (.., Some(DataType::Struct(labels))) => {
                let name = self.scratch_column(META);
                let labels = labels.iter().map(|it| (it.name().clone(), member(&name, it.name())));
                self.recorded[1].pending.extend(labels);
                format!("SELECT *, {} AS {name} FROM {from}", step.call.sql(inputs))
            }
            _ => self.rewrite(vec![(column, step.call.sql(inputs))], &from),
        };
        self.ctes.push(cte);
    }

    fn table(&mut self, step: &Step, sources: &[Source], from: &str) -> String {
        let (definition, mut values) = (&step.call.function.definition, step.call.values.clone());
        let (mut from, column) =
            (from.to_owned(), sources.last().and_then(Source::as_column).unwrap_or("text"));
        if !definition.input.kind.is_media()
            && let Some(hash) = self.given.hash(step, column)
        {
            from = format!("(SELECT *, {hash} AS {} FROM {from})", self.scratch_column("hash"));
            values.insert("known".to_owned(), format!("hash#{}", self.ctes.len()).into());
        }
        for source in sources {
            let mut name = source.as_column().unwrap_or_default().to_owned();
            if let Some(paired) = self.with_bytes(step, source) {
                from =
                    format!("(SELECT *, {paired} AS {} FROM {from})", self.scratch_column("media"));
                name = format!("media#{}", self.ctes.len());
            }
            if name != source.operand.name {
                values.insert(source.argument.to_owned(), name.into());
            }
        }
        if definition.effect == Some(Effect::Clips) {
            let clips = step.made_column().or(sources[0].as_column()).unwrap_or_default();
            self.made.extend([clips, SOURCE_FILE].map(str::to_owned));
            self.given.unchanged.insert(clips.to_owned(), "false".to_owned());
        }
        if self.keys.keep_hashes_in_res_ds && definition.output_key.is_some() {
            values.insert("keep_hashes".to_owned(), Value::Bool(true));
        }

        if definition.kind == Kind::Grouper {
            self.given.forget();
            self.present.clear();
            self.recorded.iter_mut().for_each(|it| it.is_open = true);
        } else if step.changes_text() {
            // The table function has no old text to compare with, so none counts as unchanged.
            self.given.unchanged.insert(column.to_owned(), "false".to_owned());
        }
        format!("SELECT * FROM {}", quoting::call(definition.name, from, &values))
    }

    /// For an operator that rewrites several fields, each with a call of its own.
    fn rewrite_each(&mut self, step: &Step, from: &str) -> String {
        let Some(Fields::Each(names)) = step.call.analysis().map(|it| it.kernel.fields()) else {
            return format!("SELECT * FROM {from}");
        };
        let (operator, schema, given) =
            (step.call.function.name, &self.schema.clone(), &step.call.values);
        let call = |name: &str| {
            let mut values = given.clone();
            values.insert(FIELD.to_owned(), name.into());
            quoting::call(operator, FieldPath::new(name, schema).sql(), &values)
        };
        let text = given.get("text_key").and_then(Value::as_str).unwrap_or("text");
        let is_there =
            |name: &&String| if self.knows_columns { self.has(name) } else { *name == text };
        let (mut from, mut columns) = (from.to_owned(), IndexSet::new());
        for name in Vec::from_iter(names.iter().filter(is_there)) {
            match FieldPath::new(name, schema).members[..] {
                [] => _ = columns.insert(name),
                _ => from = format!("({})", self.rewrite(vec![(name, call(name))], &from)),
            }
        }
        let nested = schema.fields().iter().filter(|it| nests_text(it) && it.name() != STATS);
        columns.extend(nested.map(|it| it.name()));
        if !self.knows_columns {
            self.notices.insert(format!(
                "{operator} is written for the text alone, because the data set is not there to \
                 show its other fields"
            ));
        } else if let Some(Value::Array(keys)) = given.get("redact_keys") {
            let missing: Vec<_> =
                keys.iter().filter_map(Value::as_str).filter(|it| !self.has(it)).collect();
            self.notices
                .extend(missing.iter().map(|name| format!("{operator}: no row has `{name}`")));
        }
        self.rewrite(columns.into_iter().map(|name| (name.as_str(), call(name))).collect(), &from)
    }

    /// Gives each field its new value.
    pub(super) fn rewrite(&mut self, values: Vec<(&str, String)>, from: &str) -> String {
        let (mut replacements, mut originals) = (Vec::new(), String::new());
        for (name, value) in values {
            let path = FieldPath::new(name, &self.schema);
            if !self.given.is_empty() && !self.given.unchanged.contains_key(name) {
                let (now, original) = (path.sql(), self.scratch_column(name));
                originals += &format!(", {now} AS {original}");
                self.given.unchanged.insert(name.to_owned(), format!("{now} = {original}"));
            }
            replacements.push(path.replacement(value));
        }
        match replacements.join(", ") {
            none if none.is_empty() => format!("SELECT * FROM {from}"),
            all => format!("SELECT * REPLACE ({all}){originals} FROM {from}"),
        }
    }
}
