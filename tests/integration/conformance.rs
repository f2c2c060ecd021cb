//! The cases recorded from Data-Juicer, through `dj-sql process`.

use std::fs;

use serde_json::{Value, json};

use crate::scratch::{Scratch, column, parse_lines, repository};

/// Equal by value, to Data-Juicer's ten decimals, with null the same as absent.
fn agree(expected: &Value, found: &Value) -> bool {
    match (expected, found) {
        (Value::Object(a), Value::Object(b)) => {
            a.keys().chain(b.keys()).all(|key| agree(&expected[key], &found[key]))
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
        }
        (Value::Number(a), Value::Number(b)) => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            (a - b).abs() <= 1e-9 * a.abs().max(1.0)
        }
        _ => expected == found,
    }
}

fn overlay(mut base: Value, changes: &Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap_or_default());
    base
}

fn check(name: &str, case: &Value) {
    let input = repository("tests/conformance").join(case["input"].as_str().unwrap());
    let recipe = json!({
        "dataset_path": input,
        "export_path": "out.jsonl",
        "keep_stats_in_res_ds": true,
        "skip_op_error": false,
        "process": case["process"],
    });
    let scratch = Scratch::with("recipe.yaml", overlay(recipe, &case["config"]).to_string());
    scratch.run(&["process", "--config", "recipe.yaml"]).ok();

    let (sources, found) =
        (parse_lines(&fs::read_to_string(input).unwrap()), scratch.rows("out.jsonl"));
    let changes = case["expected"].as_array().unwrap();
    assert_eq!(column(&found, "id"), column(changes, "id"), "{name}");
    for (changes, found) in changes.iter().zip(&found) {
        let source = sources.iter().find(|source| source["id"] == changes["id"]).unwrap();
        let expected = overlay(source.clone(), changes);
        assert!(agree(&expected, found), "{name}: expected {expected}, found {found}");
    }
}

#[test]
fn every_recorded_case_holds() {
    let mut count = 0;
    for file in glob::glob("tests/conformance/*.json").unwrap().flatten() {
        for case in serde_json::from_slice::<Vec<Value>>(&fs::read(&file).unwrap()).unwrap() {
            check(&format!("{} {}", file.display(), case["name"]), &case);
            count += 1;
        }
    }
    assert_eq!(count, 81);
}
