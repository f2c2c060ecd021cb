//! Each operator against Data-Juicer (`operators.json`) or transformers (`functions.json`).

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::harness::{Cpu, Loaded, definition, read};
use crate::recipe::{Case, to_json};

const TOLERANCE: f64 = 1e-4;

/// A cosine near 0 is as uncertain as one near 1.
const SMALLEST_SCALE: f64 = 0.1;

#[derive(Deserialize)]
pub struct Recording {
    #[serde(default)]
    defaults: Map<String, Value>,
    pub cases: Vec<Case>,
}

/// The largest difference between numbers, relative to the largest that is expected in the same
/// list, or to `floor`. It is infinite if anything else differs.
pub fn error(found: &Value, expected: &Value, floor: f64) -> f64 {
    let worst = |errors: &mut dyn Iterator<Item = f64>| errors.fold(0.0, f64::max);
    match (found, expected) {
        (Value::Number(found), Value::Number(expected)) => {
            let (found, expected) = (found.as_f64().unwrap(), expected.as_f64().unwrap());
            (found - expected).abs() / expected.abs().max(floor)
        }
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            let sizes = expected.iter().filter_map(Value::as_f64).map(f64::abs);
            let floor = sizes.fold(floor, f64::max);
            worst(&mut found.iter().zip(expected).map(|(a, b)| error(a, b, floor)))
        }
        (Value::Object(found), Value::Object(expected)) if found.keys().eq(expected.keys()) => {
            worst(&mut found.values().zip(expected.values()).map(|(a, b)| error(a, b, floor)))
        }
        _ if found == expected => 0.0,
        _ => f64::INFINITY,
    }
}

fn check(case: &Case, cpu: &Cpu) {
    let (operator, (input, second)) =
        (Loaded::new(&case.operator, &case.own_arguments()), case.inputs());
    let (values, rejections) = operator.run(cpu, input, second);
    let mut values = (0..values.len()).map(|row| to_json(&values, row));
    let floor = if case.operator.contains("similarity") { SMALLEST_SCALE } else { 0.0 };
    let mut worst = 0.0_f64;
    assert_eq!(rejections.len(), case.expected.len());
    for ((row, expected), rejection) in case.rows.iter().zip(&case.expected).zip(rejections) {
        let about = format!("{} {} on {row}", case.operator, case.arguments);
        let is_rejected = expected.get("rejected").is_some();
        assert_eq!(rejection.is_some(), is_rejected, "{about}: {rejection:?}");
        let Some(value) = (!is_rejected).then(|| values.next().unwrap()) else { continue };
        worst = worst.max(error(&value, &expected["value"], floor));
        assert!(worst < TOLERANCE, "{about}: off by {worst:e}: {value} is not {expected}");
        if let Some(kept) = expected.get("kept") {
            let scores = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
            let scores = Vec::from_iter(scores.iter().map(|it| it.as_f64().unwrap_or(f64::NAN)));
            assert_eq!(operator.bounds.unwrap().keeps_list(&scores), *kept, "{about}");
        }
    }
    println!("{worst:.1e} {} {:.150}", case.operator, case.arguments.to_string());
}

fn check_all(file: &str, is_chosen: fn(&str) -> bool) {
    let (Recording { mut cases, .. }, cpu) = (read(file), Cpu::start());
    cases.retain(|case| is_chosen(&case.operator));
    assert!(!cases.is_empty());
    cases.iter().for_each(|case| check(case, &cpu));
}

#[test]
fn image_filters_agree_with_data_juicer() {
    check_all("operators.json", |name| name.contains("image"));
}

#[test]
fn text_operators_agree_with_data_juicer() {
    check_all("operators.json", |name| !name.contains("image"));
}

#[test]
fn image_functions_agree_with_transformers() {
    check_all("functions.json", |name| name.contains("image"));
}

#[test]
fn text_functions_and_overlong_texts_agree_with_transformers() {
    check_all("functions.json", |name| !name.contains("image"));
}

/// Such an operator is tested on files that the tests make: in `speech.rs`, and with the engine.
pub fn needs_ffmpeg(operator: &dj_sql_core::Definition) -> bool {
    matches!(operator.input.kind, dj_sql_core::Input::Videos | dj_sql_core::Input::Audios)
}

#[test]
fn every_operator_has_recorded_cases() {
    let cases = ["operators.json", "functions.json"].map(|file| read::<Recording>(file).cases);
    for operator in dj_sql_models::operators() {
        let is_recorded = cases.iter().flatten().any(|it| it.operator == operator.name);
        assert_eq!(is_recorded, !needs_ffmpeg(&operator), "{}", operator.name);
        assert!(!operator.help.is_empty(), "{}", operator.name);
        assert!(operator.arguments.iter().all(|it| !it.help.is_empty()), "{}", operator.name);
    }
}

#[test]
fn each_operator_has_data_juicers_arguments_defaults_and_key() {
    let Recording { defaults, cases } = read("operators.json");
    assert_eq!(defaults.len(), 12);
    for (name, expected) in defaults {
        let arguments = definition(&name).arguments.into_iter().map(|it| (it.name, it.default));
        assert_eq!(
            // These are keys of the recipe in Data-Juicer.
            Vec::from_iter(arguments.filter(|(name, _)| !name.ends_with("_special_token"))),
            Vec::from_iter(expected.as_object().unwrap().clone())
        );
    }
    for case in cases {
        assert_eq!(definition(&case.operator).output_key, case.stat.as_deref());
    }
}
