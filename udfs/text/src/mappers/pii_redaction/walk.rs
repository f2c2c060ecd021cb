//! Finds the strings to redact in a field of a row.
//!
//! As in Data-Juicer, a string that two of these functions reach is redacted twice.

use serde_json::Value;

/// A string under one of these keys is redacted wherever it stands.
pub const SENSITIVE_KEYS: [&str; 5] = ["file_path", "path", "file", "arguments", "file_paths"];

/// Gets each string to redact.
pub type Visit<'a> = &'a mut dyn FnMut(&mut String);

/// The value, if it is a string.
pub fn string(value: &mut Value, visit: Visit<'_>) {
    if let Value::String(text) = value {
        visit(text);
    }
}

/// Every string, at any depth.
pub fn all(value: &mut Value, visit: Visit<'_>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| all(item, visit)),
        Value::Object(members) => members.values_mut().for_each(|member| all(member, visit)),
        _ => string(value, visit),
    }
}

/// The strings in lists and those under a sensitive key, at any depth. The JSON parser bounds that.
pub fn nested(value: &mut Value, is_sensitive: bool, visit: Visit<'_>) {
    match value {
        Value::String(text) if is_sensitive => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| nested(item, true, visit)),
        Value::Object(members) => {
            for (key, member) in members {
                nested(member, SENSITIVE_KEYS.contains(&key.as_str()), visit);
            }
        }
        _ => {}
    }
}

/// The content of a message, and the arguments of its tool calls.
pub fn message(message: &mut Value, visit: Visit<'_>) {
    match message.get_mut("content") {
        Some(Value::Array(blocks)) => blocks.iter_mut().for_each(|it| block(it, visit)),
        Some(content) => string(content, visit),
        None => {}
    }
    for key in ["tool_calls", "tool_use"] {
        for call in message.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten() {
            let has_function = call["function"].as_object().is_some_and(|it| !it.is_empty());
            let key = if has_function { "function" } else { "function_call" };
            if let Some(function) = call.get_mut(key) {
                arguments(function, visit);
            }
            arguments(call, visit);
        }
    }
}

fn block(block: &mut Value, visit: Visit<'_>) {
    string(block, visit);
    for key in ["text", "content"] {
        if let Some(text) = block.get_mut(key) {
            string(text, visit);
        }
    }
}

fn arguments(call: &mut Value, visit: Visit<'_>) {
    if let Some(arguments) = call.get_mut("arguments").filter(|it| !it.is_array()) {
        nested(arguments, true, visit);
    }
}
