//! The CTEs for the steps that write several fields, and for those that run Python.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use dj_sql_core::{BATCH_META, Input, Kind, META, STATS, Values, Written, json_field};
use dj_sql_python::catalogue;

use super::Query;
use crate::frontend::edit::{COLUMNS, declared};
use crate::frontend::path::FieldPath;
use crate::frontend::recipe::step::Step;
use crate::io::json::{FIELDS, OPEN_COLUMNS};
use crate::operators::BRIDGE;
use crate::quoting;

/// The columns in which Data-Juicer's own operator may leave something.
fn records_of(step: &Step) -> Vec<&'static str> {
    let definition = &step.call.function.definition;
    let known = catalogue().find(|it| it.name == definition.name);
    let writes = [
        (STATS, definition.kind == Kind::Filter),
        (META, known.is_none_or(|it| it.writes_meta)),
        (BATCH_META, definition.kind == Kind::Aggregator),
    ];
    let is_bridged = step.call.function.name == BRIDGE;
    writes.into_iter().filter(|(_, writes)| is_bridged && *writes).map(|(name, _)| name).collect()
}

impl Query<'_> {
    pub(super) fn edit(&mut self, step: &Step, later: &[Step]) -> String {
        self.settle();
        let (function, mut values) = (&step.call.function, step.call.values.clone());
        for source in &step.sources {
            let column = source.as_column().filter(|it| *it != source.operand.name);
            values.extend(column.map(|it| (source.argument.to_owned(), it.into())));
        }
        for Written { within, field } in step.call.writes() {
            self.wrote(within.unwrap_or(field.name()));
            match (within, field.data_type().is_null()) {
                (None, true) => self.set_field(field.name(), None),
                (None, false) if !self.has(field.name()) => {
                    self.set_field(&field.name().clone(), Some(field))
                }
                _ => {}
            }
        }
        let mut remark = "";
        if step.runs_python() {
            let columns = self.columns_for(step, later);
            for field in declared(&columns).unwrap_or_default() {
                self.wrote(field.name());
                self.set_field(&field.name().clone(), Some(field));
            }
            for name in OPEN_COLUMNS {
                if self.has(name) {
                    self.set_field(name, Some(json_field(name)));
                }
            }
            values.extend((!columns.is_empty()).then(|| (COLUMNS.to_owned(), columns.into())));
            self.present.clear();
            self.given.forget();
            remark =
                if function.name == BRIDGE { " /* bridged: it runs in Data-Juicer */" } else { "" };
            if self.keys.export_format().is_some_and(|it| !it.is_json()) {
                self.notices.insert(format!(
                    "fields that Python adds, or gives another type, are written as JSON in the \
                     column {FIELDS}. A step's `{COLUMNS}` gives them columns of their own."
                ));
            }
        }
        format!("SELECT * FROM {}{remark}", quoting::call(function.name, self.last(), &values))
    }

    /// Takes note that the column has new values.
    fn wrote(&mut self, column: &str) {
        for recorded in self.recorded.iter_mut().filter(|it| it.name == column) {
            (recorded.is_there, recorded.is_open) = (true, true);
        }
        self.made.insert(column.to_owned());
        self.present.shift_remove(column);
        self.given.unchanged.insert(column.to_owned(), "false".to_owned());
    }

    fn set_field(&mut self, name: &str, field: Option<Field>) {
        let others = self.schema.fields().iter().filter(|it| it.name() != name).cloned();
        self.schema = Arc::new(Schema::new(Vec::from_iter(others.chain(field.map(Arc::new)))));
    }

    /// The columns that Python's fields need: those that the step names, and those that `later`
    /// steps use. One that is read as any value becomes JSON, so that whatever Python has put there fits.
    fn columns_for(&self, step: &Step, later: &[Step]) -> Values {
        let mut used =
            Vec::from_iter(records_of(step).into_iter().map(|it| (it.to_owned(), Input::Value)));
        for step in later {
            let sources = step.sources.iter();
            used.extend(
                sources.flat_map(|it| it.columns().map(|name| (name.to_owned(), it.operand.kind))),
            );
            let writes = step.call.writes();
            let written = writes.iter().map(|it| it.within.unwrap_or(it.field.name()).to_owned());
            used.extend(step.call.fields().into_iter().chain(written).map(|it| (it, Input::Value)));
        }
        let mut columns = Values::new();
        for (name, kind) in used {
            let path = FieldPath::new(&name, &self.schema);
            let known = self.schema.field_with_name(path.column).ok().map(Field::data_type);
            let type_name = match (kind, known) {
                _ if path.column.starts_with("__dj__") && !OPEN_COLUMNS.contains(&path.column) => {
                    continue;
                }
                _ if !path.members.is_empty() => "json",
                (Input::Value, Some(known)) if !known.is_string() => "json",
                (_, Some(_)) => continue,
                (Input::Value, None) => "json",
                _ if kind.is_media() => "text[]",
                _ => "text",
            };
            if type_name != "json" || !columns.contains_key(path.column) {
                columns.insert(path.column.to_owned(), type_name.into());
            }
        }
        columns.extend(step.columns.clone());
        columns
    }
}
