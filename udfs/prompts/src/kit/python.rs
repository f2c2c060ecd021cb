//! Values as Python writes them, in a prompt or in a statistic.

use serde_json::Value;

/// `str(value)`.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| repr(value), str::to_owned)
}

/// `json.dumps(value, ensure_ascii=False)`.
pub fn dumps(value: &Value) -> String {
    nested(value, dumps).unwrap_or_else(|| value.to_string())
}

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

fn repr(value: &Value) -> String {
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(truth) => if *truth { "True" } else { "False" }.to_owned(),
        Value::String(text) => quoted(text),
        _ => nested(value, repr).unwrap_or_else(|| value.to_string()),
    }
}

/// What `repr` and `dumps` write alike, and serde does not.
fn nested(value: &Value, write: fn(&Value) -> String) -> Option<String> {
    Some(match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(write).collect::<Vec<_>>().join(", "))
        }
        Value::Object(members) => {
            let members = members.iter().map(|(key, value)| {
                format!("{}: {}", write(&Value::from(key.as_str())), write(value))
            });
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        }
        Value::Number(number) if number.is_f64() => {
            let written = format!("{:?}", number.as_f64()?);
            match written.split_once('e') {
                Some((digits, power)) => format!("{digits}e{:+03}", power.parse::<i32>().ok()?),
                None => written,
            }
        }
        _ => return None,
    })
}

fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let escaped = text.chars().map(|character| match character {
        '\n' | '\r' | '\t' | '\\' => character.escape_default().to_string(),
        _ if character == quote => format!("\\{quote}"),
        _ if character.is_control() => format!("\\x{:02x}", u32::from(character)),
        _ => character.to_string(),
    });
    format!("{quote}{}{quote}", escaped.collect::<String>())
}
