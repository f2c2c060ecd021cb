//! JSONL is read as serde_json reads it, and no way of writing it back changes a value.

#![no_main]

use dj_sql::fuzzing::round_trip;
use libfuzzer_sys::fuzz_target;
use serde::de::IgnoredAny;
use serde_json::{Map, Number, Value};

fuzz_target!(|file: &[u8]| {
    let trip = round_trip(file).unwrap();
    for line in &trip.refused {
        let object = serde_json::from_slice::<Map<_, _>>(line);
        assert!(object.is_err(), "refused {}", line.escape_ascii());
    }
    let records: Vec<_> = trip.records.iter().map(|it| str::from_utf8(it).unwrap()).collect();
    for record in &records {
        assert!(is_json(&without_python_words(record)), "accepted {record}");
    }
    for written in [&trip.from_columns, &trip.over_records] {
        assert_same(&records, str::from_utf8(written).unwrap().split_terminator('\n').collect());
    }
    assert_same(&records, trip.for_operators.iter().map(String::as_str).collect());
    trip.for_operators.iter().for_each(|it| assert!(is_json(it), "an operator is given {it}"));
});

/// Unlike a `Value`, this takes lone surrogates, any depth, and numbers of any size.
fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn without_python_words(text: &str) -> String {
    ["NaN", "-Infinity", "Infinity"].iter().fold(text.to_owned(), |it, word| it.replace(word, "[]"))
}

#[track_caller]
fn assert_same(records: &[&str], written: Vec<&str>) {
    assert_eq!(records.len(), written.len());
    for (old, new) in records.iter().zip(written) {
        assert!(is_json(&without_python_words(new)), "{old} became {new}");
        if let Ok(value) = serde_json::from_str(old) {
            let is_kept = serde_json::from_str(new).is_ok_and(|new| is_same(&value, &new));
            assert!(is_kept, "{old} became {new}");
        }
    }
}

/// A column does not tell an absent key from a null, nor 1 from 1.0.
fn is_same(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(before), Value::Object(after)) => {
            before.iter().all(|(key, value)| is_same(value, &new[key]))
                && after.iter().all(|(key, value)| value.is_null() || before.contains_key(key))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_same(old, new))
        }
        (Value::Number(old), Value::Number(new)) => {
            let whole = |it: &Number| it.as_i128().or(it.as_f64().map(|float| float as i128));
            old.as_f64() == new.as_f64() && whole(old) == whole(new)
        }
        _ => old == new,
    }
}
