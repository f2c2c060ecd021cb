//! What Python makes of a JSON value: its truth, its number and its text.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Number, Value};

use crate::python_float;

/// `bool(value)`.
pub fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(truth) => *truth,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
    }
}

/// `object.get(a) or object.get(b) or ...`.
pub fn either<'a>(object: &'a Value, keys: &[&str]) -> &'a Value {
    let members = keys.iter().map(|key| &object[*key]);
    members.reduce(|first, next| if is_true(first) { first } else { next }).unwrap_or(&Value::Null)
}

/// The items of a list. Anything else has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `float(value)`.
pub fn float(value: &Value) -> Option<f64> {
    match value {
        Value::Bool(truth) => Some(u8::from(*truth).into()),
        Value::String(text) => python_float(text),
        _ => value.as_f64(),
    }
}

/// `int(value)`, as near as 64 bits come.
pub fn int(value: &Value) -> Option<i64> {
    match value {
        Value::String(text) if text.contains(|c: char| c == '.' || c.is_alphabetic()) => None,
        _ => value.as_i64().or_else(|| Some(float(value)? as i64)),
    }
}

/// `text[:count]`.
pub fn head(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// `text[count:]`.
pub fn after(text: &str, count: usize) -> &str {
    &text[head(text, count).len()..]
}

/// `str(value)`.
pub fn shown(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        _ => written(value, repr).into(),
    }
}

/// `json.dumps(value, ensure_ascii=False)`.
pub fn dumps(value: &Value) -> String {
    written(value, Value::to_string)
}

/// The parser has bounded the depth.
fn written(value: &Value, scalar: fn(&Value) -> String) -> String {
    match value {
        Value::Number(number) => digits(number),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| written(item, scalar)).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(members) => {
            let members = members.iter().map(|(key, member)| {
                format!("{}: {}", scalar(&key.as_str().into()), written(member, scalar))
            });
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        }
        _ => scalar(value),
    }
}

fn digits(number: &Number) -> String {
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else {
        return number.to_string();
    };
    // Rust changes to an exponent where Python does, but gives it no sign and no padding.
    let text = format!("{float:?}");
    match text.split_once('e').and_then(|(front, power)| Some((front, power.parse::<i32>().ok()?)))
    {
        Some((front, power)) => format!("{front}e{power:+03}"),
        None => text,
    }
}

fn repr(scalar: &Value) -> String {
    match scalar {
        Value::String(text) => quoted(text),
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        _ => "None".to_owned(),
    }
}

fn quoted(text: &str) -> String {
    static ESCAPED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[[\\'\p{C}\p{Z}\P{Age=14.0}]--\x20]").expect("the pattern is valid")
    });
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let escaped = ESCAPED.replace_all(text, |found: &Captures<'_>| {
        match found[0].chars().next().unwrap_or_default() {
            '\'' if quote == '"' => "'".to_owned(),
            named @ ('\\' | '\'' | '\n' | '\r' | '\t') => named.escape_default().to_string(),
            other => match u32::from(other) {
                code @ ..=0xff => format!("\\x{code:02x}"),
                code @ ..=0xffff => format!("\\u{code:04x}"),
                code => format!("\\U{code:08x}"),
            },
        }
    });
    format!("{quote}{escaped}{quote}")
}
