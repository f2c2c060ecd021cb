//! Turns a row's fields into bytes that sort as a rule wants the rows.

use dj_sql_core::{OperatorError, Rule};
use dj_sql_text::python_float;
use serde_json::Value;

/// The bytes by which `rule` first sorts a row whose fields have this JSON. An error rejects the row.
pub fn key(rule: &Rule, fields: &[&str]) -> Result<Vec<u8>, OperatorError> {
    let read = |json: &&str| match rule {
        // Integers beyond 64 bits would be read as floats, and two hashes taken for one.
        Rule::Group | Rule::Frequent { .. } if has_long_number(json) => Ok(Value::from(*json)),
        _ => serde_json::from_str(json)
            .map_err(|error| OperatorError::new(format!("cannot read a field: {error}"))),
    };
    let fields: Vec<Value> = fields.iter().map(read).collect::<Result<_, _>>()?;
    let (mut key, first) = (Vec::new(), fields.first().unwrap_or(&Value::Null));
    match rule {
        Rule::Tagged(tags) => key.push(tags.iter().all(|tag| bytes(tag) != bytes(first)).into()),
        Rule::Top { descending, as_numbers: true, .. } => {
            let number = as_number(first).map(|it| if *descending { -it } else { it });
            key.push(number.is_none().into());
            key.extend(number.into_iter().flat_map(ordered));
        }
        Rule::Top { descending, .. } => {
            key.push(first.is_null().into());
            key.extend(bytes(first).into_iter().map(|it| if *descending { !it } else { it }));
        }
        Rule::Range { .. } => key.extend(ordered(as_number(first).unwrap_or(f64::NEG_INFINITY))),
        Rule::Mix(draws) => {
            let Some(source) = first.as_u64().filter(|source| *source < draws.len() as u64) else {
                let count = draws.len();
                return Err(OperatorError::new(format!(
                    "its source is {first}, and not a number from 0 to below {count}"
                )));
            };
            key.extend(source.to_be_bytes());
        }
        _ => fields.iter().for_each(|field| encode(field, &mut key)),
    }
    Ok(key)
}

fn has_long_number(json: &str) -> bool {
    json.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() >= 19)
}

/// A text is read as a number, and a list stands for its mean.
fn as_number(value: &Value) -> Option<f64> {
    fn gather(value: &Value, numbers: &mut Vec<f64>) -> Option<()> {
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| gather(item, numbers))?,
            Value::Bool(value) => numbers.push(u8::from(*value).into()),
            other => numbers.push(other.as_f64()?),
        }
        Some(())
    }
    let mut numbers = Vec::new();
    match value {
        Value::String(text) => numbers.push(python_float(text)?),
        other => gather(other, &mut numbers)?,
    }
    Some(numbers.iter().sum::<f64>() / numbers.len() as f64).filter(|mean| !mean.is_nan())
}

fn ordered(number: f64) -> [u8; 8] {
    // The two zeros are equal.
    let bits = (number + 0.0).to_bits();
    (if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }).to_be_bytes()
}

fn bytes(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(value, &mut bytes);
    bytes
}

/// Equal and ordered as in Python, where `1`, `1.0` and `true` are equal. None starts with another.
fn encode(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.push(1),
        Value::Bool(value) => encode(&u8::from(*value).into(), out),
        Value::Number(number) => {
            let near = number.as_f64().unwrap_or_default();
            // Several large integers share a float.
            let rest = number.as_i128().map_or(0, |exact| exact - near as i128);
            out.push(2);
            out.extend(ordered(near).into_iter().chain(ordered(rest as f64)));
        }
        Value::String(text) => {
            out.push(3);
            // No byte of UTF-8 is 255, so this frees 0 to mark the end.
            out.extend(text.bytes().map(|byte| byte + 1).chain([0]));
        }
        Value::Array(items) => {
            out.push(4);
            items.iter().for_each(|item| encode(item, out));
            out.push(0);
        }
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().filter(|(_, it)| !it.is_null()).collect();
            members.sort_by_key(|(name, _)| *name);
            out.push(5);
            for (name, member) in members {
                encode(&name.as_str().into(), out);
                encode(member, out);
            }
            out.push(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_equal_and_ordered_as_in_python() {
        let big = 1u64 << 60;
        let ascending =
            json!([-1.5, 0, 0.5, 1, big, big + 1, "", "a", "a\0", "b", "é", [], [1], [1, 0], [2]]);
        assert!(ascending.as_array().unwrap().is_sorted_by(|a, b| bytes(a) < bytes(b)));
        for (a, b) in [(json!(1.0), json!(true)), (json!(-0.0), json!(0))] {
            assert_eq!(bytes(&a), bytes(&b));
        }
        assert_eq!(bytes(&json!({"a": 1, "b": 2})), bytes(&json!({"b": 2, "c": null, "a": 1})));
    }

    #[test]
    fn long_integers_stay_apart() {
        let [a, b] = ["12345678901234567890123", "12345678901234567890124"];
        assert_ne!(key(&Rule::Group, &[a]), key(&Rule::Group, &[b]));
    }

    #[test]
    fn a_list_is_its_mean_and_a_text_is_read() {
        let numbers = json!([[1, 2], [[1], [5]], "1e2", [], [1, null], "n/a", "nan", null]);
        let numbers: Vec<_> = numbers.as_array().unwrap().iter().map(as_number).collect();
        assert_eq!(numbers, [Some(1.5), Some(3.0), Some(100.0), None, None, None, None, None]);
    }
}
