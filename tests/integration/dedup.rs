//! The deduplicators, from SQL to their output.

use std::collections::HashMap;
use std::fs;

use dj_sql::datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use serde_json::{Value, json};

use crate::machine::Machine;
use crate::scratch::{Scratch, column, corpus, parse_lines};

/// A seeded source of numbers.
struct Chance(u64);

impl Chance {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn words(&mut self, count: usize) -> Vec<String> {
        (0..count).map(|_| format!("w{}", self.below(1 << 30))).collect()
    }
}

fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

/// Texts of which many are edits of earlier ones, so that clusters are chains.
fn edited(rows: usize) -> Vec<Value> {
    let (mut chance, mut texts) = (Chance(7), Vec::<Vec<String>>::new());
    for id in 0..rows {
        let mut text = if id > 0 && chance.below(2) == 0 {
            texts[chance.below(id)].clone()
        } else {
            chance.words(90)
        };
        for _ in 0..chance.below(3) {
            let at = chance.below(90);
            text[at] = chance.words(1).concat();
        }
        texts.push(text);
    }
    let text = |words: &Vec<String>| {
        words.chunks(30).map(|line| line.join(" ")).collect::<Vec<_>>().join("\n")
    };
    let row = |(id, words)| json!({"id": id, "text": text(words), "score": (id % 11 > 0).then_some(id * 37 % 5)});
    texts.iter().enumerate().map(row).collect()
}

/// The first row of each row's cluster, by comparing every pair.
fn brute_force<T>(signatures: &[T], are_alike: impl Fn(&T, &T) -> bool) -> Vec<usize> {
    let mut firsts: Vec<usize> = (0..signatures.len()).collect();
    for (a, b) in (0..signatures.len()).flat_map(|b| (0..b).map(move |a| (a, b))) {
        if firsts[a] != firsts[b] && are_alike(&signatures[a], &signatures[b]) {
            let (low, high) = (firsts[a].min(firsts[b]), firsts[a].max(firsts[b]));
            firsts.iter_mut().filter(|first| **first == high).for_each(|first| *first = low);
        }
    }
    firsts
}

fn query_with(scratch: &Scratch, options: &str, sql: &str) -> Vec<Value> {
    let args: Vec<&str> =
        options.split_whitespace().chain(["--format", "jsonl", "-c", sql]).collect();
    parse_lines(&scratch.run(&args).ok().stdout)
}

/// With the second and third, signatures spill and the files are read twice.
const OPTIONS: [&str; 3] = ["", "--threads 1 --memory-limit 1M", "--threads 5 --memory-limit 2M"];

#[test]
fn each_method_equals_brute_force_for_any_threads_and_memory() {
    let rows = edited(900);
    let scratch = Scratch::with("in.jsonl", lines(rows.clone()));
    let signed = scratch.query("SELECT minhash(text) AS min, simhash(text) AS sim FROM 'in.jsonl'");
    let mins: Vec<Vec<u32>> = serde_json::from_value(column(&signed, "min")).unwrap();
    let sims: Vec<u64> = serde_json::from_value(column(&signed, "sim")).unwrap();
    let share_a_band =
        |a: &Vec<u32>, b: &Vec<u32>| a.chunks(10).zip(b.chunks(10)).take(25).any(|(a, b)| a == b);
    let equal =
        |a: &[u32], b: &[u32]| a.iter().zip(b).filter(|(a, b)| a == b).count() as f64 / 256.0;
    for (call, firsts) in [
        ("dedup_exact('in.jsonl'", brute_force(&rows, |a, b| a["text"] == b["text"])),
        ("dedup_minhash('in.jsonl'", brute_force(&mins, share_a_band)),
        (
            "dedup_simhash('in.jsonl', hamming_distance => 5",
            brute_force(&sims, |a, b| (a ^ b).count_ones() <= 5),
        ),
        (
            "dedup_minhash('in.jsonl', num_bands => 25, num_rows_per_band => 10, jaccard_threshold => 0.85, verify => true",
            brute_force(&mins, |a, b| share_a_band(a, b) && equal(a, b) >= 0.85),
        ),
    ] {
        let firsts = &firsts;
        let members =
            |id: usize| (0..firsts.len()).filter(move |other| firsts[*other] == firsts[id]);
        let best = |id| members(id).min_by_key(|it| std::cmp::Reverse(rows[*it]["score"].as_u64()));
        let flags = |id| json!({"cluster_id": firsts[id], "cluster_size": members(id).count(), "is_duplicate": best(id) != Some(id)});
        let flagged: Vec<Value> = (0..rows.len()).map(flags).collect();
        let kept: Vec<Value> =
            (0..rows.len()).filter(|id| firsts[*id] == *id).map(|id| rows[id].clone()).collect();
        assert!((400..850).contains(&kept.len()), "{call}: {}", kept.len());
        for options in OPTIONS {
            assert!(
                query_with(&scratch, options, &format!("FROM {call})")) == kept,
                "{call} {options}"
            );
            let sql = format!(
                "SELECT * EXCEPT (id, text, score) FROM {call}, flag => true, keep_max => score)"
            );
            assert!(query_with(&scratch, options, &sql) == flagged, "{call} {options}");
        }
    }
}

#[test]
fn frequent_lines_go_from_every_row_for_any_threads_and_memory() {
    let mut rows = edited(900);
    let scratch = Scratch::with("in.jsonl", lines(rows.clone()));
    let mut counts = HashMap::<String, usize>::new();
    for line in rows.iter().flat_map(|row| row["text"].as_str().unwrap().lines()) {
        *counts.entry(line.to_owned()).or_default() += 1;
    }
    for row in &mut rows {
        let kept = row["text"].as_str().unwrap().lines().filter(|line| counts[*line] <= 3);
        row["text"] = kept.collect::<Vec<_>>().join("\n").into();
    }
    assert!(rows.iter().any(|row| row["text"] == ""));
    for options in OPTIONS {
        assert!(
            query_with(&scratch, options, "FROM dedup_lines('in.jsonl', frequency_threshold => 3)")
                == rows
        );
    }
}

#[test]
fn planted_pairs_are_found_as_often_as_the_curve_says_and_no_others() {
    const PAIRS: usize = 300;
    let (mut chance, shares) = (Chance(1), [40, 55, 65, 72, 80, 90]);
    let mut rows = Vec::new();
    for shared in shares.iter().flat_map(|shared| [*shared; PAIRS]) {
        let words = chance.words(100);
        let (first, second) = (&words[..(100 + shared) / 2], &words[(100 + shared) / 2 - shared..]);
        rows.extend([first, second].map(|words| json!({"text": words.join(" ")})));
    }
    let scratch = Scratch::with("in.jsonl", lines(rows));
    let found = scratch
        .query("SELECT cluster_id FROM dedup_minhash('in.jsonl', window_size => 1, flag => true)");
    let pairs: Vec<usize> =
        found.iter().map(|row| row["cluster_id"].as_u64().unwrap() as usize).collect();
    assert!(pairs.iter().enumerate().all(|(row, first)| first / 2 == row / 2));
    for (shared, firsts) in shares.iter().zip(pairs.chunks(2 * PAIRS)) {
        let recall =
            firsts.chunks(2).filter(|pair| pair[0] == pair[1]).count() as f64 / PAIRS as f64;
        let curve = 1.0 - (1.0 - (*shared as f64 / 100.0).powi(10)).powi(25);
        let allowed = 3.5 * (curve * (1.0 - curve) / PAIRS as f64).sqrt() + 0.005;
        assert!((recall - curve).abs() < allowed, "at {shared}%: {recall}, not {curve}");
    }
}

#[test]
fn short_texts_stay_distinct_unless_merged_and_unspaced_ones_get_a_notice() {
    let unspaced = |start: &str| format!("{start}{}", "今天的天气很好我们去公园散步".repeat(30));
    let texts = ["one".into(), "two".into(), "one".into(), unspaced("甲"), unspaced("乙")];
    let rows = texts.iter().enumerate().map(|(id, text)| json!({"id": id, "text": text}));
    let scratch = Scratch::with("in.jsonl", lines(rows));
    for method in ["minhash", "simhash"] {
        let outcome = scratch.sql(&format!("FROM dedup_{method}('in.jsonl')")).ok();
        assert_eq!(column(&parse_lines(&outcome.stdout), "id"), json!([0, 1, 3, 4]));
        assert!(outcome.stderr.contains("character"), "{}", outcome.stderr);
        assert_eq!(
            scratch
                .query(&format!("FROM dedup_{method}('in.jsonl', short_texts => 'merge')"))
                .len(),
            1
        );
    }
}

#[test]
fn new_data_against_saved_signatures_keeps_what_one_run_over_all_would() {
    let (rows, scratch) = (edited(600), Scratch::new());
    for method in ["exact", "minhash", "simhash"] {
        for (name, part) in ["a", "b", "c"].iter().zip(rows.chunks(200)) {
            scratch.write(&format!("all/{name}.jsonl"), lines(part.to_vec()));
        }
        let expected =
            scratch.query(&format!("SELECT * FROM dedup_{method}('all') WHERE id >= 400"));
        for name in ["a", "b"] {
            scratch.query(&format!("SELECT count(*) FROM dedup_{method}('all/{name}.jsonl', save_signatures => '{name}.sig')"));
            fs::remove_file(scratch.path(&format!("all/{name}.jsonl"))).unwrap();
        }
        let new =
            format!("SELECT * FROM dedup_{method}('all/c.jsonl', against => ['a.sig', 'b.sig']");
        assert!(scratch.query(&format!("{new})")) == expected, "{method}");
        assert_eq!(scratch.totals()[0], 200);
        let old =
            scratch.query(&format!("{new}, flag => true, keep_max => id) WHERE cluster_id < 0"));
        assert!(!old.is_empty() && old.iter().all(|row| row["is_duplicate"] == true));
    }
    let fails =
        |call: &str, words: &[&str]| scratch.sql(&format!("SELECT * FROM {call}")).fails(1, words);
    fails("dedup_simhash('all', window_size => 3, against => 'a.sig')", &["a.sig", "window_size"]);
    fails("dedup_minhash('all', against => 'a.sig')", &["a.sig", "algorithm"]);
    fails("dedup_simhash('all', against => 'all/c.jsonl')", &["c.jsonl"]);
    fails("dedup_simhash('all', against => 'a.sig', save_signatures => './a.sig')", &["replace"]);
    fails("dedup_simhash('all', save_signatures => 'all/c.jsonl')", &["named like data"]);
    fails("dedup_exact('all', save_signatures => 'new.sig') WHERE 1 / (id - id) > 0", &["zero"]);
    assert!(!scratch.path("new.sig").exists());
    scratch.write("notes.md", "mine");
    fails("dedup_exact('all', save_signatures => 'notes.md')", &["does not hold signatures"]);
    fails(
        "dedup_exact(dedup_simhash('all', against => 'a.sig'), save_signatures => 'a.sig')",
        &["replace"],
    );
    fails(
        "dedup_exact(dedup_exact('all', save_signatures => 'c.sig'), save_signatures => 'c.sig')",
        &["also writes"],
    );
    fails(
        "decontaminate('all', dedup_exact('all', save_signatures => 'c.sig'))",
        &["within a benchmark"],
    );
}

#[test]
fn reading_the_files_again_gives_the_same_output_and_accounts() {
    let scratch = Scratch::with("set/a.jsonl", corpus(1500));
    scratch.write("set/b.jsonl", corpus(1200));
    scratch.sql("COPY 'set' TO 'set.parquet'").ok();
    for source in ["set", "set.parquet"] {
        let sql = format!(
            "COPY (WITH good AS (SELECT * REPLACE (clean_links(text) AS text), num_words(text) AS n
                                 FROM '{source}' WHERE require_text(text) AND (id < 300 OR id > 1100))
                   FROM dedup_simhash(dedup_exact(good), keep_hashes => true, keep_min => n)) TO 'o.jsonl'"
        );
        let run = |options: &str| {
            let plan = query_with(&scratch, options, &format!("EXPLAIN {sql}"));
            query_with(&scratch, options, &sql);
            let rereads = plan[1]["plan"].as_str().unwrap().matches("read the files again").count();
            (
                rereads,
                (scratch.read("o.jsonl"), scratch.read("_o.run/rejected.jsonl"), scratch.steps()),
            )
        };
        let (copied, reread) = (run(""), run("--memory-limit 1M --temp-dir spill"));
        assert!(copied.0 == 0 && copied.1 == reread.1, "{source}");
        assert!(source != "set" || reread.0 == 2);
    }
    assert!(scratch.names_in("spill").is_empty());
    scratch.run(&["--temp-dir", "o.jsonl/x", "-c", "SELECT 1"]).fails(1, &["o.jsonl/x"]);
}

#[tokio::test]
async fn a_file_that_changes_between_the_two_reads_fails_the_job() {
    let scratch = Scratch::with("in.jsonl", lines(edited(5000)));
    let engine = dj_sql::Engine::builder().threads(1).memory_limit(1 << 20).build().unwrap();
    let sql = format!("FROM dedup_exact('{}')", scratch.path("in.jsonl").display());
    let mut batches = engine.sql(&sql).await.unwrap().execute_stream().await.unwrap();
    batches.try_next().await.unwrap();
    scratch.write("in.jsonl", lines(edited(5000)).replace('w', "v"));
    let error = batches.try_collect::<Vec<_>>().await.unwrap_err().to_string();
    assert!(error.contains("changed while"), "{error}");
}

#[test]
fn the_best_row_is_chosen_by_numbers_times_or_short_texts() {
    let scratch = Scratch::new();
    let kept = |values: &str, choice: &str| {
        let sql = format!(
            "SELECT n FROM dedup_exact((SELECT 'a' AS text, * FROM (VALUES {values}) AS t(n, v)), {choice} => v)"
        );
        scratch.sql(&sql)
    };
    for (values, least, most) in [
        ("(0, NULL), (1, -2), (2, 9007199254740993), (3, 9007199254740992), (4, -2)", 1, 2),
        ("(0, 'NaN'::double), (1, 0.5), (2, -0.5)", 2, 1),
        ("(0, NULL), (1, '2024-01'), (2, '2024-01-02'), (3, '2023-12-31')", 3, 2),
        ("(0, NULL), (1, '')", 1, 1),
        ("(0, DATE '2024-01-02'), (1, DATE '2020-05-05')", 1, 0),
    ] {
        assert_eq!(parse_lines(&kept(values, "keep_min").ok().stdout), [json!({"n": least})]);
        assert_eq!(parse_lines(&kept(values, "keep_max").ok().stdout), [json!({"n": most})]);
    }
    kept("(0, repeat('x', 40))", "keep_max").fails(1, &["dedup_exact", "32 bytes"]);
    kept("(0, [1])", "keep_max").fails(1, &["a number, a time or a text"]);
    scratch.sql("FROM dedup_lines((SELECT 'a' AS text), flag => true)").fails(1, &["`flag`"]);
}

#[test]
fn ray_s_names_run_the_same_code_with_a_notice() {
    let scratch = Scratch::with("in.jsonl", lines(edited(100)));
    for (name, own) in [
        ("ray_bts_minhash_deduplicator: {union_threshold: 9}", "minhash"),
        ("ray_document_deduplicator: ", "exact"),
    ] {
        let outcome = scratch.recipe(&format!("process: [{name}]"), &[]).ok();
        assert!(outcome.stderr.contains("note: ray_"), "{}", outcome.stderr);
        assert_eq!(
            scratch.rows("out/o.jsonl"),
            scratch.query(&format!("FROM dedup_{own}('in.jsonl')"))
        );
    }
}

#[test]
fn minhash_on_cuda_gives_the_same_bits_through_the_device_executor() {
    let machine = Machine::new(
        Scratch::with("in.jsonl", lines(edited(300)) + "{\"text\": null}\n"),
        "4096 8192",
    );
    machine.compile_driver(&["tests/stand-ins/kernels.cpp"]);
    let machine = machine.with("STAND_IN_MAX_ALLOCATION", "30000");
    let sql = |arguments: &str| {
        format!(
            "SELECT id, minhash(text{arguments}) AS signature FROM dedup_minhash('in.jsonl'{arguments})"
        )
    };
    let on_cpu = machine.query("", &sql(""));
    assert!(!machine.scratch.path("launches.log").exists());
    assert!(machine.query("", &sql(", accelerator => 'cuda'")) == on_cpu);
    assert!(
        machine.counts("rows").iter().all(|rows| *rows > 0)
            && machine.scratch.path("launches.log").exists()
    );
    assert_eq!(machine.counts("rows").iter().sum::<u64>(), 300);
    assert!(machine.counts("retries").iter().sum::<u64>() > 0);
}

#[tokio::test]
async fn signatures_are_functions_on_a_stock_session() {
    let session = SessionContext::new();
    dj_sql::register_operators(&session).unwrap();
    let sql = "SELECT simhash('A b') = simhash('a  B') AND simhash('a') <> simhash('b') AND simhash(NULL) IS NULL
                      AND cardinality(minhash('a')) = 256";
    let rows = session.sql(sql).await.unwrap().collect().await.unwrap();
    assert_eq!(arrow::util::display::array_value_to_string(rows[0].column(0), 0).unwrap(), "true");
}
