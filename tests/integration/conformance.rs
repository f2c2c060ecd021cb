//! The cases recorded from Data-Juicer, through `dj-sql process`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::scratch::{Outcome, Scratch, column, parse_lines, repository};

/// Equal by value, to Data-Juicer's ten decimals, with null the same as absent.
pub fn agree(expected: &Value, found: &Value) -> bool {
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

/// An input's image as it is written there, and a new one as the size and the hash of its pixels.
fn as_recorded(path: &str) -> String {
    if let Some((_, relative)) = path.split_once("/conformance/inputs/") {
        return relative.to_owned();
    }
    if !path.contains("__dj__produced_data__") {
        return path.to_owned();
    }
    let image = image::open(path).unwrap().into_rgb8();
    let hash = String::from_iter(Sha256::digest(&*image).iter().map(|byte| format!("{byte:02x}")));
    format!("rgb:{}x{}:{hash}", image.width(), image.height())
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
    symlink(repository("tests/conformance/inputs"), scratch.path("inputs")).unwrap();
    let mut command = scratch.command(&["process", "--config", "recipe.yaml"]);
    let outcome = Outcome::of(command.env("DATA_JUICER_EXTERNAL_MODELS_HOME", "inputs/assets"));
    assert_eq!(outcome.code, Some(0), "{name}: {}", outcome.stderr);

    let (sources, mut found) =
        (parse_lines(&fs::read_to_string(input).unwrap()), scratch.rows("out.jsonl"));
    for (row, key) in (0..found.len()).flat_map(|it| [(it, "images"), (it, "__dj__source_file__")])
    {
        let paths = found[row].get_mut(key).and_then(Value::as_array_mut).into_iter().flatten();
        paths.for_each(|path| *path = as_recorded(path.as_str().unwrap()).into());
    }
    let changes = case["expected"].as_array().unwrap();
    assert_eq!(column(&found, "id"), column(changes, "id"), "{name}");
    for (changes, found) in changes.iter().zip(&found) {
        // A group, and a row that was in one, is recorded whole.
        let source = sources.iter().find(|it| it["id"].is_number() && it["id"] == changes["id"]);
        let expected = overlay(source.cloned().unwrap_or(json!({})), changes);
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
    assert_eq!(count, 251);
}
