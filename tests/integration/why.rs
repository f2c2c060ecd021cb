//! `dj-sql why`.

use std::fs;

use serde_json::{Value, json};

use crate::scratch::{Outcome, Scratch, column, corpus, lines, parse_lines};

const RECIPE: &str = "process:
  - clean_links_mapper:
  - whitespace_normalization_mapper:
  - words_num_filter: {min_num: 4, max_num: 6}
  - document_deduplicator:";

fn finished() -> Scratch {
    let texts = [
        "one two three four",
        "see http://a.org/x for it",
        "one",
        "one two three four https://b.org/y",
        "a b c d e f g h i j",
        "\"é\"\n\u{1b}[2J -- b c d",
    ];
    let rows = texts
        .iter()
        .zip(1..)
        .map(|(text, id)| json!({"id": id, "text": text, "meta": {"site": format!("s{id}")}}));
    let scratch = Scratch::with("in.jsonl", lines(rows) + "{broken\n{\"id\": 8}\n");
    scratch.recipe(RECIPE, &[]).ok();
    scratch
}

fn why(scratch: &Scratch, args: &[&str]) -> Outcome {
    scratch.run(&[&["why", "out/o.jsonl"], args].concat())
}

#[track_caller]
fn stories(scratch: &Scratch, args: &[&str]) -> Vec<Value> {
    parse_lines(&why(scratch, &[args, &["--format", "jsonl"]].concat()).ok().stdout)
}

fn outcomes(story: &Value) -> Value {
    column(story["steps"].as_array().unwrap(), "outcome")
}

#[test]
fn a_row_s_way_shows_what_mappers_changed_and_what_dropped_it() {
    let expected = "\
in.jsonl, line 2: dropped by step 3, words_num_filter: num_words is 3, and min_num is 4
  id: 2
  text: see http://a.org/x for it
  meta: {\"site\":\"s2\"}
   1  clean_links_mapper               changed
        see [-http://a.org/x-] for it
   2  whitespace_normalization_mapper  unchanged
   3  words_num_filter                 dropped    num_words = 3
";
    assert_eq!(why(&finished(), &["--field", "id=2"]).ok().stdout, expected);
}

#[test]
fn a_row_is_found_by_a_field_a_place_or_a_piece_of_text() {
    let scratch = finished();
    let found = |args: &[&str]| column(&stories(&scratch, args), "line");
    assert_eq!(found(&["--field", "meta.site=s3"]), json!([3]));
    assert_eq!(found(&["--field", "id=3.0"]), json!([3]));
    assert_eq!(found(&["--line", "5", "--file", "in.jsonl"]), json!([5]));
    assert_eq!(found(&["--position", "0"]), json!([1]));
    assert_eq!(found(&["--text", "two three"]), json!([1, 4]));
    assert_eq!(found(&["--text", "two three", "--field", "id=4"]), json!([4]));
    assert_eq!(found(&["--text", "\"é\"\n"]), json!([6]));
    assert_eq!(found(&["--text", "-- b"]), json!([6]));
    assert!(
        why(&scratch, &["--text", "one", "--limit", "2"]).ok().stderr.contains("more rows fit")
    );
    why(&scratch, &["--text", "site"]).fails(1, &["no row"]);
    why(&scratch, &["--file", "other.jsonl"]).fails(1, &["has not read other.jsonl"]);
}

#[test]
fn each_fate_is_told() {
    let scratch = finished();
    let all = stories(&scratch, &["--file", "in.jsonl", "--limit", "10"]);
    let mut fates: Vec<_> =
        all.iter().map(|it| (it["line"].as_u64().unwrap(), it["fate"].as_str().unwrap())).collect();
    fates.sort();
    let expected =
        ["kept", "dropped", "dropped", "dropped", "dropped", "kept", "rejected", "rejected"];
    assert_eq!(fates, Vec::from_iter((1..).zip(expected)));
    assert_eq!(outcomes(&all[0]), json!(["unchanged", "unchanged", "passed", "passed"]));
    assert_eq!(outcomes(&all[3]), json!(["changed", "changed", "passed", "dropped"]));
    assert_eq!(all[3]["dropped"][0]["kept_line"], 1);
    assert!(
        why(&scratch, &["--line", "4"]).ok().stdout.contains("the row that stayed:\n    id: 1\n")
    );
    assert!(
        why(&scratch, &["--line", "7"]).ok().stdout.starts_with("in.jsonl, line 7: rejected: ")
    );
    assert!(!why(&scratch, &["--line", "6"]).ok().stdout.contains('\u{1b}'));
}

#[test]
fn a_step_shows_its_borderline_rows_first_or_else_those_that_it_changes() {
    let scratch = finished();
    assert_eq!(
        column(&stories(&scratch, &["--step", "words_num_filter"]), "line"),
        json!([2, 3, 5])
    );
    assert_eq!(column(&stories(&scratch, &["--step", "1"]), "line"), json!([2, 4]));
    why(&scratch, &["--step", "word_num_filter"]).fails(2, &["Did you mean `words_num_filter`"]);
    why(&scratch, &["--step", "0"]).fails(2, &["has 4 steps"]);
    assert_eq!(column(&stories(&scratch, &[]), "rows_out"), json!([6, 6, 3, 2]));
}

#[test]
fn it_agrees_with_the_job_far_into_any_kind_of_file() {
    let scratch = Scratch::with("all.jsonl", corpus(1400));
    for name in ["in.jsonl", "in.jsonl.zst", "in.parquet", "in.arrow", "in.csv", "in.json"] {
        let sql = format!(
            "COPY (SELECT id, text FROM 'all.jsonl') TO '{name}';
             CREATE VIEW cleaned AS SELECT id, clean_links(text) AS text FROM '{name}';
             COPY (SELECT * FROM cleaned WHERE text_length_filter(text, min_len => 20) AND id % 2 = 0) TO 'out/o.jsonl'"
        );
        scratch.sql(&sql).ok();
        let story = &stories(&scratch, &["--field", "id=1394"])[0];
        assert_eq!((&story["fate"], &story["row"]["id"]), (&json!("kept"), &json!(1394)), "{name}");
        assert_eq!(outcomes(story), json!(["passed", "changed", "passed"]), "{name}");
        assert_eq!(
            stories(&scratch, &["--text", "example.org/1387 "])[0]["dropped"][0]["step"],
            1,
            "{name}"
        );
    }
}

#[test]
fn it_works_from_another_folder_by_the_recipe_and_writes_nothing() {
    let scratch = finished();
    let side = "process:\n  - words_num_filter: {min_num: 4, stats_export_path: out/side.jsonl}";
    scratch.recipe(side, &[]).ok();
    fs::remove_file(scratch.path("out/side.jsonl")).unwrap();
    let (names, told) = (scratch.names_in("out"), why(&scratch, &["--line", "3"]).ok().stdout);
    assert_eq!(scratch.run(&["why", "--config", "recipe.yaml", "--line", "3"]).ok().stdout, told);
    let mut elsewhere = scratch.command(&["why", "_o.run/", "--line", "3"]);
    assert_eq!(Outcome::of(elsewhere.current_dir(scratch.path("out"))).ok().stdout, told);
    assert_eq!(scratch.names_in("out"), names);
}

#[test]
fn it_does_not_call_a_row_kept_that_the_job_may_not_have_read() {
    let scratch = finished();
    scratch.sql("COPY (SELECT * FROM 'in.jsonl' WHERE id < 3) TO 'p/a.parquet'; COPY (SELECT * FROM 'in.jsonl' WHERE id > 2) TO 'p/b.parquet'").ok();
    for query in [
        "SELECT * FROM 'p' WHERE id > 3",
        "SELECT * FROM 'p' LIMIT 100",
        "SELECT count(*) FROM 'p'",
    ] {
        scratch.sql(&format!("COPY ({query}) TO 'out/o.jsonl'")).ok();
        assert_eq!(stories(&scratch, &["--field", "id=1"])[0]["fate"], "unknown");
    }
}

#[test]
fn the_parts_of_a_split_row_are_told_one_by_one() {
    let scratch = Scratch::with("in.jsonl", "{\"text\": \"abcdefghi\"}\n");
    scratch
        .recipe(
            "process:\n  - text_chunk_mapper: {max_len: 4}\n  - text_length_filter: {min_len: 4}",
            &[],
        )
        .ok();
    let story = &stories(&scratch, &["--line", "1"])[0];
    assert_eq!(
        (&story["fate"], outcomes(story)),
        (&json!("split"), json!(["passed", "passed", "passed", "dropped"]))
    );
}

#[test]
fn inputs_and_records_that_have_changed_or_gone_are_named() {
    let scratch = finished();
    scratch.write("in.jsonl", scratch.read("in.jsonl") + "\n");
    assert!(
        why(&scratch, &["--line", "1"])
            .ok()
            .stderr
            .contains("in.jsonl has changed since the job ran")
    );
    fs::rename(scratch.path("in.jsonl"), scratch.path("moved.jsonl")).unwrap();
    why(&scratch, &["--line", "1"]).fails(1, &["in.jsonl"]);
    let alone = why(&scratch, &["--step", "3"]).ok();
    assert!(
        alone.stderr.contains("only the ledger")
            && alone.stdout.contains("num_words is 10, and max_num is 6")
    );
    scratch.write("out/_o.run/dropped.parquet", "PAR1");
    why(&scratch, &["--step", "3"]).fails(1, &["dropped.parquet"]);
    scratch.write("out/_o.run/job.json", r#"{"version": 2}"#);
    why(&scratch, &[]).fails(1, &["job.json", "later dj-sql"]);
    scratch.recipe(RECIPE, &["--no-ledger", "--dataset_path", "moved.jsonl"]).ok();
    why(&scratch, &[]).fails(1, &["no ledger"]);
    scratch.run(&["why", "nothing.jsonl"]).fails(1, &["no finished job has written nothing.jsonl"]);
}

#[test]
fn a_value_that_depends_on_other_rows_is_the_job_s() {
    let texts = ["a common footer line\nshort", "a common footer line\na text that is long enough"];
    let scratch = Scratch::with("in.jsonl", lines(texts.map(|text| json!({"text": text}))));
    let recipe = "open_tracer: true\nprocess:\n  - document_line_deduplicator: {frequency_threshold: 1}\n  - text_length_filter: {min_len: 10}";
    scratch.recipe(recipe, &[]).ok();
    let way = &stories(&scratch, &["--line", "1"])[0]["steps"];
    assert_eq!((&way[0]["after"], &way[1]["values"]), (&json!("short"), &json!({"text_len": 5})));
    assert_eq!(
        column(&scratch.rows("out/_o.run/trace/sample_trace-text_length_filter.jsonl"), "text"),
        json!(["short"])
    );
    for (predicate, value) in [
        ("QUALIFY rank() OVER (ORDER BY text) < 2", json!([2])),
        ("WHERE length(text) > (SELECT avg(length(text)) FROM 'in.jsonl')", json!([])),
    ] {
        scratch.sql(&format!("COPY (SELECT * FROM 'in.jsonl' {predicate}) TO 'out/o.jsonl'")).ok();
        let both = stories(&scratch, &["--text", "footer"]);
        assert_eq!(column(&both, "fate"), json!(["dropped", "kept"]), "{predicate}");
        assert_eq!(
            both[0]["steps"][0]["values"].as_object().unwrap().values().cloned().collect::<Value>(),
            value
        );
    }
}

#[test]
fn a_bound_that_is_turned_around_or_open_is_told_as_such() {
    let scratch = finished();
    for (arguments, told) in [
        ("reversed_range: true", "min_num is 2, with reversed_range"),
        ("min_num: 3, min_closed_interval: false", "which is itself left out"),
    ] {
        let step =
            format!("process: [clean_links_mapper, words_num_filter: {{min_num: 2, {arguments}}}]");
        scratch.recipe(&step, &[]).ok();
        assert!(why(&scratch, &["--line", "2", "--file", "./in.jsonl"]).ok().stdout.contains(told));
    }
}

#[test]
fn a_job_without_steps_lists_none_as_csv() {
    let scratch = Scratch::with("in.jsonl", "{\"text\": \"a\"}\n");
    scratch.sql("COPY (FROM 'in.jsonl') TO 'o.jsonl'").ok();
    assert_eq!(scratch.run(&["why", "o.jsonl", "--format", "csv"]).ok().stdout, "");
}
