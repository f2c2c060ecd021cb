//! The fields that these operators read and write.

use arrow_schema::{DataType, Field};
use dj_sql_core::{Document, Fields, OperatorError, Written, text_field};
use indexmap::IndexSet;
use serde_json::Value;

use crate::python::is_true;

/// The row as an object, so that a field that it lacks reads as null.
pub fn read(document: &Document<'_>, main: &str) -> Result<Value, OperatorError> {
    document.row(main).map(Value::Object)
}

/// These fields, each once.
pub fn together<'a>(names: impl IntoIterator<Item = &'a str>) -> Fields {
    let distinct: IndexSet<&str> = names.into_iter().collect();
    Fields::Together(distinct.into_iter().map(str::to_owned).collect())
}

/// The text in a field. It must be there.
pub fn required_text<'a>(row: &'a Value, key: &str) -> Result<&'a str, OperatorError> {
    match &row[key] {
        Value::Null => Err(OperatorError::new(format!("`{key}` is null or missing"))),
        value => value.as_str().ok_or_else(|| wrong_kind(key, "text")),
    }
}

/// `object.get(key) or ""`, which must be text.
pub fn optional_text<'a>(object: &'a Value, key: &str) -> Result<&'a str, OperatorError> {
    if is_true(&object[key]) { required_text(object, key) } else { Ok("") }
}

/// The error for a field that is not `kind`.
pub fn wrong_kind(key: &str, kind: &str) -> OperatorError {
    OperatorError::new(format!("`{key}` is not {kind}"))
}

/// A field of whole numbers.
pub fn count_field(name: &str) -> Field {
    Field::new(name, DataType::Int64, true)
}

/// A field with a list of texts.
pub fn texts_field(name: &str) -> Field {
    Field::new(name, DataType::new_list(DataType::Utf8View, true), true)
}

/// A field with a list of objects, whose members are texts.
pub fn records_field(name: &str, members: &[&str]) -> Field {
    let record = DataType::Struct(members.iter().map(|name| text_field(name)).collect());
    Field::new(name, DataType::new_list(record, true), true)
}

/// Of fields that share a name, the last, as in a series of assignments.
pub fn last_of_each(fields: impl IntoIterator<Item = Field>) -> Vec<Field> {
    let mut kept: Vec<Field> = Vec::new();
    for field in fields {
        kept.retain(|earlier| earlier.name() != field.name());
        kept.push(field);
    }
    kept
}

/// Refuses arguments that give two results one name.
pub fn check_distinct(writes: &[Written]) -> Result<(), OperatorError> {
    for (at, written) in writes.iter().enumerate() {
        let name = written.field.name();
        if writes[..at].iter().any(|earlier| earlier.field.name() == name) {
            return Err(OperatorError::new(format!("two of its results are named `{name}`")));
        }
    }
    Ok(())
}
