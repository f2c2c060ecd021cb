//! Checks that sources of several formats can follow each other as one table.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field};
use datafusion::common::{Result, plan_err};

use crate::io::FileTable;
use crate::io::columnar::common_type;
use crate::io::json::holds_json;

fn has_json(field: &Field) -> bool {
    match field.data_type() {
        DataType::Struct(fields) => fields.iter().any(|it| has_json(it)),
        DataType::List(item) => has_json(item),
        _ => holds_json(field),
    }
}

/// What a union's cast must not change: the members of a type, and which numbers are integers.
fn outline(data_type: &DataType) -> String {
    match data_type {
        DataType::Struct(fields) => fields
            .iter()
            .map(|it| format!("{:?}({})", it.name(), outline(it.data_type())))
            .collect(),
        DataType::List(item) | DataType::LargeList(item) => outline(item.data_type()),
        other => if other.is_integer() { "integer" } else { "" }.to_owned(),
    }
}

/// Fails if a value would change in the union of `tables`, which casts whatever it can.
pub fn check(tables: &[FileTable]) -> Result<()> {
    let mut first: HashMap<&str, (&Field, &FileTable)> = HashMap::new();
    for table in tables.iter().filter(|_| tables.len() > 1) {
        for field in table.fields.fields() {
            let (earlier, other) = *first.entry(field.name()).or_insert((field, table));
            let [here, there] = [table, other].map(|it| it.wanted.locations.join(" with "));
            let (old, new) = (earlier.data_type(), field.data_type());
            let problem = match common_type(old, new)
                .filter(|_| outline(old) == outline(new) || old.is_null() || new.is_null())
            {
                _ if has_json(field) => format!("has values of several kinds in {here}"),
                None => format!("is {old} in {there} but {new} in {here}"),
                Some(_) => continue,
            };
            return plan_err!(
                "column `{}` {problem}, so JSONL and Parquet cannot be mixed. COPY the Parquet to \
                 JSONL first.",
                field.name()
            );
        }
    }
    Ok(())
}
