//! Columns of any type as JSON, for operators that read fields, and their results as columns.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray, make_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, exec_err};
use serde_json::Value;

use super::string::unicode_escape;
use super::{Scanner, ValueEncoder, Via, holds_json, reconcile};

/// Each value as JSON, with `null` for null. NaN and the infinities become strings, and a lone
/// surrogate becomes U+FFFD.
pub fn as_json(field: &FieldRef, column: &ArrayRef) -> Result<StringViewArray> {
    let (mut encoder, mut bytes) = (ValueEncoder::new(field, column)?, Vec::new());
    Ok(StringViewArray::from_iter_values((0..column.len()).map(|row| {
        bytes.clear();
        encoder.encode(row, &mut bytes);
        strict(&String::from_utf8_lossy(&bytes)).into_owned()
    })))
}

/// Without what Python writes but serde_json refuses.
fn strict(json: &str) -> Cow<'_, str> {
    if !["NaN", "Infinity", "\\ud", "\\uD"].iter().any(|word| json.contains(word)) {
        return json.into();
    }
    let (mut strict, mut rest, mut in_string) = (String::new(), json, false);
    while let Some(first) = rest.chars().next() {
        let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|it| rest.starts_with(it));
        let (length, instead) = match (word, unicode_escape(rest.as_bytes())) {
            (Some(word), _) if !in_string => (word.len(), Some(format!("\"{word}\""))),
            (_, Some((character, length))) => {
                (length, character.is_none().then(|| "\u{fffd}".to_owned()))
            }
            _ if first == '\\' => (2, None),
            _ => (first.len_utf8(), None),
        };
        in_string ^= first == '"';
        strict += instead.as_deref().unwrap_or(&rest[..length]);
        rest = &rest[length..];
    }
    strict.into()
}

/// `column` with the strings of `values`, which have the shape of its own values. All else stays.
pub fn with_strings(field: &Field, column: &ArrayRef, values: &[&Value]) -> Result<ArrayRef> {
    use DataType::*;
    let children = match column.data_type() {
        Utf8 | LargeUtf8 | Utf8View | Dictionary(..) if is_text(column.data_type()) => {
            let old = cast(column, &Utf8View)?;
            let new = old.as_string_view().iter().zip(values).map(|(old, value)| {
                Some(match holds_json(field) {
                    true => Cow::Owned(rewritten(old?, value)),
                    false => value.as_str().unwrap_or(old?).into(),
                })
            });
            return Ok(cast(&new.collect::<StringViewArray>(), column.data_type())?);
        }
        Struct(fields) => {
            let child = |(field, child): (&FieldRef, &ArrayRef)| {
                let values: Vec<_> = values.iter().map(|value| &value[field.name()]).collect();
                with_strings(field, child, &values)
            };
            fields.iter().zip(column.as_struct().columns()).map(child).collect::<Result<_>>()?
        }
        List(item) => {
            let list = column.as_list::<i32>();
            let items = spread(values, list.offsets(), list.values().len(), |value| {
                value.as_array().into_iter().flatten().collect()
            });
            vec![with_strings(item, list.values(), &items)?]
        }
        LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            let plain = with_strings(field, &cast(column, &List(item.clone()))?, values)?;
            return Ok(cast(&plain, column.data_type())?);
        }
        Map(..) => {
            let map = column.as_map();
            let mut sizes = values.iter().zip(map.offsets().lengths());
            if sizes.any(|(value, size)| value.as_object().is_some_and(|it| it.len() != size)) {
                return exec_err!("a map in `{}` has one key twice", field.name());
            }
            let items = spread(values, map.offsets(), map.values().len(), |value| {
                value.as_object().into_iter().flat_map(|it| it.values()).collect()
            });
            let new = with_strings(&map.entries().fields()[1], map.values(), &items)?;
            vec![with_children(map.entries(), vec![map.keys().clone(), new])?]
        }
        _ => return Ok(column.clone()),
    };
    with_children(column, children)
}

fn is_text(data_type: &DataType) -> bool {
    dj_sql_core::Input::Text.accepts(data_type)
}

fn with_children(column: &dyn Array, children: Vec<ArrayRef>) -> Result<ArrayRef> {
    let children = children.iter().map(|child| child.to_data()).collect();
    Ok(make_array(column.to_data().into_builder().child_data(children).build()?))
}

/// The items of each value, at their places among all `count` items of a column.
fn spread<'a>(
    values: &[&'a Value],
    offsets: &[i32],
    count: usize,
    items: impl Fn(&'a Value) -> Vec<&'a Value>,
) -> Vec<&'a Value> {
    let mut all = vec![&Value::Null; count];
    for (value, ends) in values.iter().zip(offsets.windows(2)) {
        let places = all[ends[0] as usize..ends[1] as usize].iter_mut();
        places.zip(items(value)).for_each(|(place, item)| *place = item);
    }
    all
}

/// The JSON text `old`, changed to mean `value`.
fn rewritten(old: &str, value: &Value) -> String {
    // What is no JSON at all has been taken for a string.
    if Scanner::new(old).check().is_err() {
        return value.as_str().unwrap_or(old).to_owned();
    }
    let mut out = Vec::new();
    reconcile(old.trim_start(), &value.to_string(), Via::Operator, &mut out);
    String::from_utf8_lossy(&out).into_owned()
}

/// The values of a column of JSON text that an operator has written, or that [`as_json`] has.
pub fn parsed(texts: &StringViewArray) -> Vec<Value> {
    texts
        .iter()
        .map(|text| serde_json::from_str(text.unwrap_or("null")).unwrap_or_default())
        .collect()
}

/// A nullable field for a column that has none.
pub fn field_of(column: &ArrayRef) -> FieldRef {
    Arc::new(Field::new("value", column.data_type().clone(), true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_serde_json_refuses_is_changed() {
        let json = r#"{"NaN": [NaN, "é\"NaN", -Infinity]}"#;
        assert_eq!(strict(json), r#"{"NaN": ["NaN", "é\"NaN", "-Infinity"]}"#);
        assert_eq!(
            strict(r#""\ud83d \ud83d\ude00 \\ud83d""#),
            "\"\u{fffd} \\ud83d\\ude00 \\\\ud83d\""
        );
    }
}
