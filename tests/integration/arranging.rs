//! Selectors, groupers and splitters: their order, their accounts and their memory.

use serde_json::{Value, json};

use crate::scratch::{Scratch, column, corpus, lines};

const ROWS: &str = r#"{"id": 1, "text": "a\n\nbb\n\nccc", "n": 1.50, "meta": {"k": "x"}}
{"text": "dddd", "id": 2, "n": 3, "meta": {"k": "y"}}
{"id": 3, "text": "e\n\nff", "meta": {"k": "x"}}
"#;

fn changes(scratch: &Scratch) -> [Value; 2] {
    ["added", "merged"].map(|key| scratch.summary()[key].clone())
}

#[test]
fn a_selector_reorders_whole_lines_by_a_statistic() {
    let scratch = Scratch::with("in.jsonl", ROWS);
    scratch.recipe_and_its_sql(
        "process:
          - text_length_filter: {min_len: 0}
          - topk_specified_field_selector: {field_key: __dj__stats__.text_len, topk: 2, reverse: false}
          - words_num_filter: {min_num: 0}",
    );
    assert_eq!(scratch.read("out/o.jsonl"), ROWS.split_once('\n').unwrap().1);
    let stats = column(&scratch.rows("out/o_stats.jsonl"), "__dj__stats__");
    assert_eq!(stats, json!([{"text_len": 4, "num_words": 1}, {"text_len": 5, "num_words": 2}]));
    assert_eq!(scratch.steps()[1], "topk_specified_field_selector 3>2");
    assert_eq!(scratch.totals(), [3, 2, 1, 0]);
}

#[test]
fn a_predicate_or_a_limit_stays_above_a_selector() {
    let scratch = Scratch::with("in.jsonl", ROWS);
    let top = "topk_specified_field_selector('in.jsonl', field_key => n, topk => 2)";
    let ids = |sql: String| column(&scratch.query(&sql), "id");
    assert_eq!(ids(format!("SELECT id FROM {top} WHERE id <> 2")), json!([1]));
    assert_eq!(ids(format!("SELECT id FROM {top} LIMIT 1")), json!([2]));
    assert_eq!(
        ids("SELECT count(*) AS id FROM random_selector('in.jsonl', select_num => 7)".into()),
        json!([7])
    );
    assert_eq!(ids("SELECT count(*) AS id FROM random_selector((SELECT * FROM (VALUES (1), (2))), select_num => 3)".into()), json!([3]));
}

#[test]
fn chunks_keep_their_row_s_fields_and_its_place_in_the_file() {
    let scratch = Scratch::with("in.jsonl", ROWS);
    let recipe = "process: [text_chunk_mapper: , text_length_filter: {min_len: 2}, text_length_filter: {text_key: meta.k, min_len: 0}]";
    scratch.recipe_and_its_sql(recipe);
    let expected = r#"{"id": 1, "text": "bb", "n": 1.50, "meta": {"k": "x"}}
{"id": 1, "text": "ccc", "n": 1.50, "meta": {"k": "x"}}
{"text": "dddd", "id": 2, "n": 3, "meta": {"k": "y"}}
{"id": 3, "text": "ff", "meta": {"k": "x"}}
"#;
    assert_eq!(scratch.read("out/o.jsonl"), expected);
    assert_eq!(scratch.steps()[..2], ["text_chunk_mapper 3>6", "text_length_filter 6>4"]);
    assert_eq!((scratch.totals(), changes(&scratch)), ([3, 4, 2, 0], [json!(3), json!(null)]));

    scratch
        .sql("COPY (SELECT * FROM text_chunk('in.jsonl') WHERE require_text(n)) TO 'o.parquet'")
        .ok();
    assert_eq!(column(&scratch.rows("_o.run/rejected.jsonl"), "line"), json!([3, 3]));
    let both = "SELECT text, whole FROM text_chunk((SELECT *, text AS whole FROM 'in.jsonl')) WHERE id = 3";
    assert_eq!(scratch.query(both)[1], json!({"text": "ff", "whole": "e\n\nff"}));
}

#[test]
fn groups_come_apart_again_with_their_statistics() {
    let scratch = Scratch::with("in.jsonl", ROWS);
    let group = "keep_stats_in_res_ds: true\nprocess:
      - text_length_filter: {min_len: 0}
      - key_value_grouper: {group_by_keys: [meta.k]}";
    assert_eq!(column(&scratch.recipe_and_its_sql(group), "id"), json!([[1, 3], [2]]));
    assert_eq!((scratch.totals(), changes(&scratch)), ([3, 2, 0, 0], [json!(null), json!(1)]));
    let rows = scratch.recipe_and_its_sql(&format!(
        "{group}\n      - naive_reverse_grouper:\n      - words_num_filter: {{min_num: 2}}"
    ));
    assert_eq!(column(&rows, "id"), json!([1, 3]));
    assert_eq!(rows[1]["__dj__stats__"], json!({"text_len": 5, "num_words": 2}));
    assert_eq!((scratch.totals(), changes(&scratch)), ([3, 2, 1, 0], [json!(1), json!(1)]));
}

#[test]
fn a_group_with_uneven_lists_is_rejected_alone() {
    let scratch = Scratch::with(
        "in.jsonl",
        lines([
            json!({"text": ["a", "b"], "mixed": [1, "x"], "one": 7, "__dj__batch_meta__": {"m": 1}}),
            json!({"text": ["c"], "mixed": [1, 2], "one": 8, "__dj__batch_meta__": {"m": 2}}),
            json!({"text": [], "mixed": [], "one": 9, "__dj__batch_meta__": {"m": 3}}),
        ]),
    );
    let rows = scratch.recipe_and_its_sql(
        "process: [naive_reverse_grouper: {batch_meta_export_path: out/m.jsonl}]",
    );
    assert_eq!(
        rows,
        [json!({"text": "a", "mixed": 1, "one": 7}), json!({"text": "b", "mixed": "x", "one": 7})]
    );
    assert_eq!(column(&scratch.rows("out/m.jsonl"), "m"), json!([1, 2, 3]));
    assert_eq!(column(&scratch.rows("out/_o.run/rejected.jsonl"), "line"), json!([2]));
    assert_eq!(scratch.totals(), [3, 2, 1, 1]);
}

#[test]
fn spilling_and_threads_change_nothing() {
    let scratch = Scratch::with("in.jsonl", corpus(1500));
    let recipe = "process:
      - frequency_specified_field_selector: {field_key: meta.k, topk: 9}
      - random_selector: {select_ratio: 0.9}
      - range_specified_field_selector: {field_key: meta.k, lower_rank: 50}
      - key_value_grouper:
      - naive_reverse_grouper:";
    let outputs = [&["--threads", "1"], &["--threads=3", "--memory-limit=2M"]].map(|args| {
        scratch.recipe(recipe, args).ok();
        (scratch.read("out/o.jsonl"), scratch.totals())
    });
    assert_eq!(outputs[0].1, [1500, 1164, 334, 2]);
    assert!(outputs[0] == outputs[1]);
}

#[test]
fn every_type_of_column_survives() {
    let scratch = Scratch::new();
    let table =
        "(SELECT id, arrow_cast('d', 'Dictionary(Int32, Utf8)') AS d, map(['k'], [id]) AS m,
        arrow_cast([1.5, 2.5], 'FixedSizeList(2, Float32)') AS v, DATE '2020-01-02' AS t,
        CAST(id AS DECIMAL(9, 2)) AS c, {a: [id]} AS s, NULL AS z FROM (VALUES (1), (2)) t(id))";
    let back = format!("FROM naive_reverse_grouper(naive_grouper({table}))");
    assert_eq!(scratch.query(&back), scratch.query(&format!("FROM {table}")));
}

#[test]
fn infinities_and_times_are_ranked_by_value() {
    let top = |values: &str| {
        let table = format!("(SELECT * FROM (VALUES {values}) t(id, v))");
        let sql = format!(
            "SELECT id FROM topk_specified_field_selector({table}, field_key => v, topk => 3)"
        );
        column(&Scratch::new().query(&sql), "id")
    };
    assert_eq!(top("(1, ln(0.0)), (2, NULL), (3, 5.0), (4, -ln(0.0))"), json!([4, 3, 1]));
    assert_eq!(
        top("(1, arrow_cast(9, 'Duration(s)')), (2, arrow_cast(100, 'Duration(s)'))"),
        json!([2, 1])
    );
}

#[test]
fn a_group_holds_values_of_several_kinds_as_they_are() {
    let rows = [json!(1), json!("s"), json!({})].map(|v| json!({"body": "t", "v": v}));
    let scratch = Scratch::with("in.jsonl", lines(rows));
    let rows =
        scratch.recipe_and_its_sql("text_keys: body\nprocess: [key_value_grouper: {index_key: n}]");
    assert_eq!(rows, [json!({"body": ["t", "t", "t"], "v": [1, "s", {}], "n": [0, 1, 2]})]);
}

#[test]
fn a_table_function_runs_once_for_all_uses_and_a_side_output_is_never_skipped() {
    let scratch = Scratch::with("in.jsonl", ROWS);
    let cte = "WITH c AS (FROM random_selector('in.jsonl', select_num => 2))";
    scratch.query(&format!("{cte} SELECT * FROM c UNION ALL SELECT * FROM c"));
    assert_eq!(scratch.steps(), ["random_selector 3>2"]);
    let none = "(SELECT id FROM 'in.jsonl' WHERE id > 9) e";
    let outcome = scratch
        .sql(&format!("SELECT t.id FROM {none} JOIN tee('in.jsonl', 'j.jsonl') t USING (id)"));
    // The join ends at its empty side, whether or not the other has been read ahead by then.
    match scratch.path("j.jsonl").exists() {
        true => assert_eq!((outcome.code, scratch.read("j.jsonl")), (Some(0), ROWS.to_owned())),
        false => outcome.fails(1, &["j.jsonl has not been written"]),
    }
    scratch.query("SELECT * FROM tee('in.jsonl', 't.jsonl') LIMIT 1");
    assert_eq!(scratch.read("t.jsonl"), ROWS);
}
