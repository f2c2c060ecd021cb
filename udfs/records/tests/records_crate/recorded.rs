//! Compares with results that were recorded from Data-Juicer.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::step::{Step, comparable};

fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn lines(path: PathBuf) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

fn with_changes(row: &Value, changes: &Value) -> Value {
    let mut members = row.as_object().unwrap().clone();
    members.extend(changes.as_object().unwrap().clone());
    comparable(&members.into())
}

#[test]
fn every_operator_passes_its_conformance_cases() {
    let folder = in_crate("../../tests/conformance");
    for operator in dj_sql_records::operators() {
        let file = fs::read(folder.join(format!("{}.json", operator.name))).unwrap();
        let cases: Vec<Value> = serde_json::from_slice(&file).unwrap();
        assert!(cases.len() >= 2, "{}", operator.name);
        for case in cases {
            let input = lines(folder.join(case["input"].as_str().unwrap()));
            let mut rows = input.clone();
            for step in case["process"].as_array().unwrap() {
                let (name, arguments) = step.as_object().unwrap().iter().next().unwrap();
                let step = Step::new(name, arguments);
                rows = rows.iter().flat_map(|row| step.apply(row, &folder).unwrap()).collect();
            }
            let expected = case["expected"].as_array().unwrap().iter().map(|changes| {
                with_changes(input.iter().find(|row| row["id"] == changes["id"]).unwrap(), changes)
            });
            let (name, expected) = (&case["name"], expected.collect::<Value>());
            assert_eq!(comparable(&rows.into()), expected, "{} {name}", operator.name);
        }
    }
}

/// `record.py` makes these. Where Data-Juicer raises an error, the row is rejected.
#[test]
fn random_rows_give_the_recorded_results() {
    let cases = lines(in_crate("tests/records_crate/recorded.jsonl"));
    let folder = tempfile::tempdir().unwrap();
    let mut differences = Vec::new();
    for (line, case) in (1..).zip(&cases) {
        for (name, hex) in case["files"].as_object().unwrap() {
            let pairs = hex.as_str().unwrap().as_bytes().chunks(2);
            let bytes =
                pairs.map(|it| u8::from_str_radix(str::from_utf8(it).unwrap(), 16).unwrap());
            fs::write(folder.path().join(name), bytes.collect::<Vec<_>>()).unwrap();
        }
        let mut arguments = case["arguments"].clone();
        if let Some(path) = arguments.get_mut("calibration_json_path") {
            *path = folder.path().join(path.as_str().unwrap()).to_str().into();
        }
        let step = Step::new(case["operator"].as_str().unwrap(), &arguments);
        let rows = step.apply(&case["row"], folder.path()).map(|rows| comparable(&rows.into()));
        let expected = case["expected"].as_array();
        let expected: Option<Value> =
            expected.map(|rows| rows.iter().map(|it| with_changes(&case["row"], it)).collect());
        if rows.as_ref().ok() != expected.as_ref() {
            let rows = rows.unwrap_or_else(|why| why.to_string().into());
            differences
                .push(format!("line {line}: {rows}\n  not {}", expected.unwrap_or_default()));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    for operator in dj_sql_records::operators() {
        assert!(cases.iter().any(|case| case["operator"] == operator.name), "{}", operator.name);
    }
}
