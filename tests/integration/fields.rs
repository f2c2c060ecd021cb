//! Nested keys, field filters, and statistics on their way through a recipe.

use serde_json::json;

use crate::scratch::{Scratch, column, lines};

const ROWS: &str = r#"{"id": 1, "text": "one", "meta": {"z": 1, "title": " a title ", "deep": {"n": 1.50}}}
{"id": 2, "text": "two", "meta": {"title": "caf\u00e9", "z": 2.5}}
{"id": 3, "text": "three", "meta": null}
"#;

#[test]
fn a_nested_text_is_rewritten_and_all_around_it_stays() {
    let scratch = Scratch::with("in.jsonl", ROWS);
    scratch.recipe_and_its_sql(
        "text_keys: meta.title\nprocess: [whitespace_normalization_mapper: , document_deduplicator: ]",
    );
    let expected = ROWS.replace(" a title ", "a title");
    assert_eq!(scratch.read("out/o.jsonl"), expected[..expected.find("{\"id\": 3").unwrap()]);
    assert_eq!(scratch.totals(), [3, 2, 0, 1]);
    scratch.recipe("text_keys: meta.titel", &[]).fails(1, &["`titel`", "Did you mean `title`?"]);
}

#[test]
fn a_field_of_several_kinds_is_filtered_as_it_is() {
    let values = [json!(7), json!("7"), json!({"a": 1}), json!(null), json!([7])];
    let rows = values.map(|value| json!({"text": "t", "meta": {"v": value}}));
    let scratch = Scratch::with("in.jsonl", lines(rows) + r#"{"text": "t", "meta": {"v": NaN}}"#);
    scratch.recipe_and_its_sql(
        "process: [specified_field_filter: {field_key: meta.v, target_value: [7]}]",
    );
    let stats = column(&scratch.rows("out/o_stats.jsonl"), "__dj__stats__");
    assert_eq!(stats, json!([{"meta.v": 7}, {"meta.v": [7]}]));
    let sql = "SELECT * FROM 'in.jsonl' WHERE specified_numeric_field_filter(member(meta, 'v'), min_value => 7)";
    assert_eq!((scratch.query(sql).len(), scratch.totals()), (2, [6, 2, 2, 2]));
}

#[test]
fn statistics_from_the_input_keep_their_spelling_beside_new_ones() {
    let rows = r#"{"text": "ab", "__dj__stats__": {"b": 1, "a": 0.10}}
{"text": "abc", "__dj__stats__": {"a": 2, "c": 1e3}}
"#;
    let expected =
        rows.replace("0.10}", "0.10, \"text_len\": 2}").replace("1e3}", "1e3, \"text_len\": 3}");
    let scratch = Scratch::with("in.jsonl", rows);
    scratch.recipe_and_its_sql(
        "keep_stats_in_res_ds: true\nprocess: [text_length_filter: {min_len: 0}]",
    );
    assert_eq!(scratch.read("out/o.jsonl"), expected);
}

#[test]
fn statistics_that_are_json_text_are_reused_and_added_to() {
    let rows = [json!({"text_len": 50}), json!({}), json!("none")];
    let scratch =
        Scratch::with("in.jsonl", lines(rows.map(|it| json!({"text": "ab", "__dj__stats__": it}))));
    scratch.sql("COPY 'in.jsonl' TO 'in.parquet'").ok();
    scratch.recipe_and_its_sql(
        "dataset_path: in.parquet\nprocess: [text_length_filter: , words_num_filter: {min_num: 0}]",
    );
    assert_eq!(
        scratch.rows("out/o_stats.jsonl"),
        [json!({"__dj__stats__": {"text_len": 50, "num_words": 1}})]
    );
}

#[test]
fn a_filter_can_write_every_row_that_reaches_it() {
    let scratch = Scratch::with("in.jsonl", ROWS);
    let recipe = "process:
      - general_field_filter: {filter_condition: id > 1, index_key: place}
      - text_length_filter: {min_len: 4, stats_export_path: out/all.jsonl}";
    assert_eq!(
        scratch.recipe_and_its_sql(recipe),
        [json!({"id": 3, "text": "three", "meta": null, "place": 2})]
    );
    let lengths = [3, 5].map(|it| json!({"general_field_filter_condition": true, "text_len": it}));
    assert_eq!(column(&scratch.rows("out/all.jsonl"), "__dj__stats__"), json!(lengths));
    assert_eq!(scratch.steps(), ["general_field_filter 3>2", "text_length_filter 2>1"]);
    for (path, problem) in [("in.jsonl", "overwrite the input"), ("out/o.jsonl", "two outputs")] {
        scratch
            .recipe(recipe, &["--text_length_filter.stats_export_path", path])
            .fails(1, &[problem]);
    }
}

#[test]
fn a_rule_filter_and_its_reason_are_one_call() {
    let good =
        "The weather turned colder, and that changed everything with those plans. ".repeat(6);
    let scratch =
        Scratch::with("in.jsonl", lines([&good, "short"].map(|text| json!({"text": text}))));
    let sql = "SELECT gopher_quality_reason(text) AS why, gopher_quality_filter(text) AS kept FROM 'in.jsonl'";
    let expected =
        [json!({"why": null, "kept": true}), json!({"why": "gopher_short_doc", "kept": false})];
    assert_eq!(
        (scratch.query(sql), scratch.steps()),
        (expected.to_vec(), vec!["gopher_quality_filter 2>2".into()])
    );

    scratch.write("in.jsonl", lines([json!({"text": format!("Menu\n{good}")})]));
    let rows = scratch.recipe_and_its_sql("process: [c4_quality_filter: ]");
    assert_eq!(rows, [json!({"text": good.trim()})]);
}

#[test]
fn a_nested_text_of_another_kind_costs_its_row() {
    let rows =
        [json!({"c": 3}), json!("s"), json!({"c": " a "})].map(|m| json!({"text": "t", "m": m}));
    let scratch = Scratch::with("in.jsonl", lines(rows));
    let rows =
        scratch.recipe_and_its_sql("process: [whitespace_normalization_mapper: {text_key: m.c}]");
    assert_eq!(
        (rows, scratch.totals()),
        (vec![json!({"text": "t", "m": {"c": "a"}})], [3, 1, 0, 2])
    );
}

#[test]
fn a_condition_takes_a_field_that_no_row_has_for_null() {
    let scratch = Scratch::with("in.jsonl", ROWS);
    let recipe =
        "process: [general_field_filter: {filter_condition: no == 1 or meta.w == 1 or id == 2}]";
    assert!(scratch.recipe(recipe, &[]).ok().stderr.contains("no row has `meta.w`"));
    assert_eq!(column(&scratch.rows("out/o.jsonl"), "id"), json!([2]));
}

#[test]
fn what_came_with_the_input_is_reused_past_a_selector_until_the_text_changes() {
    let rows = ["one", "two", " three"].map(|text| {
        json!({"text": text, "__dj__stats__": {"text_len": 100}, "__dj__hash": "ab".repeat(16)})
    });
    let scratch = Scratch::with("in.jsonl", lines(rows));
    let kept =
        |steps: &str| column(&scratch.recipe_and_its_sql(&format!("process: [{steps}]")), "text");
    assert_eq!(
        kept("whitespace_normalization_mapper: , document_deduplicator: "),
        json!(["one", "three"])
    );
    let select = "topk_specified_field_selector: {field_key: __dj__stats__.num_words, topk: 1}";
    let steps =
        format!("words_num_filter: {{min_num: 1}}, {select}, text_length_filter: {{min_len: 50}}");
    assert_eq!(kept(&steps), json!(["one"]));
}
