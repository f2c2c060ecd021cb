//! Replays what tests/llm/record.py has recorded of Data-Juicer.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::{Step, repository};

pub fn cases() -> Vec<Value> {
    let lines = std::fs::read_to_string(repository().join("tests/llm/cases.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The messages of a request as they are recorded: without the pixels, and with null for a text
/// that has default words in it.
fn as_recorded(body: &Value, recorded: &Value) -> Value {
    let mut messages = body["messages"].clone();
    for (place, message) in messages.as_array_mut().unwrap().iter_mut().enumerate() {
        if recorded[place]["content"].is_null() {
            message["content"] = Value::Null;
        }
        for part in message["content"].as_array_mut().into_iter().flatten() {
            if part["image_url"]["url"].as_str().is_some_and(|it| it.starts_with("data:image/")) {
                *part = json!({"type": "image"});
            }
        }
    }
    messages
}

#[test]
fn the_same_replies_give_the_same_rows() {
    let mut differences = Vec::new();
    for (line, case) in (1..).zip(cases()) {
        let name = case["op"].as_str().unwrap();
        let replies: Vec<&str> =
            case["replies"].as_array().unwrap().iter().flat_map(Value::as_str).collect();
        let step = Step::new(name, case["arguments"].clone(), &replies);
        let rows =
            step.run(&case["row"]).map_or_else(|error| json!(error.to_string()), Value::Array);
        let mut pairs =
            vec![(rows, case["rows"].clone()), (json!(step.sent().len()), json!(replies.len()))];
        for (body, recorded) in
            step.sent().iter().zip(case["sent"].as_array().into_iter().flatten())
        {
            pairs.push((as_recorded(body, recorded), recorded.clone()));
        }
        for (ours, theirs) in pairs.into_iter().filter(|(ours, theirs)| ours != theirs) {
            differences.push(format!("line {line}, {name}:\n  ours   {ours}\n  theirs {theirs}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn every_operator_has_a_case() {
    let cases = cases();
    let recorded: BTreeSet<&str> = cases.iter().flat_map(|case| case["op"].as_str()).collect();
    assert_eq!(recorded, dj_sql_prompts::operators().iter().map(|it| it.name).collect());
}
