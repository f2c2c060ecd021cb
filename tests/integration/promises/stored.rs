//! Run folders, signatures and replies that an earlier build has stored.

use std::time::Duration;

use serde_json::{Value, json};

use super::samples::{FROM_THE_CACHE, LLM, inputs, restore, set_modified};
use crate::scratch::{Scratch, column, parse_lines};

fn finished() -> Scratch {
    let scratch = inputs();
    restore(&scratch, "v1/finished", "out");
    // Its job ran in another folder, which must not be looked into.
    let mut job: Value = serde_json::from_str(&scratch.read("out/_o.run/job.json")).unwrap();
    job["folder"] = json!(scratch.path(""));
    scratch.write("out/_o.run/job.json", job.to_string());
    scratch
}

#[test]
fn why_reads_a_run_folder_of_version_1() {
    let scratch = finished();
    let why = |args: &[&str]| {
        let outcome =
            scratch.run(&[&["why", "out/o.jsonl", "--format", "jsonl"], args].concat()).ok();
        assert!(!outcome.stderr.contains("changed"), "{}", outcome.stderr);
        parse_lines(&outcome.stdout)
    };
    let steps = why(&[]);
    assert_eq!(column(&steps, "op"), json!(["words_num_filter", "document_deduplicator"]));
    assert_eq!(column(&steps, "rows_out"), json!([6, 4]));
    let rows = why(&["--text", " ", "--limit", "10"]);
    let fates = ["kept", "dropped", "kept", "dropped", "kept", "dropped", "kept"];
    assert_eq!(column(&rows, "fate"), json!(fates));
    let bad = why(&["--file", "in/a.jsonl", "--line", "3"]);
    assert_eq!(column(&bad, "fate"), json!(["rejected"]));
    assert!(bad[0].to_string().contains("expected a key in double quotes"), "{bad:?}");
}

#[test]
fn sql_reads_a_ledger_of_version_1() {
    let sql = "SELECT concat_ws(' ', file, position, line, step, op, statistic, value, bound, rule, \
               kept_file, kept_position, kept_line) AS entry FROM 'out/_o.run/dropped.parquet'";
    let entries = [
        "in/a.jsonl 79 2 1 words_num_filter num_words 2.0 5.0 min_num",
        "in/b.jsonl 0 1 2 document_deduplicator in/a.jsonl 0 1",
        "in/c.jsonl 0 1 2 document_deduplicator in/a.jsonl 125 4",
    ];
    assert_eq!(column(&finished().query(sql), "entry"), json!(entries));
}

#[test]
fn a_job_removes_the_shards_in_a_list_of_version_1() {
    let scratch = finished();
    let list: Value = serde_json::from_str(&scratch.read("out/_o.run/shards.json")).unwrap();
    for shard in list["shards"].as_array().unwrap() {
        let (seconds, nanos) = shard["modified"].as_str().unwrap().split_once('.').unwrap();
        let modified = Duration::new(seconds.parse().unwrap(), nanos.parse().unwrap());
        set_modified(&scratch.path("out").join(shard["name"].as_str().unwrap()), modified);
    }
    scratch.write("out/o-07-of-08.jsonl", "not in the list");
    scratch.sql("COPY 'in' TO 'out/o.jsonl' OPTIONS (shard_size '1MB')").ok();
    assert_eq!(scratch.names_in("out"), ["_o.run", "o-00-of-01.jsonl", "o-07-of-08.jsonl"]);
}

#[test]
fn new_rows_are_held_against_signatures_of_version_1() {
    let scratch = inputs();
    restore(&scratch, "v1/signatures", "old");
    for method in ["exact", "minhash", "simhash"] {
        let sql = format!("FROM dedup_{method}('in/[bc].jsonl', against => 'old/{method}.sig')");
        assert_eq!(column(&scratch.query(&sql), "id"), json!([5, 7]), "{method}");
    }
}

#[test]
fn a_cache_of_version_1_answers_without_a_server() {
    let scratch = Scratch::new();
    restore(&scratch, "v1/llm-cache", "replies");
    let prompts = "VALUES ('hello'), ('cut'), ('refuse'), ('héllo again')";
    let sql = format!("COPY (SELECT {LLM} AS said FROM ({prompts})) TO 'o.jsonl'");
    scratch.run(&[&FROM_THE_CACHE[..], &["-c", &sql]].concat()).ok();
    assert_eq!(column(&scratch.rows("o.jsonl"), "said"), json!(["HELLO", "HÉLLO AGAIN"]));
    let reasons = column(&scratch.rows("_o.run/rejected.jsonl"), "reason").to_string();
    assert!(reasons.contains("cut off") && reasons.contains("too long"), "{reasons}");
    assert_eq!(scratch.summary()["llm"]["requests"], 0);
}
