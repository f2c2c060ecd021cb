//! A recipe is refused, or becomes exactly one COPY, whatever its names and values hold.

#![no_main]

use std::sync::LazyLock;

use dj_sql::datafusion::arrow::datatypes::{DataType, Field, Schema};
use dj_sql::datafusion::sql::parser::Statement;
use dj_sql::fuzzing::recipe_sql;
use libfuzzer_sys::fuzz_target;

/// A data set that is not there, and one with the columns that change a recipe's SQL.
static SCHEMAS: LazyLock<[Schema; 2]> = LazyLock::new(|| {
    let columns = [
        ("text", "Utf8View"),
        ("id", "Int64"),
        ("images", "List(Utf8View)"),
        ("meta", r#"Struct("text": Utf8View, "score": Float64)"#),
        ("messages", r#"List(Struct("role": Utf8View, "content": Utf8View))"#),
        ("__dj__stats__", r#"Struct("text_len": Int64, "num_words": Int64)"#),
        ("__dj__hash", "Utf8View"),
    ];
    let field =
        |(name, kind): (&str, &str)| Field::new(name, kind.parse::<DataType>().unwrap(), true);
    [Schema::empty(), Schema::new(columns.map(field).to_vec())]
});

fuzz_target!(|file: &[u8]| {
    let Ok(yaml) = str::from_utf8(file) else { return };
    for (sql, statements) in SCHEMAS.iter().map_while(|schema| recipe_sql(yaml, schema)) {
        assert!(
            matches!(statements.as_deref(), Ok([Statement::CopyTo(_)])),
            "{sql}\n{statements:?}"
        );
    }
});
