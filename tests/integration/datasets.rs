//! Where a recipe's rows come from.

use serde_json::json;

use crate::scratch::{Outcome, Scratch, column, lines};

/// `a.jsonl` has the ids 0 to 9, and `b.jsonl` 10 to 19 and other fields.
fn sources() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(
        "a.jsonl",
        lines((0..10).map(|id| json!({"id": id, "text": "a", "meta": {"x": 1}}))),
    );
    scratch.write(
        "b.jsonl",
        lines((10..20).map(|id| json!({"text": "b", "id": id, "meta": "m", "more": 1}))),
    );
    scratch
}

fn configs(second: &str, rest: &str) -> String {
    format!(
        "dataset_path: ''\ndataset:
          configs: [{{type: local, path: a.jsonl, weight: 1}}, {{type: local, path: {second}, weight: 3}}]
          {rest}"
    )
}

#[test]
fn sources_follow_each_other_unchanged() {
    let scratch = sources();
    scratch.recipe_and_its_sql(&configs("b.jsonl", ""));
    assert_eq!(scratch.read("out/o.jsonl"), scratch.read("a.jsonl") + &scratch.read("b.jsonl"));
}

#[test]
fn weights_share_out_a_sample_as_in_data_juicer() {
    let scratch = sources();
    scratch.sql("COPY (SELECT id, text FROM 'b.jsonl') TO 'b.parquet'").ok();
    for second in ["b.jsonl", "b.parquet"] {
        let rows = scratch.recipe_and_its_sql(&configs(second, "max_sample_num: 7"));
        assert_eq!(column(&rows, "id"), json!([5, 6, 15, 16, 10, 17, 13]));
        assert_eq!(rows[0], json!({"id": 5, "text": "a", "meta": {"x": 1}}));
        assert_eq!(scratch.totals(), [20, 7, 13, 0]);
    }
    scratch.sql("COPY 'b.jsonl' TO 'b.parquet'").ok();
    scratch.recipe(&configs("b.parquet", ""), &[]).fails(1, &["`meta`", "a.jsonl", "b.parquet"]);
    scratch.recipe(&configs("b.jsonl", ""), &["--dataset.max_sample_num", "40"]).ok();
    assert_eq!((scratch.totals(), &scratch.summary()["added"]), ([20, 40, 0, 0], &json!(20)));
}

#[test]
fn suffixes_choose_files_and_can_become_a_column() {
    let scratch = Scratch::new();
    for name in ["a.jsonl", "b.JSON", "c.ndjson"] {
        scratch.write(&format!("in/{name}"), lines([json!({"text": name})]));
    }
    let rows = scratch.recipe_and_its_sql(
        "dataset_path: in\nsuffixes: [json, .jsonl]\nprocess: [suffix_filter: {suffixes: .json}]",
    );
    assert_eq!(rows, [json!({"text": "b.JSON", "__dj__suffix__": ".json"})]);
    assert_eq!(scratch.totals(), [2, 1, 1, 0]);
    scratch
        .recipe("dataset_path: in\nsuffixes: .txt", &[])
        .fails(1, &["no file in in has the suffix .txt"]);
}

#[test]
fn a_validator_stops_the_job_before_it_starts() {
    let scratch = sources();
    let message = json!({"role": "user", "content": "hi"});
    scratch.write("in.jsonl", lines([
        json!({"text": "t", "messages": [message], "instruction": "", "query": "q", "response": "r"}),
        json!({"text": "t", "messages": [message, {"role": "bot"}], "n": "1"}),
    ]));
    let run = |validator: &str| scratch.recipe(&format!("validators: [{{{validator}}}]"), &[]);
    for (validator, problem) in [
        ("type: required_fields, required_fields: [url]", "no field `url`"),
        ("type: required_fields, required_fields: [n]", "missing from 1 of the first 2"),
        (
            "type: required_fields, required_fields: [n], allow_missing: 0.5, field_types: {n: int}",
            "row 2",
        ),
        ("type: swift_messages", "\"bot\""),
        ("type: swift_messages, min_turns: 2", "it has 1 turns"),
        ("type: dj_conversation", "`instruction` is not a text"),
        ("type: other", "`other`"),
    ] {
        run(validator).fails(1, &[problem]);
        assert_eq!(scratch.names_in("out"), [""; 0]);
    }
    run("type: swift_messages, sample_size: 1").ok();
    run("type: dj_conversation, sample_size: 1").ok();
    run("type: required_fields, required_fields: [text], field_types: {text: str}").ok();
}

#[test]
fn the_environment_sets_what_the_recipe_and_the_command_leave_out() {
    let scratch = sources();
    scratch.write("r.yaml", "export_path: o.jsonl\nprocess: [text_length_filter: {min_len: 0}]");
    let mut command =
        scratch.command(&["process", "--config", "r.yaml", "--dataset_path", "b.jsonl"]);
    command
        .envs([("DJ_PROCESS_KEEP_STATS_IN_RES_DS", "true"), ("DJ_PROCESS_EXPORT_PATH", "p.jsonl")]);
    Outcome::of(command.env("DJ_PROCESS_DATASET_PATH", "a.jsonl")).ok();
    let first = scratch.rows("o.jsonl").remove(0);
    assert_eq!((&first["id"], &first["__dj__stats__"]), (&json!(10), &json!({"text_len": 1})));
}

#[test]
fn a_recipe_is_a_table_function() {
    let scratch = sources();
    scratch.write(
        "r.yaml",
        "dataset_path: b.jsonl\nkeep_stats_in_res_ds: true\nprocess:
          - replace_content_mapper: {pattern: '[ab]', repl: xy}
          - text_length_filter: {min_len: 2}
          - document_deduplicator:",
    );
    let sql = "WITH docs AS (SELECT * FROM 'a.jsonl' WHERE id > 3) FROM recipe('r.yaml', docs)";
    let expected =
        json!({"id": 4, "text": "xy", "meta": {"x": 1}, "__dj__stats__": {"text_len": 2}});
    assert_eq!((scratch.query(sql), scratch.totals()), (vec![expected], [10, 1, 9, 0]));
    let twice = "SELECT r.id, text FROM recipe('r.yaml', recipe('r.yaml')) r";
    assert_eq!(scratch.query(twice), [json!({"id": 10, "text": "xy"})]);
    scratch.sql("FROM recipe('r.yaml', (SELECT 1 AS n))").fails(1, &["r.yaml", "no column `text`"]);
}

#[test]
fn a_media_path_late_in_the_input_is_kept_valid_too() {
    let early = lines([json!({"text": "x".repeat(1000)})]).repeat(4000);
    let scratch = Scratch::with("in.jsonl", early + r#"{"text": "t", "images": ["p.png"]}"#);
    scratch.write("p.png", "");
    scratch.recipe("", &[]).ok();
    assert_eq!(
        scratch.rows("out/o.jsonl")[4000]["images"],
        json!([scratch.path("p.png").canonicalize().unwrap()])
    );
}
