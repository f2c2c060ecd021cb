//! Files as people really save them, through a recipe and through SQL.

use std::fs;

use serde_json::{Value, json};

use crate::scratch::{Outcome, Scratch, column, lines, parse_lines, repository};

fn check(scratch: &Scratch, outcome: Outcome, case: &Value) {
    let (name, expected) = (&case["name"], &case["outcome"]);
    if let Some(words) = expected["error"].as_array() {
        outcome.fails(1, &Vec::from_iter(words.iter().map(|word| word.as_str().unwrap())));
        return assert!(!scratch.path("out/o.jsonl").exists(), "{name}");
    }
    assert_eq!(outcome.code, Some(0), "{name}: {}", outcome.stderr);
    let written = scratch.read("out/o.jsonl");
    let count = written.lines().count() as u64;
    // As text, so that the order of keys counts, and 1 against 1.0.
    match expected.get("rows") {
        Some(rows) => {
            assert_eq!(json!(parse_lines(&written)).to_string(), rows.to_string(), "{name}")
        }
        None => {
            let last = parse_lines(written.lines().last().unwrap()).remove(0);
            assert_eq!(
                (json!(count), last),
                (expected["count"].clone(), expected["last"].clone()),
                "{name}"
            );
        }
    }
    let rejected = expected["rejected"].as_u64().unwrap_or(0);
    assert_eq!(scratch.totals(), [count + rejected, count, 0, rejected], "{name}");
}

#[test]
fn every_file_gives_its_rows_or_is_refused_by_name() {
    let cases = fs::read(repository("tests/inputs/cases.json")).unwrap();
    let cases: Vec<Value> = serde_json::from_slice(&cases).unwrap();
    assert_eq!(cases.len(), 44);
    for case in &cases {
        let path = repository("tests/inputs").join(case["path"].as_str().unwrap());
        let (scratch, path) = (Scratch::new(), path.to_str().unwrap());
        check(&scratch, scratch.recipe("", &["--dataset_path", path]), case);
        let scratch = Scratch::new();
        let sql =
            format!("COPY (SELECT * FROM '{path}' WHERE require_text(text)) TO 'out/o.jsonl'");
        check(&scratch, scratch.sql(&sql), case);
    }
}

#[test]
fn a_bad_record_is_named_by_its_own_line_and_assumptions_are_said_once() {
    let scratch = Scratch::with("in.csv", b"text;n\n\"two\nlines\";1\na;b;c\ncaf\xe9;3\n");
    let outcome = scratch.recipe("dataset_path: in.csv", &[]).ok();
    assert_eq!(outcome.stderr.matches("1252").count(), 1, "{}", outcome.stderr);
    assert_eq!(
        scratch.rows("out/o.jsonl"),
        [json!({"text": "two\nlines", "n": 1}), json!({"text": "café", "n": 3})]
    );
    let rejected = scratch.rows("out/_o.run/rejected.jsonl");
    assert_eq!(
        (column(&rejected, "line"), column(&rejected, "position")),
        (json!([4]), json!([1]))
    );
}

#[test]
fn a_tree_of_sources_is_read_past_its_json_and_data_past_its_papers() {
    let scratch = Scratch::with("src/package.json", "{}");
    for name in ["a/__init__.py", "b.rs", "c.md"] {
        scratch.write(&format!("src/{name}"), name);
    }
    let rows = scratch
        .recipe_and_its_sql("dataset_path: src\nprocess: [suffix_filter: {suffixes: [.py, .rs]}]");
    assert_eq!(column(&rows, "text"), json!(["a/__init__.py", "b.rs"]));

    scratch.write("set/rows.jsonl", lines([json!({"text": "row"})]));
    for name in ["README.md", "LICENSE.txt", "index.csv"] {
        scratch.write(&format!("set/{name}"), "much longer than the data is\n");
    }
    let outcome = scratch.sql("FROM 'set'").ok();
    assert_eq!(outcome.stdout, scratch.read("set/rows.jsonl"));
    assert_eq!(outcome.stderr, "note: not read: set/LICENSE.txt, set/README.md, set/index.csv\n");
}

#[test]
fn a_column_that_is_text_in_one_csv_is_text_in_all() {
    let scratch = Scratch::with("z1.csv", "n,zip\n1,12345\n");
    scratch.write("z2.csv", "n,zip\n2,007\n");
    let rows = [json!({"n": 1, "zip": "12345"}), json!({"n": 2, "zip": "007"})];
    assert_eq!(scratch.query("SELECT * FROM 'z?.csv' WHERE zip IN ('007', '12345')"), rows);
    scratch
        .run(&["-c", "FROM 'z1.csv'", "--summary", "z1.csv"])
        .fails(2, &["must not replace data"]);
}
