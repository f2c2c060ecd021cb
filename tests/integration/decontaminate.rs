//! `decontaminate`.

use serde_json::json;

use crate::scratch::{Scratch, column};

const DOCS: &str = r#"{"id": 1, "text": "Quiz: WHAT is the capital,  of France? Paris."}
{"id": 2, "text": "What is the capital gains tax?"}
{"id": 3, "text": null}
{"id": 4, "text": "他问：今天天气怎么样？"}
"#;
const TEST: &str = r#"{"id": "short", "question": "Why?"}
{"id": "q7", "question": "What is the capital of France?"}
{"id": "zh", "question": "今天天气怎么样"}
"#;
const CALL: &str = "decontaminate('in.jsonl', 'test.jsonl', benchmark_key => question, ngram => 5";

fn scratch() -> Scratch {
    let scratch = Scratch::with("in.jsonl", DOCS);
    scratch.write("test.jsonl", TEST);
    scratch
}

#[test]
fn it_drops_the_rows_that_match_and_counts_none_of_the_benchmark() {
    let scratch = scratch();
    let outcome = scratch.sql(&format!("COPY (FROM {CALL})) TO 'o.jsonl'")).ok();
    assert!(outcome.stderr.contains("1 of the benchmark's 3 items have fewer than 5 words"));
    assert_eq!(column(&scratch.rows("o.jsonl"), "id"), json!([2, 3]));
    assert_eq!(
        (scratch.totals(), scratch.steps()),
        ([4, 2, 2, 0], vec!["decontaminate 4>2".into()])
    );
}

#[test]
fn flags_say_which_item_matched_and_where() {
    let scratch = scratch();
    let rows = scratch.query(&format!("FROM {CALL}, flag => true)"));
    assert_eq!(column(&rows, "is_contaminated"), json!([true, false, false, true]));
    assert_eq!(column(&rows, "benchmark_item"), json!(["q7", null, null, "zh"]));
    assert_eq!(rows[0]["matched_text"], "WHAT is the capital,  of");

    let rows = scratch.query(
        "WITH docs AS (FROM dedup_exact('in.jsonl')),
              test AS (SELECT clean_links(question) AS text FROM 'test.jsonl')
         SELECT docs.id, benchmark_item FROM decontaminate(docs, test, ngram => 6, flag => true)
         WHERE is_contaminated AND id < 3",
    );
    assert_eq!(rows, [json!({"id": 1, "benchmark_item": 1})]);
    assert_eq!(scratch.steps().last().unwrap(), "WHERE is_contaminated 2>1");
}

#[test]
fn a_benchmark_that_could_not_do_its_job_is_an_error() {
    let scratch = scratch();
    let fails = |sql: String, words: &[&str]| scratch.sql(&sql).fails(1, words);
    fails(format!("FROM {CALL}0)"), &["none of the benchmark's 3 items has 50 words"]);
    fails(format!("FROM {CALL}, flags => true)"), &["Did you mean `flag`?"]);
    fails("FROM decontaminate('in.jsonl')".into(), &["its second argument must be a table"]);
    fails("FROM decontaminate('in.jsonl', 'test.jsonl')".into(), &["`text`", "benchmark_key"]);
    fails(format!("COPY (FROM {CALL})) TO 'test.jsonl'"), &["would overwrite the input"]);
    scratch.write("test.jsonl", format!("{TEST}{{broken\n"));
    fails(format!("FROM {CALL})"), &["the benchmark has a bad row", "test.jsonl, line 4"]);
}
