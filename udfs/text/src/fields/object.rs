//! JSON values as Python sees them: their truth, equality and order, and `float`.

use std::cmp::Ordering;

use serde_json::{Map, Value};

use crate::tables::unicode::DECIMAL;

/// A Python value. `True` and `False` are the integers 1 and 0.
#[derive(Debug, Clone)]
pub enum Object<'a> {
    None,
    Integer(i128),
    Float(f64),
    Text(&'a str),
    List(Vec<Self>),
    Tuple(Vec<Self>),
    Set(Vec<Self>),
    Dict(&'a Map<String, Value>),
}

impl<'a> From<&'a Value> for Object<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Null => Self::None,
            Value::Bool(truth) => Self::Integer((*truth).into()),
            Value::Number(number) => match number.as_i128() {
                Some(integer) => Self::Integer(integer),
                None => Self::Float(number.as_f64().unwrap_or(f64::NAN)),
            },
            Value::String(text) => Self::Text(text),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(members) => Self::Dict(members),
        }
    }
}

impl PartialEq for Object<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) => true,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::List(a), Self::List(b)) | (Self::Tuple(a), Self::Tuple(b)) => a == b,
            (Self::Dict(a), Self::Dict(b)) => {
                let is_in_b = |(key, a)| b.get(key).is_some_and(|b| Self::from(a) == Self::from(b));
                a.len() == b.len() && a.iter().all(is_in_b)
            }
            (Self::Integer(_) | Self::Float(_), Self::Integer(_) | Self::Float(_))
            | (Self::Set(_), Self::Set(_)) => self.order(other) == Ok(Some(Ordering::Equal)),
            _ => false,
        }
    }
}

impl Object<'_> {
    /// `bool(self)`.
    pub fn is_true(&self) -> bool {
        match self {
            Self::None => false,
            Self::Integer(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(items) | Self::Tuple(items) | Self::Set(items) => !items.is_empty(),
            Self::Dict(members) => !members.is_empty(),
        }
    }

    /// What it is, for messages.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::None => "null",
            Self::Integer(_) | Self::Float(_) => "a number",
            Self::Text(_) => "a string",
            Self::List(_) => "a list",
            Self::Tuple(_) => "a tuple",
            Self::Set(_) => "a set",
            Self::Dict(_) => "an object",
        }
    }

    /// How it compares with `other`, or why Python refuses to say. Sets are ordered by inclusion.
    pub fn order(&self, other: &Self) -> Result<Option<Ordering>, String> {
        Ok(match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Some(a.cmp(b)),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(b),
            (Self::Integer(a), Self::Float(b)) => exact_order(*a, *b),
            (Self::Float(a), Self::Integer(b)) => exact_order(*b, *a).map(Ordering::reverse),
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            (Self::List(a), Self::List(b)) | (Self::Tuple(a), Self::Tuple(b)) => {
                match a.iter().zip(b).find(|(a, b)| a != b) {
                    Some((a, b)) => a.order(b)?,
                    None => Some(a.len().cmp(&b.len())),
                }
            }
            (Self::Set(a), Self::Set(b)) => {
                let within = |a: &[Self], b: &[Self]| a.iter().all(|item| b.contains(item));
                match (within(a, b), within(b, a)) {
                    (false, false) => None,
                    (is_subset, is_superset) => Some(is_superset.cmp(&is_subset)),
                }
            }
            _ => return Err(format!("cannot compare {} with {}", self.kind(), other.kind())),
        })
    }
}

/// Tells apart integers that round to the same float.
fn exact_order(integer: i128, float: f64) -> Option<Ordering> {
    Some((integer as f64).partial_cmp(&float)?.then(integer.cmp(&(float as i128))))
}

/// Python's `float(text)`, which takes surrounding space, the digits of any script, and `_`
/// between digits.
pub fn python_float(text: &str) -> Option<f64> {
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    let ascii: String = text.trim().chars().map(to_ascii).collect::<Option<_>>()?;
    let is_digit = |at: usize| ascii.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let is_grouped =
        ascii.match_indices('_').all(|(at, _)| at > 0 && is_digit(at - 1) && is_digit(at + 1));
    ascii.replace('_', "").parse().ok().filter(|_| is_grouped)
}

fn to_ascii(character: char) -> Option<char> {
    if character.is_ascii() {
        return Some(character);
    }
    let code = u32::from(character);
    let (zero, _) = DECIMAL.ranges().iter().find(|range| (range.0..=range.1).contains(&code))?;
    char::from_digit((code - zero) % 10, 10)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_the_floats_that_python_reads() {
        let numbers =
            [("1_000", 1e3), ("\u{a0}7 ", 7.0), ("٣.𝟝", 3.5), ("+.5E1", 5.0), ("2.", 2.0)];
        for (text, number) in numbers {
            assert_eq!(python_float(text), Some(number), "{text}");
        }
        assert_eq!(python_float("-Infinity"), Some(f64::NEG_INFINITY));
        assert!(python_float(" nan").is_some_and(f64::is_nan));
        for text in ["", " ", "_1", "1_", "1__0", "1_.0", "1 0", "0x1", "1,5", "²", "\x1c1", "e"] {
            assert_eq!(python_float(text), None, "{text}");
        }
    }

    #[test]
    fn numbers_are_equal_by_their_exact_value() {
        let equal = |a: Value, b: Value| Object::from(&a) == Object::from(&b);
        assert!(equal(json!([1, {"a": 0, "b": null}]), json!([true, {"b": null, "a": -0.0}])));
        assert!(equal(json!(1_u64 << 53), json!(2_f64.powi(53))));
        assert!(!equal(json!((1_u64 << 53) + 1), json!(2_f64.powi(53))));
        assert!(!equal(json!(1), json!("1")) && !equal(json!(null), json!(0)));
    }

    #[test]
    fn only_like_kinds_have_an_order() {
        let order = |a: Value, b: Value| Object::from(&a).order(&Object::from(&b));
        assert_eq!(order(json!([null, 2]), json!([null, 2.5, "a"])), Ok(Some(Ordering::Less)));
        assert_eq!(order(json!("😀"), json!("\u{ffff}")), Ok(Some(Ordering::Greater)));
        assert_eq!(
            order(json!("1"), json!(2)).unwrap_err(),
            "cannot compare a string with a number"
        );
    }
}
