//! Where dj-sql differs from Data-Juicer on purpose: a test for each row of the manual's table.

use serde_json::json;

use crate::scratch::{Scratch, column, lines};

fn texts(texts: &[&str]) -> Scratch {
    let rows = texts.iter().enumerate().map(|(id, text)| json!({"id": id, "text": text}));
    Scratch::with("in.jsonl", lines(rows))
}

fn kept(scratch: &Scratch, yaml: &str) -> serde_json::Value {
    scratch.recipe(yaml, &[]).ok();
    column(&scratch.rows("out/o.jsonl"), "id")
}

#[test]
fn a_bad_row_costs_one_row() {
    let runaway = "a".repeat(60) + "!";
    let scratch = texts(&["fine", &runaway, "good"]);
    scratch.write("in.jsonl", scratch.read("in.jsonl") + "{\"text\": null}\n");
    let step = r"process: [replace_content_mapper: {pattern: '^(a|aa)+\1$(?<!b)'}]";
    assert_eq!((kept(&scratch, step), scratch.totals()), (json!([0, 2]), [4, 2, 0, 2]));
    scratch
        .recipe(step, &["--skip_op_error", "false"])
        .fails(1, &["line 2", "replace_content_mapper"]);
    assert_eq!(kept(&scratch, "skip_op_error: false"), json!([0, 1, 2]));
    texts(&[&runaway]).recipe(step, &[]).fails(1, &["every row was rejected"]);
}

#[test]
fn short_texts_are_not_duplicates_of_each_other() {
    let scratch = texts(&["yes", "no"]);
    for name in ["document_minhash_deduplicator", "document_simhash_deduplicator"] {
        assert_eq!(kept(&scratch, &format!("process: [{name}: ]")), json!([0, 1]));
        assert_eq!(
            kept(&scratch, &format!("process: [{name}: {{short_texts: merge}}]")),
            json!([0])
        );
    }
}

#[test]
fn statistics_and_hashes_follow_the_text() {
    let scratch = texts(&["ab", "abc", "Abc"]);
    let recipe = "process: [text_length_filter: {min_len: 0}, document_deduplicator: ,
      replace_content_mapper: {pattern: b}, text_length_filter: {min_len: 2}, document_deduplicator: {lowercase: true}]";
    assert_eq!(kept(&scratch, recipe), json!([1]));
}

#[test]
fn each_step_stands_alone() {
    let scratch = texts(&["foo bar"]);
    let recipe = "process: [replace_content_mapper: {pattern: foo, repl: X}, replace_content_mapper: {pattern: bar},
      text_length_filter: {min_len: 1}, maximum_line_length_filter: {min_len: 1}]";
    scratch
        .recipe(
            recipe,
            &["--text_length_filter.max_len=9", "--maximum_line_length_filter.min_len=2"],
        )
        .ok();
    assert_eq!(column(&scratch.rows("out/o.jsonl"), "text"), json!(["X "]));
}

#[test]
fn the_real_value_is_compared() {
    assert_eq!(
        kept(&texts(&["abc!!"]), "process: [alphanumeric_filter: {max_ratio: 0.6}]"),
        json!([0])
    );
}

#[test]
fn values_pass_through() {
    let rows = r#"{"text": " a", "d": "2023-01-03T04:05:06Z", "n": 12345678901234567890, "x": 1}
{"x": 2.5, "text": " b"}
"#;
    let scratch = Scratch::with("in.jsonl", rows);
    scratch.recipe("process: [whitespace_normalization_mapper: ]", &[]).ok();
    assert_eq!(scratch.read("out/o.jsonl"), rows.replace("\" a", "\"a").replace("\" b", "\"b"));
}

#[test]
fn a_media_path_becomes_absolute_only_if_it_must() {
    let scratch = Scratch::with("in/a.png", "");
    let row =
        json!({"text": "t", "images": ["a.png", "../in/a.png", "missing.png", "http://x/a.png"]});
    scratch.write("in/rows.jsonl", lines([row.clone()]));
    scratch.recipe("dataset_path: in/rows.jsonl\nexport_path: in/o.jsonl", &[]).ok();
    assert_eq!(scratch.rows("in/o.jsonl"), [row]);
    let absolute = scratch.path("in/a.png").canonicalize().unwrap();
    assert_eq!(
        scratch.recipe_and_its_sql("dataset_path: in/rows.jsonl"),
        [
            json!({"text": "t", "images": [absolute, "../in/a.png", "missing.png", "http://x/a.png"]})
        ]
    );
}

#[test]
fn arguments_do_what_they_say() {
    let scratch = texts(&["a", "b", "c", "汉\0汉"]);
    let ids = |step: &str| kept(&scratch, &format!("process: [{step}]"));
    assert_eq!(ids("specified_numeric_field_filter: {field_key: id, max_value: 1}"), json!([0, 1]));
    assert_eq!(ids("random_selector: {select_ratio: 0.1}"), json!([]));
    assert_eq!(
        ids("range_specified_field_selector: {field_key: id, lower_rank: 2}"),
        json!([3, 2])
    );
    assert_eq!(
        ids("range_specified_field_selector: {field_key: id, upper_percentile: 0.5}"),
        json!([1, 0])
    );
    ids("chinese_convert_mapper: ");
    assert_eq!(scratch.rows("out/o.jsonl")[3]["text"], "漢\0漢");
    let weighted = kept(&scratch, "dataset_path: 0.3 in.jsonl 1 in.jsonl");
    assert_eq!(weighted, json!([3, 2, 0, 1, 2, 3]));
}

#[test]
fn the_output_may_not_replace_the_input() {
    texts(&["a"]).recipe("export_path: ./in.jsonl", &[]).fails(1, &["would overwrite the input"]);
}
