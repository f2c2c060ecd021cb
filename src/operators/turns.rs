//! What to tell a user who points a text operator at a list, such as a chat's messages.

use arrow::datatypes::{DataType, Field};
use dj_sql_core::Input;

use super::{Function, Role};
use crate::io::json::holds_json;
use crate::quoting::{identifier, string};

/// Where the usual formats have a message's text.
const CONTENT: [&str; 3] = ["content", "value", "text"];

/// The SQL that applies `function` to each turn of `field` and to all of them, if it has turns.
pub fn advice(function: &Function, field: &Field) -> Option<String> {
    let (DataType::List(item) | DataType::LargeList(item)) = field.data_type() else { return None };
    let is_text = |field: &Field| Input::Text.accepts(field.data_type());
    let key = match item.data_type() {
        DataType::Struct(fields) => {
            let usual = CONTENT.iter().filter_map(|name| Some(fields.find(name)?.1));
            let content = usual.chain(fields.iter().rev()).find(|it| is_text(it));
            // If some turns are lists of parts, the SQL would not fit them.
            Some(string(content.filter(|it| !holds_json(it))?.name()))
        }
        _ if is_text(item) => None,
        _ => return None,
    };
    let (is_computed, definition) = (field.name().contains(['(', '[']), &function.definition);
    let list = if is_computed { "LIST".to_owned() } else { identifier(field.name()) };
    let name =
        definition.alias.filter(|_| function.name == definition.name).unwrap_or(function.name);
    let (turn, turns) = match &key {
        Some(key) => (format!("m[{key}]"), format!("array_transform({list}, m -> m[{key}])")),
        None => ("m".to_owned(), list.clone()),
    };
    let joined = format!("array_to_string({turns}, chr(10))");
    let each = match (function.role, &key) {
        (Role::Table, _) => {
            return Some(format!(
                "To take the joined turns, in SQL:\n  \
                 {name}((SELECT *, {joined} AS turns FROM ...), text_key => turns)"
            ));
        }
        (Role::Verdict, _) => format!("array_filter({list}, m -> {name}({turn}))"),
        (_, Some(key)) if function.rewrites_text() => {
            format!("array_transform({list}, m -> with_members(m, {key}, {name}({turn})))")
        }
        _ => format!("array_transform({list}, m -> {name}({turn}))"),
    };
    Some(format!("In SQL, for each turn:\n  {each}\nor over the joined turns:\n  {name}({joined})"))
}
