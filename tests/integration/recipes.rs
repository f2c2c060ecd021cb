//! Data-Juicer's recipe contract, and where dj-sql departs from it.

use serde_json::json;

use crate::scratch::{RECORDS, Scratch, column};

const ROWS: &str = r#"{"id": 1, "text": "  a long enough text  ", "title": "one"}
{"id": 2, "text": "short", "title": "a longer title"}
{"id": 3, "text": "a long enough text"}
"#;

#[test]
fn statistics_go_beside_the_output_and_into_it_on_request() {
    let scratch = Scratch::with("in.jsonl", ROWS);
    let recipe = "process: [words_num_filter: {min_num: 2}, whitespace_normalization_mapper: , text_length_filter: ]";
    scratch.recipe(recipe, &[]).ok();
    assert_eq!(
        scratch.read("out/o_stats.jsonl"),
        "{\"__dj__stats__\":{\"num_words\":4,\"text_len\":18}}\n".repeat(2)
    );
    assert_eq!(scratch.rows("out/o.jsonl")[1], json!({"id": 3, "text": "a long enough text"}));
    assert_eq!(scratch.read("out/_o.run/summary.json"), scratch.read("summary.json"));

    scratch
        .recipe(recipe, &["--keep_stats_in_res_ds", "True", "--export_path", "out/p.parquet"])
        .ok();
    let stats = scratch.query("SELECT __dj__stats__ FROM 'out/p.parquet'");
    assert_eq!(stats, scratch.rows("out/p_stats.jsonl"));
    assert_eq!(stats, scratch.rows("out/o_stats.jsonl"));
}

#[test]
fn an_override_changes_only_what_it_names() {
    let scratch = Scratch::with("in.jsonl", ROWS);
    let recipe = "process:
      - text_length_filter: {min_len: 1}
      - maximum_line_length_filter: {min_len: 1, max_len: 20}
      - clean_email_mapper: {pattern: long}";
    scratch
        .recipe(
            recipe,
            &[
                "--text_length_filter.max_len=30",
                "--maximum_line_length_filter.min_len",
                "6",
                "--clean_email_mapper.repl",
                "42",
            ],
        )
        .ok();
    assert_eq!(column(&scratch.rows("out/o.jsonl"), "text"), json!(["a 42 enough text"]));
    assert_eq!(
        scratch.steps(),
        ["text_length_filter 3>3", "maximum_line_length_filter 3>1", "clean_email_mapper 1>1"]
    );
}

#[test]
fn a_statistic_follows_its_column_and_each_step_is_counted() {
    let scratch = Scratch::with("in.jsonl", ROWS);
    let recipe = "skip_op_error: false\nprocess:
      - text_length_filter: {min_len: 1}
      - words_num_filter: {min_num: 1}
      - text_length_filter: {min_len: 1, max_len: 20}
      - text_length_filter: {text_key: title}";
    scratch.recipe(recipe, &[]).ok();
    assert_eq!(
        scratch.rows("out/o_stats.jsonl"),
        [json!({"__dj__stats__": {"text_len": 14, "num_words": 1}})]
    );
    let steps = [
        "text_length_filter 3>3",
        "words_num_filter 3>3",
        "text_length_filter 3>2",
        "text_length_filter 1>1",
    ];
    assert_eq!(
        (scratch.steps(), scratch.totals()),
        (steps.map(String::from).to_vec(), [3, 1, 1, 1])
    );
}

#[test]
fn a_statistic_from_the_input_is_reused_until_the_text_changes() {
    let stats = json!({"text_len": 500, "lang": "en"});
    let rows = [
        json!({"text": "same", "__dj__stats__": stats}),
        json!({"text": " changed ", "__dj__stats__": stats}),
        json!({"text": "none"}),
    ];
    let scratch = Scratch::with("in.jsonl", rows.map(|row| format!("{row}\n")).concat());
    let outcome = scratch
        .recipe(
            "process: [whitespace_normalization_mapper: , text_length_filter: {min_len: 0}]",
            &[],
        )
        .ok();
    assert!(outcome.stderr.contains("that came with the input are reused"));
    let expected =
        json!([{"text_len": 500, "lang": "en"}, {"text_len": 7, "lang": "en"}, {"text_len": 4}]);
    assert_eq!(column(&scratch.rows("out/o_stats.jsonl"), "__dj__stats__"), expected);
    assert_eq!(scratch.rows("out/o.jsonl")[0], json!({"text": "same"}));
}

#[test]
fn a_statistic_late_in_the_input_is_treated_like_an_early_one() {
    let late = json!({"text": "short", "__dj__stats__": {"text_len": 500}, "__dj__hash": "0"});
    let early = format!("{}\n", json!({"text": "x".repeat(1000)})).repeat(4000);
    let scratch = Scratch::with("in.jsonl", format!("{early}{late}\n"));
    scratch.recipe("process: [text_length_filter: {max_len: .inf}]", &[]).ok();
    assert_eq!(scratch.rows("out/o.jsonl").pop(), Some(json!({"text": "short"})));
    assert_eq!(scratch.totals(), [4001, 4001, 0, 0]);
}

#[test]
fn the_printed_sql_does_what_the_recipe_does_whatever_its_text() {
    let row = |text: &str| format!("{}\n", json!({"Page \"Body\".x": text, "select": "s"}));
    let scratch = Scratch::with(
        "it's.jsonl",
        row("it's -- \\ here") + &row("it's -- \\ here") + &row("other"),
    );
    let recipe = r#"
dataset_path: it's.jsonl
text_keys: ['Page "Body".x', select]
keep_hashes_in_res_ds: yes
skip_op_error: false
process:
  - clean_email_mapper: {pattern: '''s -- \\', repl: "'); DROP TABLE t; --\n"}
  - document_deduplicator: {lowercase: on}
  - text_length_filter: {min_len: 6}"#;
    scratch.recipe(recipe, &[]).ok();
    let written = || [scratch.read("out/o.jsonl"), scratch.read("out/o_stats.jsonl")];
    let (by_recipe, steps) = (written(), scratch.steps());
    assert_eq!(
        column(&scratch.rows("out/o.jsonl"), "Page \"Body\".x"),
        json!(["it'); DROP TABLE t; --\n here"])
    );

    std::fs::remove_dir_all(scratch.path("out")).unwrap();
    scratch.write("printed.sql", scratch.recipe(recipe, &["--print-sql"]).ok().stdout);
    assert_eq!(scratch.names_in("out"), [""; 0]);
    scratch.run(&["-f", "printed.sql"]).ok();
    assert_eq!((written(), scratch.steps()), (by_recipe, steps));
}

#[test]
fn keys_without_effect_get_one_notice_and_those_with_one_are_refused() {
    let scratch = Scratch::with("in.jsonl", ROWS);
    let outcome = scratch
        .recipe("use_cache: false\nop_fusion: true\nexport_shard_size: 0\nwork_dir: records", &[])
        .ok();
    assert!(
        outcome
            .stderr
            .starts_with("note: these keys have no effect in dj-sql: use_cache, op_fusion\n")
    );
    assert_eq!(scratch.names_in("records"), RECORDS);
    scratch
        .recipe("encrypt_before_export: true", &[])
        .fails(1, &["`encrypt_before_export` is not supported"]);
}
