//! The type of a JSON field over many rows: the narrowest that changes none of its values.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, Fields};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Member, Scanner};

/// An object with more keys than this is a map of data, not a record, and stays JSON.
const MAX_KEYS: usize = 256;
const MAX_DEPTH: usize = 16;
const EXTENSION_KEY: &str = "ARROW:extension:name";
const JSON_EXTENSION: &str = "arrow.json";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    /// Only nulls so far.
    #[default]
    Unknown,
    Boolean,
    Number(Fits),
    Text,
    List(Box<Shape>),
    Object(#[serde(with = "as_pairs")] Members),
    /// Values of several kinds, kept as JSON text.
    Mixed {
        has_text: bool,
    },
}

pub type Members = IndexMap<String, Shape, foldhash::fast::RandomState>;

/// Stores [`Members`] in their order.
pub mod as_pairs {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{Members, Shape};

    pub fn serialize<S: Serializer>(members: &Members, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(members)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Members, D::Error> {
        Vec::<(String, Shape)>::deserialize(from).map(Members::from_iter)
    }
}

/// The types that hold all the numbers of a field exactly.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Fits {
    signed: bool,
    unsigned: bool,
    float: bool,
}

impl Fits {
    pub fn of(number: &str) -> Self {
        let is_integer = number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        let integer = number.parse::<i128>().ok();
        Self {
            signed: integer.is_some_and(|integer| i64::try_from(integer).is_ok()),
            unsigned: integer.is_some_and(|integer| u64::try_from(integer).is_ok()),
            float: !is_integer || integer.is_some_and(|integer| integer.unsigned_abs() <= 1 << 53),
        }
    }

    pub fn float(self) -> bool {
        self.float
    }
}

impl Shape {
    /// The shape of the JSON for values of this type.
    pub fn of(data_type: &DataType) -> Self {
        use DataType::*;
        match data_type {
            Boolean => Self::Boolean,
            UInt64 => Self::Number(Fits::of(&u64::MAX.to_string())),
            number if number.is_integer() => Self::Number(Fits::of("-1")),
            number if number.is_numeric() => Self::Number(Fits::of("0.5")),
            List(item) | LargeList(item) | FixedSizeList(item, _) => {
                Self::List(Box::new(Self::of_field(item)))
            }
            Struct(fields) => Self::Object(
                fields.iter().map(|it| (it.name().clone(), Self::of_field(it))).collect(),
            ),
            _ => Self::Text,
        }
    }

    pub fn of_field(field: &Field) -> Self {
        if holds_json(field) { Self::Mixed { has_text: true } } else { Self::of(field.data_type()) }
    }

    /// Widens the shape to hold the members of one more record.
    pub fn observe_members(shapes: &mut Members, members: &[Member<'_>], depth: usize) {
        for member in members {
            let index = shapes.get_index_of(&*member.key);
            let index = index
                .unwrap_or_else(|| shapes.insert_full(member.key.to_string(), Self::Unknown).0);
            shapes[index].observe(member.value, depth + 1);
        }
    }

    /// Widens the shape to hold `value`, which is valid JSON.
    fn observe(&mut self, value: &str, depth: usize) {
        let kind = match value.as_bytes()[0] {
            b'n' => return,
            b't' | b'f' => Self::Boolean,
            b'"' => Self::Text,
            b'[' | b'{' if depth > MAX_DEPTH => Self::Mixed { has_text: false },
            b'[' => Self::List(Box::default()),
            b'{' => Self::Object(Members::default()),
            _ => Self::Number(Fits::of(value)),
        };
        self.merge(kind);
        match self {
            Self::List(item) => {
                let mut elements = Vec::new();
                if Scanner::new(value).elements(&mut elements).is_ok() {
                    elements.into_iter().for_each(|element| item.observe(element, depth + 1));
                }
            }
            Self::Object(shapes) => {
                let mut members = Vec::new();
                if Scanner::new(value).members(&mut members).is_ok() {
                    Self::observe_members(shapes, &members, depth);
                }
                self.give_up_if_too_wide();
            }
            _ => {}
        }
    }

    pub fn merge_members(shapes: &mut Members, more: Members) {
        for (key, shape) in more {
            shapes.entry(key).or_default().merge(shape);
        }
    }

    fn merge(&mut self, other: Self) {
        match (&mut *self, other) {
            (_, Self::Unknown) | (Self::Boolean, Self::Boolean) | (Self::Text, Self::Text) => {}
            (Self::Unknown, other) => *self = other,
            (Self::Number(fits), Self::Number(more)) => {
                fits.signed &= more.signed;
                fits.unsigned &= more.unsigned;
                fits.float &= more.float;
            }
            (Self::List(item), Self::List(more)) => item.merge(*more),
            (Self::Object(shapes), Self::Object(more)) => {
                Self::merge_members(shapes, more);
                self.give_up_if_too_wide();
            }
            (_, other) => *self = Self::Mixed { has_text: self.has_text() || other.has_text() },
        }
    }

    fn give_up_if_too_wide(&mut self) {
        if matches!(self, Self::Object(shapes) if shapes.len() > MAX_KEYS) {
            *self = Self::Mixed { has_text: false };
        }
    }

    /// Whether any of the values is a string.
    fn has_text(&self) -> bool {
        matches!(self, Self::Text | Self::Mixed { has_text: true })
    }

    /// The Arrow type of the values, or `None` if they stay JSON text.
    pub fn data_type(&self) -> Option<DataType> {
        Some(match self {
            Self::Unknown | Self::Text => DataType::Utf8View,
            Self::Boolean => DataType::Boolean,
            Self::Number(fits) if fits.signed => DataType::Int64,
            Self::Number(fits) if fits.unsigned => DataType::UInt64,
            Self::Number(fits) if fits.float => DataType::Float64,
            // A list of JSON values is itself one.
            Self::List(item) => DataType::new_list(item.data_type()?, true),
            // Parquet has no struct without fields.
            Self::Object(shapes) if !shapes.is_empty() => DataType::Struct(Self::fields(shapes)),
            Self::Number(_) | Self::Object(_) | Self::Mixed { .. } => return None,
        })
    }

    pub fn fields(shapes: &Members) -> Fields {
        shapes.iter().map(|(name, shape)| shape.field(name)).collect()
    }

    pub fn field(&self, name: &str) -> Field {
        match self.data_type() {
            Some(data_type) => Field::new(name, data_type, true),
            None => Field::new(name, DataType::Utf8View, true).with_metadata(HashMap::from([
                (EXTENSION_KEY.to_owned(), JSON_EXTENSION.to_owned()),
                ("ARROW:extension:metadata".to_owned(), String::new()),
            ])),
        }
    }
}

/// Whether the strings of this field are JSON text.
pub fn holds_json(field: &Field) -> bool {
    field.metadata().get(EXTENSION_KEY).is_some_and(|name| name == JSON_EXTENSION)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn type_of(values: &[&str]) -> Option<DataType> {
        let mut shape = Shape::Unknown;
        values.iter().for_each(|value| shape.observe(value, 1));
        shape.data_type()
    }

    #[test]
    fn no_number_is_changed_to_fit() {
        assert_eq!(type_of(&["1", "null", "9007199254740993"]), Some(DataType::Int64));
        assert_eq!(type_of(&["1", "18446744073709551615"]), Some(DataType::UInt64));
        assert_eq!(type_of(&["1", "2.5", "NaN"]), Some(DataType::Float64));
        assert_eq!(type_of(&["9007199254740993", "2.5"]), None);
        assert_eq!(type_of(&["-1", "18446744073709551615"]), None);
    }

    #[test]
    fn objects_merge_by_name_and_mixed_kinds_stay_json() {
        let merged = type_of(&[r#"{"a": 1}"#, "{}", r#"{"b": [true]}"#]).unwrap();
        assert_eq!(merged.to_string(), r#"Struct("a": Int64, "b": List(Boolean))"#);
        assert_eq!(type_of(&["2020", r#""2021""#]), None);
        assert_eq!(type_of(&["{}"]), None);
    }
}
