//! Jobs that are killed, and go on from their checkpoints.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::machine::{Machine, texts};
use crate::scratch::{Outcome, RECORDS, Scratch, column, corpus};

const CHECKPOINT: &str = "out/_o.run/o.jsonl.checkpoint";
const CLEAN: &str = "SELECT * REPLACE (clean_links(text) AS text) FROM 'in' WHERE text_length_filter(text, min_len => 20)";

/// Small files, and among them two of several batches, of which one is compressed.
pub fn inputs() -> Scratch {
    let (scratch, all) = (Scratch::new(), corpus(1500));
    let lines: Vec<&str> = all.split_inclusive('\n').collect();
    scratch.write("in/10-large.jsonl", lines[..600].concat());
    for (index, part) in lines[600..1000].chunks(20).enumerate() {
        scratch.write(&format!("in/{index:02}.jsonl"), part.concat());
    }
    scratch.write(
        "in/15-packed.jsonl.zst",
        zstd::encode_all(lines[1000..].concat().as_bytes(), 1).unwrap(),
    );
    scratch
}

/// All that a job has left, but for its times.
fn results(scratch: &Scratch) -> (BTreeMap<String, Vec<u8>>, Vec<String>, [u64; 4]) {
    let mut names: Vec<_> =
        scratch.names_in("out").into_iter().filter(|it| it != "_o.run").collect();
    names.extend(["rejected.jsonl", "dropped.parquet"].map(|name| format!("_o.run/{name}")));
    assert!(scratch.names_in("out/_o.run").iter().all(|name| !name.contains("checkpoint")));
    let read = |name: String| (name.clone(), fs::read(scratch.path("out").join(name)).unwrap());
    (names.into_iter().map(read).collect(), scratch.steps(), scratch.totals())
}

/// The rows that a job says it did not read again.
fn skipped(outcome: &Outcome) -> u64 {
    let count = outcome.stderr.split_once(", after ").and_then(|(_, rest)| rest.split(' ').next());
    count.map_or(0, |count| count.parse().unwrap())
}

/// Kills the job at seeded moments. Each time, what it then finishes must equal a plain run's.
fn kill_often(scratch: &Scratch, args: &[&str], kills: usize) {
    kill_until(scratch, args, kills, &mut false);
}

/// It goes on beyond `kills` until some job `has_skipped` rows.
pub fn kill_until(scratch: &Scratch, args: &[&str], kills: usize, has_skipped: &mut bool) {
    scratch.run(args).ok();
    let (expected, args) = (results(scratch), [args, &["--resume"]].concat());
    // With many cores, the job could be over before its first record.
    let on = |threads| [&args[..], &["--threads", threads]].concat();
    let started = Instant::now();
    scratch.run(&on("2")).ok();
    let (mut duration, mut random) = (started.elapsed(), 0x9e37_79b9_7f4a_7c15_u64);
    assert!(results(scratch) == expected, "a run with a checkpoint differs");
    let mut killed = 0;
    while killed < kills || !*has_skipped {
        assert!(killed < 10 * kills.max(5), "no run has gone on from a checkpoint");
        fs::remove_dir_all(scratch.path("out")).unwrap();
        // Every other job is killed again after it has resumed.
        for _ in 0..1 + killed % 2 {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let mut child = scratch.command(&on("2")).stderr(Stdio::null()).spawn().unwrap();
            sleep(duration.mul_f64((random >> 40) as f64 / f64::from(1 << 24)));
            child.kill().unwrap();
            match child.wait().unwrap().code() {
                None => killed += 1,
                Some(0) => duration = duration.mul_f64(0.9),
                code => panic!("the job ended with {code:?}"),
            }
        }
        let outcome = scratch.run(&on(["1", "2", "3"][killed % 3])).ok();
        assert!(
            !outcome.stderr.contains("afresh") || outcome.stderr.contains("is missing"),
            "{}",
            outcome.stderr
        );
        *has_skipped |= skipped(&outcome) > 0;
        assert!(results(scratch) == expected, "after kill {killed}: {}", outcome.stderr);
    }
}

#[test]
fn a_recipe_with_a_deduplicator_gives_the_same_bytes_wherever_it_is_killed() {
    let scratch = inputs();
    scratch.write(
        "recipe.yaml",
        "dataset_path: in\nexport_path: out/o.jsonl\nprocess:
  - clean_links_mapper:
  - text_length_filter: {min_len: 20}
  - document_deduplicator:
  - words_num_filter: {min_num: 405}",
    );
    kill_often(&scratch, &["process", "--config", "recipe.yaml"], 24);
}

#[test]
fn so_does_one_that_reads_its_files_twice_for_lack_of_memory() {
    let sql = "COPY (FROM dedup_simhash('in', keep_max => id)) TO 'out/o.parquet'";
    kill_often(&inputs(), &["-c", sql, "--memory-limit", "8M"], 5);
}

#[test]
fn compressed_shards_go_on_in_the_middle_of_a_file() {
    let sql = "COPY (FROM files(['in', 'in', 'in', 'in', 'in'])) TO 'out/o.json.zst' OPTIONS (shard_size '3MB')";
    kill_often(&inputs(), &["-c", sql], 5);
}

#[test]
fn parquet_is_the_same_after_chunking_a_sort_and_a_file_on_the_side() {
    let scratch = inputs();
    scratch.sql("COPY (FROM 'in') TO 'columns/c.parquet' OPTIONS (shard_size '1MB')").ok();
    let sql = "COPY (
        WITH chunks AS (FROM text_chunk_mapper((SELECT * FROM 'columns' WHERE id % 3 > 0), max_len => 900)),
             copied AS (FROM tee((SELECT * FROM chunks ORDER BY id % 5, id, text), 'out/side.csv'))
        SELECT *, num_words(text) AS words FROM copied) TO 'out/o.parquet'";
    kill_often(&scratch, &["-c", sql], 5);
}

/// Kills the job once one of its records `is_far_enough`.
fn kill_when(scratch: &Scratch, command: &mut Command, is_far_enough: fn(&Value) -> bool) {
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    let has_progress = |name: String| {
        let text = fs::read(scratch.path(CHECKPOINT).join(&name)).unwrap_or_default();
        let record: Value = serde_json::from_slice(&text).unwrap_or_default();
        name.ends_with(".json") && is_far_enough(&record)
    };
    while !scratch.names_in(CHECKPOINT).into_iter().any(has_progress) {
        assert_eq!(child.try_wait().unwrap(), None);
        sleep(Duration::from_millis(5));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
}

#[test]
fn a_model_does_not_run_again_on_rows_that_are_done() {
    // One batch of the file, with a bad line that must be counted once.
    let machine =
        Machine::new(Scratch::with("in.jsonl", "bad\n".to_owned() + &texts(1200)), "40960");
    // With that much memory each, they take turns.
    for memory in [8, 30] {
        let model = |dtype| {
            format!(
                "embed(text, batch_size => 10, memory => {memory}, dtype => '{dtype}')[1] AS {dtype}"
            )
        };
        let sql = format!(
            "COPY (SELECT id, {}, {} FROM 'in.jsonl') TO 'out/o.jsonl'",
            model("float32"),
            model("float16")
        );
        Outcome::of(&mut machine.command(&["-c", &sql])).ok();
        let (expected, args) = (results(&machine.scratch), ["-c", &sql, "--resume"]);
        kill_when(&machine.scratch, machine.command(&args).env("STAND_IN", "micros=10000"), |it| {
            it["rows_read"].as_u64() > Some(0)
        });
        let done = skipped(&Outcome::of(&mut machine.command(&args)).ok());
        assert!((1..1201).contains(&done) && results(&machine.scratch) == expected);
        assert_eq!(machine.counts("rows"), [1201 - done]);
    }
}

#[test]
fn a_model_goes_on_within_a_batch_of_columns_or_of_a_deduplicator() {
    let machine = Machine::with_texts(1200, "40960");
    machine.scratch.sql("COPY (FROM 'in.jsonl') TO 'in.parquet'").ok();
    for source in ["'in.parquet'", "dedup_exact('in.jsonl')"] {
        let sql = format!(
            "COPY (SELECT id, embed(text, batch_size => 10)[1] AS it FROM {source}) TO 'out/o.jsonl'"
        );
        Outcome::of(&mut machine.command(&["-c", &sql])).ok();
        let (expected, args) = (results(&machine.scratch), ["-c", &sql, "--resume"]);
        let mut slow = machine.command(&args);
        kill_when(&machine.scratch, slow.env("STAND_IN", "micros=10000"), |it| {
            it["written"][0]["filled"].as_u64() > Some(0)
        });
        Outcome::of(&mut machine.command(&args)).ok();
        assert!(machine.counts("rows")[0] < 1200 && results(&machine.scratch) == expected);
    }
}

/// Leaves the checkpoint of a job that has done all its work, and has then failed.
fn fail_at_the_end(scratch: &Scratch, sql: &str) {
    scratch.run(&["-c", sql, "--resume", "--max-rejected", "0"]).fails(1, &["max_rejected"]);
}

#[test]
fn a_finished_deduplicator_does_not_run_again() {
    let (scratch, sql) = (inputs(), format!("COPY (FROM dedup_exact(({CLEAN}))) TO 'out/o.jsonl'"));
    fail_at_the_end(&scratch, &sql);
    let seconds = |name: &str| {
        let summary: Value = serde_json::from_str(&scratch.read(name)).unwrap();
        summary["steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["seconds"].clone())
            .collect::<Vec<_>>()
    };
    let before = seconds("out/_o.run/summary.json");
    assert_eq!(skipped(&scratch.run(&["-c", &sql, "--resume"]).ok()), 1500);
    assert_eq!((seconds("summary.json"), before.len()), (before, 3));
}

#[test]
fn a_change_is_named_and_nothing_stale_is_used() {
    let scratch =
        Scratch::with("in/a.jsonl", "{\"text\": \"the cat\"}\nbad\n{\"text\": \"a dog\"}\n");
    let list =
        |word: &str| scratch.write("lists/stopwords.json", json!({"en": [word]}).to_string());
    let sql = |banned: &str, least: f64| {
        format!(
            "CREATE TABLE banned AS VALUES ('{banned}');
             COPY (SELECT * FROM dedup_exact((SELECT * FROM 'in' WHERE text NOT IN (SELECT * FROM banned)
                   AND stopwords_filter(text, stopwords_dir => 'lists', min_ratio => {least}))) ORDER BY text) TO 'out/o.jsonl'"
        )
    };
    let in_place = || {
        let (path, text) = (scratch.path("in/a.jsonl"), scratch.read("in/a.jsonl"));
        let time = fs::metadata(&path).unwrap().modified().unwrap();
        fs::write(&path, text.replace("cat", "cow")).unwrap();
        fs::File::open(&path).unwrap().set_modified(time).unwrap();
    };
    let damage = |name: &str, text: &str| scratch.write(&format!("{CHECKPOINT}/{name}"), text);
    let cut_spools = || {
        scratch
            .names_in(CHECKPOINT)
            .iter()
            .filter(|it| it.ends_with(".part"))
            .for_each(|it| damage(it, ""))
    };
    let usual = sql("x", 0.4);
    type Change<'a> = &'a dyn Fn();
    let cases: [(Change<'_>, String, &str, &[&str]); 7] = [
        (&|| {}, sql("x", 0.0), "changed, at stopwords_filter", &["a dog", "the cat"]),
        (&|| {}, sql("the cat", 0.4), "a table that it reads", &[]),
        (&|| list("a"), usual.clone(), "lists/stopwords.json has changed", &["a dog"]),
        (&in_place, usual.clone(), "input in/a.jsonl has changed", &["the cow"]),
        (&|| damage("manifest.json", "{"), usual.clone(), "damaged", &["the cow"]),
        (&cut_spools, usual.clone(), "cut short", &["the cow"]),
        (
            &|| scratch.write("in/b.jsonl", "{\"text\": \"the end\"}"),
            usual.clone(),
            "in/b.jsonl is new",
            &["the cow", "the end"],
        ),
    ];
    for (change, sql, named, texts) in cases {
        list("the");
        fail_at_the_end(&scratch, &usual);
        change();
        let said = scratch.run(&["-c", &sql, "--resume"]).ok().stderr;
        assert!(said.contains("starting afresh") && said.contains(named), "{said}");
        assert_eq!(column(&scratch.rows("out/o.jsonl"), "text"), json!(texts));
    }
}

#[test]
fn a_recipe_that_had_to_start_again_for_a_late_field_is_resumed() {
    let scratch = Scratch::with("in.jsonl", corpus(2000) + "{\"text\": \"a\", \"images\": []}\n");
    let recipe = "use_checkpoint: true\nprocess: [document_deduplicator]";
    let first = scratch.recipe(recipe, &["--max-rejected", "0"]);
    assert!(first.stderr.contains("starts again") && first.code == Some(1), "{}", first.stderr);
    assert_eq!(skipped(&scratch.recipe(recipe, &[]).ok()), 2001);
    assert!(
        scratch.recipe(recipe, &["--print-sql"]).ok().stdout.starts_with("SET dj.resume = true;")
    );
}

#[test]
fn a_job_without_the_flag_removes_the_checkpoint_that_it_has_made_useless() {
    let (scratch, sql) = (inputs(), "COPY (FROM dedup_exact('in')) TO 'out/o.jsonl'");
    fail_at_the_end(&scratch, sql);
    scratch.write(&format!("{CHECKPOINT}/notes.txt"), "mine");
    assert_eq!(skipped(&scratch.run(&["-c", sql]).ok()), 0);
    assert_eq!(scratch.names_in(CHECKPOINT), ["notes.txt"]);
}

#[test]
fn a_file_on_the_side_has_the_rows_that_were_drawn_before_the_stop() {
    let (scratch, sql) = (inputs(), "COPY (
        WITH drawn AS (SELECT * FROM 'in' WHERE id IN (SELECT value FROM range(900)) ORDER BY random() LIMIT 9)
        SELECT id, num_words(text) AS words FROM tee(drawn, 'side.jsonl')) TO 'out/o.jsonl'");
    fail_at_the_end(&scratch, sql);
    assert!(skipped(&scratch.run(&["-c", sql, "--resume"]).ok()) > 0);
    let ids = |name| column(&scratch.rows(name), "id");
    assert_eq!(ids("side.jsonl"), ids("out/o.jsonl"));
}

#[test]
fn a_job_that_rejects_every_row_keeps_no_checkpoint() {
    let scratch = Scratch::with("in.jsonl", "{\"text\": null}");
    scratch.recipe("process: [document_deduplicator]", &["--resume"]).fails(1, &["every row"]);
    assert_eq!(scratch.names_in("out/_o.run"), RECORDS);
}

#[test]
fn outputs_with_one_name_and_one_run_folder_keep_their_own_records() {
    let scratch = Scratch::with("in.jsonl", corpus(520));
    let sql = |folder: &str, size: &str| {
        format!(
            "COPY (FROM dedup_exact('in.jsonl')) TO '{folder}/o.jsonl' OPTIONS (run_folder 'work', shard_size '{size}')"
        )
    };
    scratch.sql(&sql("en", "100KB")).ok();
    fail_at_the_end(&scratch, &sql("en", "9MB"));
    scratch.sql(&sql("de", "100KB")).ok();
    assert_eq!(skipped(&scratch.run(&["-c", &sql("en", "9MB"), "--resume"]).ok()), 520);
    assert_eq!(scratch.names_in("en"), ["o-00-of-01.jsonl"]);
}
