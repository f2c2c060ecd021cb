//! `dropped.parquet`.

use std::collections::BTreeMap;
use std::fs::File;

use parquet::file::reader::{FileReader, SerializedFileReader};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::resume;
use crate::scratch::{RECORDS, Scratch, corpus, lines};

const LEDGER: &str = "'out/_o.run/dropped.parquet'";

/// A query on the rows of `@` that gives each at most once. `#` is a digit.
const STEPS: &[&str] = &[
    "SELECT * REPLACE (clean_links(text) AS text) FROM @",
    "SELECT * REPLACE (whitespace_normalization(text) AS text) FROM @",
    "SELECT * FROM @ WHERE require_text(text)",
    "SELECT * FROM @ WHERE text_length_filter(text, min_len => 1#, max_len => 19#0)",
    "SELECT * FROM @ WHERE words_num_filter(text, min_num => 40#, max_num => 410, reversed_range => true)",
    "SELECT * FROM @ WHERE num_words(text) > #",
    "SELECT * FROM @ WHERE id % 11 <> # AND id BETWEEN # AND 1400",
    "SELECT * FROM @ WHERE id % 10 > # OR alnum_ratio(text) > 0.79",
    "SELECT * FROM @ WHERE specified_numeric_field_filter(id % 20, min_value => #)",
    "SELECT * FROM dedup_exact(@)",
    "SELECT * FROM dedup_simhash(@, keep_max => id)",
    "SELECT * FROM topk_specified_field_selector(@, field_key => 'id', top_ratio => 0.9#)",
    "SELECT * FROM random_selector(@, select_ratio => 0.8#)",
    "SELECT * FROM decontaminate(@, (SELECT 'Row # says: one two' AS text), ngram => 4)",
    "SELECT * FROM @ ORDER BY id % 1#, id",
    "SELECT * FROM @ WHERE id IN (SELECT value FROM generate_series(0, 2000) WHERE value % 13 <> #)",
    "SELECT t.* FROM @ AS t JOIN generate_series(#, 1300) AS s ON t.id = s.value",
    "SELECT * FROM (SELECT * FROM @ ORDER BY id DESC LIMIT 9#)",
];

fn pipelines() -> impl Strategy<Value = String> {
    prop::collection::vec((select(STEPS), 0..10u8), 1..6).prop_map(|steps| {
        let step = |(index, (sql, digit)): (usize, &(&str, u8))| {
            let sql = sql.replace('#', &digit.to_string()).replace('@', &format!("s{index}"));
            format!(", s{} AS ({sql})", index + 1)
        };
        let all: String = steps.iter().enumerate().map(step).collect();
        format!(
            "COPY (WITH s0 AS (SELECT * FROM 'in'){all} FROM s{}) TO 'out/o.jsonl'",
            steps.len()
        )
    })
}

/// Each row of `in` must be in exactly one of the output, the ledger and the rejections.
#[track_caller]
fn check_accounts(scratch: &Scratch, rows: usize) {
    let (summary, [read, kept, dropped, rejected]) = (scratch.summary(), scratch.totals());
    let (output, rejections) =
        (scratch.rows("out/o.jsonl"), scratch.rows("out/_o.run/rejected.jsonl"));
    let ledger = scratch.query(&format!("SELECT * FROM {LEDGER}"));
    assert_eq!(
        [kept, dropped, rejected],
        [output.len(), ledger.len(), rejections.len()].map(|it| it as u64)
    );
    // The rows of a series that is joined to them are from no file.
    let (sourced, joined): (Vec<_>, Vec<_>) = ledger.iter().partition(|row| !row["file"].is_null());
    assert!(
        joined
            .iter()
            .all(|row| ["JOIN", "value"].iter().any(|it| row["op"].to_string().contains(it)))
    );
    assert_eq!(read, (rows + joined.len()) as u64);
    assert_eq!(read, kept + dropped + rejected);

    let place = |row: &Value, prefix: &str| {
        format!("{}:{}", row[format!("{prefix}file")], row[format!("{prefix}position")])
    };
    let sources = scratch.query("SELECT id, __dj__file__ AS file, __dj__position__ AS position FROM files('in', add_origin => true)");
    let places: BTreeMap<_, _> =
        sources.iter().map(|row| (row["id"].as_u64(), place(row, ""))).collect();
    let mut ends: Vec<String> =
        output.iter().map(|row| places[&row["id"].as_u64()].clone()).collect();
    ends.extend(sourced.into_iter().chain(&rejections).map(|row| place(row, "")));
    ends.sort();
    assert!(ends.windows(2).all(|pair| pair[0] != pair[1]), "a row has two ends");
    assert!(places.values().all(|place| ends.binary_search(place).is_ok()), "a row has no end");

    for (step, number) in summary["steps"].as_array().unwrap().iter().zip(1..) {
        let own = || ledger.iter().filter(move |row| row["step"] == number);
        assert!(own().all(|row| row["op"] == step["op"]));
        assert_eq!(
            step["rows_in"].as_u64().unwrap() - step["rows_out"].as_u64().unwrap(),
            own().count() as u64,
            "{step}"
        );
    }
    for row in &ledger {
        let (value, bound) = (row["value"].as_f64(), row["bound"].as_f64());
        match (row["op"].as_str().unwrap(), row["rule"].as_str().unwrap_or_default()) {
            (_, "min_len" | "min_value" | ">=") if value.is_some() => {
                assert!(value < bound, "{row}")
            }
            (_, "max_len" | "<=") => assert!(value > bound, "{row}"),
            (op, _) if op.ends_with("deduplicator") => {
                let stayer = place(row, "kept_");
                assert!(places.values().any(|it| *it == stayer), "{row}");
                assert!(
                    !ledger.iter().any(|it| it["step"] == row["step"] && place(it, "") == stayer),
                    "{row}"
                );
            }
            _ => {}
        }
    }
}

fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 30,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn every_row_of_a_random_pipeline_has_one_end(sql in pipelines(), format in select(&["jsonl", "parquet", "csv"][..])) {
        let all = corpus(1000);
        let all: Vec<&str> = all.split_inclusive('\n').collect();
        let scratch = Scratch::with("a.jsonl", [&all[..60], &all[900..960]].concat().concat());
        scratch.write("in/b.jsonl", all[480..520].concat());
        let copy = |from: &str, to: &str| {
            let sql = format!("COPY (SELECT id, text FROM '{from}') TO 'in/{to}.{format}' OPTIONS (run_folder 'records')");
            scratch.sql(&sql).ok();
        };
        copy("a.jsonl", "a");
        if format != "jsonl" {
            copy("in/b.jsonl", "b");
            std::fs::remove_file(scratch.path("in/b.jsonl")).unwrap();
        }
        scratch.sql(&sql).ok();
        check_accounts(&scratch, if format == "jsonl" { 160 } else { 159 });
    }
}

#[test]
fn so_it_has_after_the_job_was_killed() {
    let (mut runner, scratch, mut has_skipped) =
        (TestRunner::new(config(1)), resume::inputs(), false);
    for _ in 0..6 {
        let sql = pipelines().new_tree(&mut runner).unwrap().current();
        // Work that takes long enough to be recorded.
        let sql = sql.replace(
            "(SELECT * FROM 'in')",
            "(SELECT * FROM 'in' WHERE special_char_ratio(text) < 0.21)",
        );
        resume::kill_until(&scratch, &["-c", &sql], 2, &mut has_skipped);
        check_accounts(&scratch, 1500);
    }
}

fn texts(all: &[&str]) -> Scratch {
    Scratch::with(
        "in.jsonl",
        lines(all.iter().zip(0..).map(|(text, id)| json!({"id": id, "text": text}))),
    )
}

/// These columns of the ledger of a job that writes `query`.
#[track_caller]
fn ledger(scratch: &Scratch, query: &str, columns: &str) -> Vec<Value> {
    scratch.sql(&format!("COPY ({query}) TO 'out/o.jsonl'")).ok();
    let rows = scratch.query(&format!("SELECT {columns} FROM {LEDGER}"));
    rows.into_iter().map(|row| row.as_object().unwrap().values().cloned().collect()).collect()
}

#[test]
fn a_row_has_its_value_and_its_bound_or_the_row_that_stayed_and_no_text() {
    let scratch = texts(&[
        "secret one",
        "hush",
        "secret http://a.b/c one",
        "secret secret secret secret",
        "other",
    ]);
    let recipe = "process:
  - clean_links_mapper:
  - remove_specific_chars_mapper: {chars_to_remove: ' '}
  - text_length_filter: {min_len: 5, max_len: 20}
  - document_deduplicator:";
    scratch.recipe(recipe, &[]).ok();
    let expected = [
        json!({"file": "in.jsonl", "position": 29, "line": 2, "step": 3, "op": "text_length_filter", "statistic": "text_len",
            "value": 4.0, "bound": 5.0, "rule": "min_len", "kept_file": null, "kept_position": null, "kept_line": null}),
        json!({"file": "in.jsonl", "position": 94, "line": 4, "step": 3, "op": "text_length_filter", "statistic": "text_len",
            "value": 24.0, "bound": 20.0, "rule": "max_len", "kept_file": null, "kept_position": null, "kept_line": null}),
        json!({"file": "in.jsonl", "position": 52, "line": 3, "step": 4, "op": "document_deduplicator", "statistic": null,
            "value": null, "bound": null, "rule": null, "kept_file": "in.jsonl", "kept_position": 0, "kept_line": 1}),
    ];
    assert_eq!(scratch.query(&format!("SELECT * FROM {LEDGER}")), expected);
    let reader =
        SerializedFileReader::new(File::open(scratch.path("out/_o.run/dropped.parquet")).unwrap())
            .unwrap();
    let metadata = reader.metadata().file_metadata().key_value_metadata().unwrap();
    assert!(
        metadata
            .iter()
            .any(|it| it.key == "dj-sql.ledger.version" && it.value.as_deref() == Some("1"))
    );
}

#[test]
fn the_manual_s_join_gives_the_dropped_rows() {
    let scratch = Scratch::with("data/docs.jsonl", std::fs::read("data/docs.jsonl").unwrap());
    scratch
        .run(&[
            "process",
            "--config",
            crate::scratch::repository("sql/clean.yaml").to_str().unwrap(),
        ])
        .ok();
    let manual = std::fs::read_to_string("docs/inspecting.md").unwrap();
    let sql = manual.split("```sql").nth(1).unwrap().split("```").next().unwrap();
    let rows = scratch.query(sql);
    assert_eq!((rows.len(), &rows[0]["text"]), (5, &json!("Home\nAbout\nContact\nLog in")));
}

#[test]
fn a_predicate_or_a_clause_is_named_for_the_rows_that_it_leaves_out() {
    let scratch = texts(&["a", "bb", "ccc", "bb"]);
    let found = |query| ledger(&scratch, query, "line, step, op, statistic, value, bound, rule");
    assert_eq!(
        found("SELECT * FROM 'in.jsonl' WHERE id < 3"),
        [json!([4, 1, "WHERE id < 3", "id", 3.0, 3.0, "<"])]
    );
    assert_eq!(
        found("SELECT * FROM 'in.jsonl' WHERE text <> 'a'"),
        [json!([1, 1, "WHERE text != 'a'", null, null, null, null])]
    );
    assert_eq!(
        found("SELECT count(*) FROM 'in.jsonl' WHERE id > 0"),
        [json!([1, 1, "WHERE id > 0", "id", 0.0, 0.0, ">"])]
    );
    assert_eq!(
        found("SELECT * FROM 'in.jsonl' ORDER BY id DESC LIMIT 3"),
        [json!([1, null, "LIMIT", null, null, null, null])]
    );
    // Which of two equal rows stays has no meaning.
    assert_eq!(
        found("SELECT DISTINCT text FROM 'in.jsonl'"),
        [json!([null, null, "DISTINCT", null, null, null, null])]
    );
}

#[test]
fn a_row_that_has_been_repeated_is_dropped_only_if_none_of_it_is_left() {
    let scratch = texts(&["a", "b", "c", "d"]);
    let shared = "WITH c AS (SELECT id, clean_links(text) AS text FROM 'in.jsonl')
                  SELECT * FROM c WHERE id > 2 UNION ALL SELECT * FROM c WHERE id < 2";
    assert_eq!(ledger(&scratch, shared, "line, value"), [json!([3, 2.0])]);
    let repeated =
        "SELECT t.* FROM 'in.jsonl' AS t JOIN generate_series(1, 9) AS s ON t.id = s.value / 100";
    let left =
        ledger(&scratch, &format!("{repeated} CROSS JOIN generate_series(1, 9)"), "line, op");
    assert_eq!(left, [2, 3, 4].map(|line| json!([line, "JOIN"])));
}

#[test]
fn a_filter_of_many_rules_names_the_one_that_fails() {
    let found = ledger(
        &texts(&["too short"]),
        "SELECT * FROM 'in.jsonl' WHERE gopher_quality_filter(text)",
        "op, rule",
    );
    assert_eq!(found, [json!(["gopher_quality_filter", "gopher_short_doc"])]);
}

#[test]
fn each_dropped_part_of_a_split_row_points_to_that_row() {
    let query = "SELECT * FROM text_chunk_mapper('in.jsonl', max_len => 4) WHERE text_length_filter(text, min_len => 4)";
    assert_eq!(
        ledger(&texts(&["abcd", "abcdefghi", "x"]), query, "line, value"),
        [json!([2, 1.0]), json!([3, 1.0])]
    );
}

#[test]
fn a_member_of_a_group_is_not_taken_for_its_first() {
    let query =
        "SELECT * FROM naive_reverse_grouper(naive_grouper('in.jsonl')) WHERE length(text) > 1";
    assert_eq!(ledger(&texts(&["long", "b"]), query, "line, value"), [json!([null, 1.0])]);
}

#[test]
fn rows_that_pruning_has_not_read_are_in_no_count() {
    let scratch = texts(&["a", "b", "c", "d"]);
    for (name, part) in [("low", "id < 2"), ("high", "id >= 2")] {
        scratch
            .sql(&format!("COPY (SELECT * FROM 'in.jsonl' WHERE {part}) TO 'in/{name}.parquet'"))
            .ok();
    }
    assert_eq!(
        ledger(&scratch, "SELECT * FROM 'in' WHERE id > 2", "file, position, line"),
        [json!(["in/high.parquet", 0, null])]
    );
    scratch.sql("COPY (SELECT * FROM 'in' WHERE id > 2) TO 'out/o.jsonl'").ok();
    assert_eq!(scratch.totals(), [2, 1, 1, 0]);
}

#[test]
fn it_can_be_turned_off_and_an_old_one_then_goes() {
    let (scratch, copy) =
        (texts(&["a", "b"]), "COPY (SELECT * FROM 'in.jsonl' WHERE id > 0) TO 'out/o.jsonl'");
    for off in
        [&["--no-ledger", "-c", copy][..], &["-c", &format!("SET dj.ledger = false; {copy}")]]
    {
        scratch.sql(copy).ok();
        assert_eq!(scratch.names_in("out/_o.run"), RECORDS);
        scratch.run(off).ok();
        assert_eq!(scratch.names_in("out/_o.run"), ["rejected.jsonl", "summary.json"]);
        assert_eq!(scratch.totals(), [2, 1, 1, 0]);
    }
}

#[test]
fn a_ledger_of_many_row_groups_is_the_same_for_any_number_of_threads() {
    let scratch = Scratch::with("in.jsonl", "{\"text\":\"a\"}\n".repeat(1_100_000));
    let sql = "COPY (SELECT * FROM 'in.jsonl' WHERE text_length_filter(text)) TO 'o.jsonl'";
    let [one, many] = ["1", "5"].map(|threads| {
        scratch.run(&["--threads", threads, "-c", sql]).ok();
        std::fs::read(scratch.path("_o.run/dropped.parquet")).unwrap()
    });
    assert!(one == many);
    let sums = "SELECT count(*) AS rows, max(line) AS last FROM '_o.run/dropped.parquet'";
    assert_eq!(scratch.query(sums), [json!({"rows": 1_100_000, "last": 1_100_000})]);
}
