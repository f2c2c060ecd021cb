//! The CTEs for a filter: its statistics, and its predicate.

use arrow::datatypes::DataType;
use dj_sql_core::{Effect, Fields};
use dj_sql_media::is_list;

use super::Query;
use crate::frontend::copy::TEE;
use crate::frontend::path::FieldPath;
use crate::frontend::recipe::recorded::stored;
use crate::frontend::recipe::source::Source;
use crate::frontend::recipe::step::Step;
use crate::io::output::OutputFormat;
use crate::plan::WITH_MEMBERS;
use crate::quoting::{self, string};

/// The statistic of a filter that reads several fields.
const CONDITION: &str = "general_field_filter_condition";

impl Query<'_> {
    pub(super) fn filter(
        &mut self,
        step: &Step,
        sources: &[Source],
        mut inputs: String,
        from: &str,
    ) -> String {
        let fields: Vec<&str> = sources.iter().flat_map(Source::columns).collect();
        let together = step.call.fields();
        if let Some(Fields::Together(_)) = step.call.analysis().map(|it| it.kernel.fields()) {
            inputs = self.together(&together, !step.call.asks_a_server());
            // A model's reasons are JSON of any shape.
            self.recorded[0].has_json |= step.call.asks_a_server();
        }
        let read =
            Vec::from_iter(fields.iter().copied().chain(together.iter().map(String::as_str)));
        let with = |known: Option<String>| {
            known.map_or(inputs.clone(), |it| format!("{inputs}, known => {it}"))
        };
        let known = self.given.known(step, &read, &inputs);
        let mut list = "*".to_owned();
        for (key, value) in self.statistics(step, &fields, &with(known.clone())) {
            let name = self.scratch_column(&key);
            list += &format!(", {value} AS {name}");
            self.recorded[0].pending.insert(key, name);
        }
        let Some(path) = &step.stats_path else {
            return format!(
                "SELECT {list} FROM {from}\n      WHERE {}",
                predicate(step, &with(known))
            );
        };
        self.ctes.push(format!("SELECT {list} FROM {from}"));
        self.settle();
        // Data-Juicer writes it in the format of the output, whatever its name.
        let format = match (OutputFormat::of(path.as_ref(), None), self.keys.export_format()) {
            (None, Some(format)) => format!(", format => {}", string(format.suffix())),
            _ => String::new(),
        };
        let (last, inputs) = (self.last(), with(known.map(|_| stored(step, Vec::new()))));
        format!(
            "SELECT * FROM {TEE}({last}, {}{format})\n      WHERE {}",
            string(path),
            predicate(step, &inputs)
        )
    }

    /// The fields as one value.
    fn together(&mut self, names: &[String], needs_all: bool) -> String {
        let mut members = String::new();
        for name in names {
            let path = FieldPath::new(name, &self.schema);
            let recorded = self.recorded.iter().find(|it| it.name == path.column);
            let is_made = recorded.is_some_and(|it| it.is_there || needs_all)
                || self.made.contains(path.column);
            if is_made || self.has(name) || (!self.knows_columns && recorded.is_none()) {
                members += &format!(", {}, {}", string(name), path.sql());
            } else if needs_all {
                self.notices.insert(format!("no row has `{name}`, so a filter takes it for null"));
            }
        }
        if members.is_empty() {
            if needs_all { "NULL" } else { "{'': true}" }.to_owned()
        } else {
            format!("{WITH_MEMBERS}(NULL{members})")
        }
    }

    /// The key and the expression of each.
    fn statistics(&mut self, step: &Step, fields: &[&str], inputs: &str) -> Vec<(String, String)> {
        let (definition, measuring) =
            (&step.call.function.definition, step.call.measuring_values());
        if definition.effect == Some(Effect::FieldFilter) {
            self.recorded[0].has_json |= !fields.is_empty();
            return match fields {
                [field] => vec![((*field).to_owned(), inputs.to_owned())],
                _ if step.is_suffix_filter() => Vec::new(),
                _ => {
                    vec![(CONDITION.to_owned(), quoting::call(definition.name, inputs, &measuring))]
                }
            };
        }
        let values = step.call.statistics().into_iter().map(|key| {
            let value = quoting::call(key, inputs, &measuring);
            // A row without media has no values, and nothing has been detected in it.
            let none = match step.value_type() {
                Some(DataType::Struct(all))
                    if all.find(key).is_some_and(|it| !is_list(it.1.data_type())) =>
                {
                    "false"
                }
                _ => "[]",
            };
            (
                key.to_owned(),
                if definition.input.may_be_absent {
                    format!("coalesce({value}, {none})")
                } else {
                    value
                },
            )
        });
        values.collect()
    }
}

fn predicate(step: &Step, inputs: &str) -> String {
    let (definition, call) = (&step.call.function.definition, step.call.sql(inputs));
    // A row without media is kept.
    if definition.input.may_be_absent && definition.input.kind.is_media() {
        format!("{call} IS NOT FALSE")
    } else {
        call
    }
}
