//! The CTEs for the mappers that make media files.

use arrow::datatypes::DataType;
use dj_sql_core::Input;
use dj_sql_media::is_list;

use super::Query;
use crate::frontend::clips::SOURCE_FILE;
use crate::frontend::path::FieldPath;
use crate::frontend::recipe::source::Source;
use crate::frontend::recipe::step::Step;
use crate::quoting::identifier;

impl Query<'_> {
    /// The type that the field had in the input, unless a step has made it anew.
    fn type_of(&self, name: &str) -> Option<DataType> {
        let path = FieldPath::new(name, &self.schema);
        let field = path.field(self.schema.field_with_name(path.column).ok()?).ok()?;
        (!self.made.contains(name)).then(|| field.data_type().clone())
    }

    /// Where Data-Juicer's column of bytes stands for `source`: each path, paired with its bytes.
    pub(super) fn with_bytes(&self, step: &Step, source: &Source) -> Option<String> {
        let name = source
            .as_column()
            .filter(|it| source.operand.kind == Input::Images && !self.remade.contains(*it))?;
        let DataType::List(item) = self.type_of(&step.bytes_key)? else { return None };
        let are_bytes = !Input::Text.accepts(item.data_type()) && !item.data_type().is_nested();
        (are_bytes && self.type_of(name).is_some_and(|it| is_list(&it))).then(|| {
            format!(
                "array_transform(arrays_zip({}, {}), it -> named_struct('path', it['1'], 'image_bytes', it['2']))",
                source.sql(&self.schema),
                identifier(&step.bytes_key)
            )
        })
    }

    /// `value` as the column `name`: in its place, or else as a new one. `or_old` makes the value
    /// for a column that is there.
    fn set(
        &mut self,
        name: &str,
        value: String,
        or_old: impl Fn(&str, &str) -> String,
        from: &str,
    ) -> String {
        let (is_there, column) =
            (!self.made.insert(name.to_owned()) || self.has(name), identifier(name));
        match is_there {
            true => {
                format!("SELECT * REPLACE ({} AS {column}) FROM {from}", or_old(&value, &column))
            }
            false => format!("SELECT *, {value} AS {column} FROM {from}"),
        }
    }

    /// The new files take the place of the field `name`, whose old paths are noted.
    pub(super) fn files(&mut self, step: &Step, name: &str, inputs: &str, from: &str) -> String {
        let (new, old) = (step.call.sql(inputs), FieldPath::new(name, &self.schema).sql());
        let has_paths = |it: &DataType| self.remade.contains(name) || Input::Text.accepts(it);
        let sources = match self.type_of(name) {
            Some(DataType::List(item) | DataType::LargeList(item))
                if !has_paths(item.data_type()) =>
            {
                None
            }
            Some(one) if !is_list(&one) && !one.is_null() => {
                has_paths(&one).then(|| format!("[{old}]"))
            }
            _ => Some(format!("coalesce({old}, [])")),
        };
        let from = sources.map_or(from.to_owned(), |sources| {
            let or_old = |sources: &str, column: &str| {
                format!("CASE WHEN {new} = {old} AND cardinality({column}) > 0 THEN {column} ELSE {sources} END")
            };
            format!("({})", self.set(SOURCE_FILE, sources, or_old, from))
        });
        self.remade.insert(name.to_owned());
        self.rewrite(vec![(name, new)], &from)
    }

    /// A row that has frames keeps them.
    pub(super) fn frames(&mut self, step: &Step, inputs: &str, from: &str) -> String {
        let or_old = |new: &str, column: &str| {
            format!("CASE WHEN cardinality({column}) > 0 THEN {column} ELSE {new} END")
        };
        self.set(step.made_column().unwrap_or_default(), step.call.sql(inputs), or_old, from)
    }
}
