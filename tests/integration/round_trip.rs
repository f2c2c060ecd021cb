//! Any JSON goes through the source and the sink unchanged.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Map, Value, json};

use crate::scratch::{Scratch, parse_lines};

fn object(value: impl Strategy<Value = Value>) -> impl Strategy<Value = Map<String, Value>> {
    // Few keys, so that rows meet in them with values of other kinds.
    let key = prop_oneof![4 => "[a-d]", 1 => "(?s).{0,3}"];
    prop::collection::vec((key, value), 0..5).prop_map(Map::from_iter)
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        (-3..3).prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "(?s).{0,12}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            object(inner).prop_map(Value::from)
        ]
    })
}

/// Tables of a few rows, each with a text.
fn tables() -> Vec<Vec<Value>> {
    let row = (object(value()), "(?s).{0,20}").prop_map(|(mut row, text)| {
        row.insert("text".to_owned(), text.into());
        Value::from(row)
    });
    let (table, mut runner) = (prop::collection::vec(row, 1..6), TestRunner::deterministic());
    (0..150).map(|_| table.new_tree(&mut runner).unwrap().current()).collect()
}

/// As Python writes it, with every character beyond ASCII escaped.
fn escaped(row: &Value) -> String {
    let unit = |unit: u16| {
        if unit < 127 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") }
    };
    row.to_string().encode_utf16().map(unit).collect()
}

/// Runs `script` on each table, which it knows as `N.jsonl`, and gives what it has written to `N.out`.
fn through(script: &str) -> Vec<(Vec<Value>, String, String)> {
    let (scratch, tables) = (Scratch::new(), tables());
    let text = |(at, row): (usize, &Value)| if at % 2 == 0 { escaped(row) } else { row.to_string() } + "\n";
    let inputs: Vec<String> =
        tables.iter().map(|rows| rows.iter().enumerate().map(text).collect()).collect();
    inputs.iter().enumerate().for_each(|(at, input)| scratch.write(&format!("{at}.jsonl"), input));
    scratch.write(
        "all.sql",
        (0..tables.len()).map(|at| script.replace("N.", &format!("{at}."))).collect::<String>(),
    );
    scratch.run(&["-f", "all.sql"]).ok();
    let all = tables.into_iter().zip(inputs).enumerate();
    all.map(|(at, (rows, input))| (rows, input, scratch.read(&format!("{at}.out")))).collect()
}

#[test]
fn rows_keep_their_bytes_through_a_compressed_array() {
    let script =
        "COPY (FROM 'N.jsonl') TO 'N.json.gz'; COPY (FROM 'N.json.gz') TO 'N.out' STORED AS jsonl;";
    through(script).into_iter().for_each(|(_, input, output)| assert_eq!(output, input));
}

#[test]
fn a_changed_text_changes_nothing_else() {
    let script =
        "COPY (SELECT * REPLACE (text || '!' AS text) FROM 'N.jsonl') TO 'N.out' STORED AS jsonl;";
    for (mut rows, _, output) in through(script) {
        rows.iter_mut()
            .for_each(|row| row["text"] = json!(format!("{}!", row["text"].as_str().unwrap())));
        assert_eq!(json!(parse_lines(&output)).to_string(), json!(rows).to_string());
    }
}

/// As far as columns can tell: an absent key is null, and 1 is 1.0.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(one), Value::Object(other)) => {
            one.keys().chain(other.keys()).all(|key| is_same(&a[key], &b[key]))
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Number(a), Value::Number(b)) if let (Some(a), true) = (a.as_i128(), b.is_f64()) => {
            b.as_f64() == Some(a as f64) && a as f64 as i128 == a
        }
        _ => a == b,
    }
}

#[test]
fn values_survive_parquet_and_arrow() {
    let script = "COPY (FROM 'N.jsonl') TO 'N.parquet'; COPY (FROM 'N.parquet') TO 'N.arrow';
                  COPY (FROM 'N.arrow') TO 'N.out' STORED AS jsonl;";
    for (rows, input, output) in through(script) {
        assert!(is_same(&json!(rows), &json!(parse_lines(&output))), "{input}became\n{output}");
    }
}
