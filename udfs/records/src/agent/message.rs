//! A chat message, in the shapes that the usual APIs give it.

use dj_sql_core::OperatorError;
use dj_sql_text::python::{lower, strip};
use serde_json::Value;

use crate::python::{either, is_true, items, shown};
use crate::row::optional_text;

/// One of a row's messages.
pub struct Message<'a> {
    /// In lower case.
    pub role: String,
    /// The whole object.
    pub members: &'a Value,
}

/// The messages in the field `key`. What is not a list has none.
pub fn messages<'a>(row: &'a Value, key: &str) -> Result<Vec<Message<'a>>, OperatorError> {
    let read = |(at, members): (usize, &'a Value)| {
        let fault = |why: &str| OperatorError::new(format!("message {} of `{key}` {why}", at + 1));
        if !members.is_object() {
            return Err(fault("is not an object"));
        }
        let role = optional_text(members, "role").map_err(|_| fault("has no text as its role"))?;
        Ok(Message { role: lower(role), members })
    };
    items(&row[key]).iter().enumerate().map(read).collect()
}

impl<'a> Message<'a> {
    /// The name of each tool that it calls.
    pub fn tools(&self) -> impl Iterator<Item = &'a Value> + use<'a> {
        items(either(self.members, &["tool_calls", "tool_use"])).iter().filter_map(|call| {
            let function = either(call, &["function", "function_call"]);
            [&function["name"], &call["name"]].into_iter().find(|name| is_true(name))
        })
    }
}

/// The text of a message's `content`, with its reasoning.
pub fn plain_text(content: &Value) -> String {
    let Value::Array(blocks) = content else { return flattened(content) };
    let parts = blocks.iter().filter_map(text_of_block).map(flattened);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn text_of_block(block: &Value) -> Option<&Value> {
    let has = |key: &str| block.get(key).is_some();
    let reasoning = || either(block, &["thinking", "reasoning", "reasoning_content"]);
    match block["type"].as_str() {
        _ if block.is_string() => Some(block),
        Some("thinking" | "reasoning") => Some(reasoning()),
        Some("text" | "input_text") => block.get("text"),
        _ if has("text") => block.get("text"),
        _ => (has("thinking") || has("reasoning_content")).then(reasoning),
    }
}

fn flattened(value: &Value) -> String {
    let is_given = |value: &&Value| !value.is_null() && value.as_str() != Some("");
    match value {
        Value::Null => String::new(),
        Value::Object(_) => {
            let members = ["value", "text", "content"].map(|key| &value[key]);
            members.into_iter().find(is_given).map(flattened).unwrap_or_default()
        }
        Value::Array(parts) => {
            let parts: Vec<_> = parts.iter().filter(is_given).map(flattened).collect();
            strip(&parts.join("\n")).to_owned()
        }
        _ => strip(&shown(value)).to_owned(),
    }
}
