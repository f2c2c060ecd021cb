//! `dj-sql analyze`, and `dj-sql process --dry-run`. The page has [its own tests](crate::report).

use serde_json::{Value, json};

use crate::scratch::{Outcome, Scratch, corpus, lines, parse_lines};

const RECIPE: &str = "process:
  - clean_links_mapper:
  - text_length_filter: {min_len: 20, max_len: 1960}
  - words_num_filter: {min_num: 305}
  - document_deduplicator:
  - specified_numeric_field_filter: {field_key: meta.k, min_value: 2}
  - text_chunk_mapper: {max_len: 1500}
  - text_length_filter: {min_len: 440}";

fn analyze(scratch: &Scratch, yaml: &str, args: &[&str]) -> Outcome {
    scratch.write(
        "recipe.yaml",
        format!("dataset_path: in.jsonl\nexport_path: out/o.jsonl\n{yaml}\n"),
    );
    scratch.run(&[&["analyze", "--config", "recipe.yaml"], args].concat())
}

/// One statistic of each row in a statistics file.
fn statistic(scratch: &Scratch, file: &str, name: &str) -> Vec<Value> {
    scratch.rows(file).iter().map(|row| row["__dj__stats__"][name].clone()).collect()
}

/// Rows whose lengths count from 1.
fn lengths(rows: usize) -> String {
    lines((1..=rows).map(|length| json!({"text": "x".repeat(length)})))
}

#[test]
fn the_funnel_is_the_job_s() {
    let scratch = Scratch::with("in.jsonl", corpus(1200));
    let shown = analyze(&scratch, RECIPE, &[]).ok().stdout;
    assert!(shown.contains("One row cannot be read"), "{shown}");
    scratch.recipe(RECIPE, &[]).ok();
    for (step, number) in scratch.summary()["steps"].as_array().unwrap().iter().zip(1..) {
        let line = shown
            .lines()
            .find_map(|it| it.strip_prefix(&format!("{number} {} ", step["op"].as_str().unwrap())));
        assert_eq!(
            line.unwrap().split_whitespace().next().unwrap().replace(',', ""),
            step["rows_out"].to_string(),
            "{shown}"
        );
    }
}

#[test]
fn steps_after_a_selector_see_its_order_and_sizes_are_the_text_s() {
    let scratch =
        Scratch::with("in.jsonl", lines([1, 2].map(|rank| json!({"text": "same", "rank": rank}))));
    let recipe = "process:
  - topk_specified_field_selector: {field_key: rank, topk: 2}
  - document_deduplicator:
  - specified_numeric_field_filter: {field_key: rank, min_value: 2}";
    let shown = analyze(&scratch, recipe, &[]).ok().stdout;
    assert!(
        shown.contains("keeps 100%: 1 of 1")
            && shown.contains(" 8 B\n")
            && shown.contains(" 4 B\n"),
        "{shown}"
    );
}

#[test]
fn a_statistic_is_of_the_text_at_its_step_and_of_every_row() {
    let scratch = Scratch::with(
        "in.jsonl",
        lines(["ab http://a.org/x", "abcde", "a"].map(|text| json!({"text": text}))),
    );
    let recipe = "percentiles: [0.9]\nprocess:\n  - clean_links_mapper:\n  - text_length_filter: {min_len: 4}\n  - words_num_filter:";
    analyze(&scratch, recipe, &[]).ok();
    let expected =
        [3, 5, 1].map(|length| json!({"__dj__stats__": {"text_len": length, "num_words": 1}}));
    assert_eq!(scratch.rows("out/o_stats.jsonl"), expected);
    assert_eq!(scratch.names_in("out"), ["_o.run", "o_stats.jsonl"]);
    let overall = scratch.read("out/_o.run/analysis/overall.csv");
    assert!(
        overall.contains("\nmean,1.0,3.0\n") || overall.contains("\nmean,3.0,1.0\n"),
        "{overall}"
    );
    assert!(overall.contains("\n90%,"), "{overall}");
    assert_eq!(analyze(&scratch, recipe, &["--format", "csv"]).ok().stdout, overall);
}

#[test]
fn a_finished_job_keeps_its_statistics_file() {
    let (scratch, recipe) =
        (Scratch::with("in.jsonl", lengths(9)), "process:\n  - text_length_filter: {min_len: 8}");
    scratch.recipe(recipe, &[]).ok();
    analyze(&scratch, recipe, &[]).ok();
    assert_eq!(scratch.rows("out/o_stats.jsonl").len(), 2);
    assert_eq!(scratch.rows("out/_o.run/analysis/o_stats.jsonl").len(), 9);
}

#[test]
fn the_sample_is_uniform_over_rows_and_depends_on_the_seed_alone() {
    let (scratch, all) = (Scratch::new(), lengths(2000));
    // The first tenth of the rows has a file to itself, and a hundredth of the bytes.
    let (short, long) = all.split_at(lengths(200).len());
    scratch.write("in/a.jsonl", short);
    scratch.write("in/b.jsonl", long);
    let draw = |args: &[&str]| {
        let args = [&["--dataset_path", "in", "--sample", "500"], args].concat();
        let shown = analyze(&scratch, "process:\n  - text_length_filter:", &args).ok().stdout;
        (statistic(&scratch, "out/o_stats.jsonl", "text_len"), shown)
    };
    let (sample, shown) = draw(&["--seed", "7", "--threads", "1"]);
    assert!(
        ["500", "2,000", "seed 7"].iter().all(|it| shown.lines().next().unwrap().contains(it)),
        "{shown}"
    );
    for tenth in 0..10 {
        let rows = sample.iter().filter(|it| (it.as_u64().unwrap() - 1) / 200 == tenth).count();
        assert!((30..=70).contains(&rows), "{rows} of 500 rows are in tenth {tenth}");
    }
    assert_eq!(draw(&["--seed", "7", "--threads", "3"]).0, sample);
    assert_ne!(draw(&[]).0, sample);
}

#[test]
fn data_needs_no_recipe_and_data_juicer_s_auto_works() {
    let scratch = Scratch::with("some/docs.jsonl", lengths(30));
    assert!(
        scratch.run(&["analyze", "some/docs.jsonl"]).ok().stdout.contains("special_char_ratio")
    );
    assert_eq!(
        scratch.names_in("_docs.run/analysis"),
        ["docs_stats.jsonl", "overall.csv", "overall.md", "report.html"]
    );
    assert_eq!(
        statistic(&scratch, "_docs.run/analysis/docs_stats.jsonl", "text_len"),
        Vec::from_iter(1..=30)
    );
    scratch
        .run(&[
            "analyze",
            "--auto",
            "--dataset_path",
            "some",
            "--auto_num",
            "7",
            "--export_path",
            "a/b.jsonl",
        ])
        .ok();
    assert_eq!(scratch.rows("a/b_stats.jsonl").len(), 7);
    scratch.run(&["analyze", "--auto"]).fails(2, &["name the data"]);
    scratch.run(&["analyze", "some", "--text_keys", "body"]).fails(1, &["no column `body`"]);
    scratch.write("empty.jsonl", "");
    scratch.run(&["analyze", "empty.jsonl", "-o", "elsewhere"]).ok();
    assert_eq!(scratch.read("elsewhere/empty_stats.jsonl"), "");
}

#[track_caller]
fn estimate(scratch: &Scratch, yaml: &str, args: &[&str]) -> Value {
    parse_lines(
        &scratch.recipe(yaml, &[&["--dry-run", "--format", "jsonl"], args].concat()).ok().stdout,
    )
    .remove(0)
}

#[test]
fn a_dry_run_foresees_the_job_and_writes_nothing() {
    let scratch = Scratch::with("in.jsonl", corpus(3000));
    let recipe = "process:\n  - clean_links_mapper:\n  - words_num_filter: {min_num: 305, stats_export_path: side/s.jsonl}";
    let (exact, sampled) =
        (estimate(&scratch, recipe, &[]), estimate(&scratch, recipe, &["--sample", "600"]));
    assert_eq!(scratch.names_in(""), ["in.jsonl", "recipe.yaml"]);
    scratch.recipe(recipe, &[]).ok();
    let ([read, kept, _, rejected], bytes) = (
        scratch.totals(),
        scratch.read("out/o.jsonl").len() + scratch.read("out/o_stats.jsonl").len(),
    );
    assert_eq!(
        ["rows", "kept", "rejected", "output_bytes"].map(|key| exact[key].as_u64().unwrap()),
        [read, kept, rejected, bytes as u64]
    );
    assert_eq!(sampled["sample"]["read"], 600);
    for key in ["kept", "output_bytes"] {
        assert!(
            (0.9..1.1).contains(&(sampled[key].as_f64().unwrap() / exact[key].as_f64().unwrap())),
            "{sampled}"
        );
    }
}

#[test]
fn a_dry_run_fails_where_the_job_would() {
    let scratch = Scratch::with("in.jsonl", corpus(600));
    let dry = |yaml| scratch.recipe(yaml, &["--dry-run"]);
    dry("process:\n  - flagged_words_filter:").fails(1, &["flagged_words"]);
    dry("text_keys: body").fails(1, &["no column `body`"]);
    dry("skip_op_error: false").fails(1, &["skip_op_error is false"]);
    scratch
        .recipe("", &["--dry-run", "--max-rejected", "0.1%"])
        .fails(1, &["0.33%", "max_rejected"]);
    scratch.write("bad.jsonl", "{\"text\": null}\n{\n");
    dry("dataset_path: bad.jsonl").fails(1, &["every row"]);
    scratch.write("out", "a file");
    dry("").fails(1, &["out is a file"]);
    let scratch = Scratch::with("in.jsonl", corpus(100));
    let warned = scratch
        .recipe("process:\n  - document_deduplicator:", &["--dry-run", "--sample", "50"])
        .ok()
        .stdout;
    assert!(warned.contains("Step 1, document_deduplicator, compares rows"), "{warned}");
}
