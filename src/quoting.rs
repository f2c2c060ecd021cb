//! Writes names and values as SQL, so that they stay names and values.

use std::fmt::Display;

use datafusion::sql::sqlparser::keywords::ALL_KEYWORDS;
use dj_sql_core::Values;
use serde_json::Value;

/// A column's name, in quotes unless it is plain.
pub fn identifier(name: &str) -> String {
    let plain = name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    // `text` is a keyword only where a type is expected, and is in nearly every query.
    let keyword = name != "text" && ALL_KEYWORDS.contains(&name.to_uppercase().as_str());
    if plain && !keyword { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

pub fn string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub fn literal(value: &Value) -> String {
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Value::Null => "NULL".to_owned(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::String(text) => string(text),
        Value::Array(items) => format!("[{}]", list(items.iter().map(literal).collect())),
        Value::Object(members) => {
            let members =
                members.iter().map(|(key, item)| format!("{}: {}", string(key), literal(item)));
            format!("{{{}}}", list(members.collect()))
        }
    }
}

/// `function(input, name => value, ...)`.
pub fn call(function: &str, input: impl Display, values: &Values) -> String {
    let named = values.iter().map(|(name, value)| format!(", {name} => {}", literal(value)));
    format!("{function}({input}{})", named.collect::<String>())
}
