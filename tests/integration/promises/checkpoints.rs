//! Checkpoints that an earlier build has left.

use std::fs;

use serde_json::{Value, json};

use super::samples::{GOOD, inputs, restore};
use crate::cluster::rig::Cluster;
use crate::scratch::{Scratch, column};

const RECIPE: &str = "dataset_path: in\nexport_path: out/o.jsonl\n\
                      process: [words_num_filter: {min_num: 5}, document_deduplicator: {}]\n";

/// Puts `sample` in `folder`, and runs the job of `args`. The sample's files that match `lost` are
/// left out. Only the inputs' stamps are replaced, as no copy has their change times.
///
/// If this says "starting afresh", a plan's text has changed within one version: raise the version.
fn resume(sample: &str, folder: &str, lost: Option<&str>, args: &[&str]) -> Scratch {
    let (scratch, args) = (inputs(), [args, &["--resume"]].concat());
    scratch.write("recipe.yaml", RECIPE);
    // So a job that ignores the checkpoint gets other texts, and finds no duplicates.
    scratch.write("in/a.jsonl", scratch.read("in/a.jsonl").replace("the", "THE"));
    scratch.run(&[&args[..], &["--max-rejected", "0"]].concat()).fails(1, &["max_rejected"]);
    let path = format!("{folder}/manifest.json");
    let manifest = || serde_json::from_str::<Value>(&scratch.read(&path)).unwrap();
    let fresh = manifest();
    fs::remove_dir_all(scratch.path("out")).unwrap();
    restore(&scratch, sample, folder);
    if let Some(lost) = lost {
        let pattern = scratch.path(folder).join(lost).display().to_string();
        fs::remove_file(glob::glob(&pattern).unwrap().next().unwrap().unwrap()).unwrap();
    }
    let mut stored = manifest();
    // A cluster's has them one level down.
    let key = if stored.get("manifest").is_some() { "/manifest/inputs" } else { "/inputs" };
    *stored.pointer_mut(key).unwrap() = fresh.pointer(key).unwrap().clone();
    scratch.write(&path, stored.to_string());
    let stderr = scratch.run(&args).ok().stderr;
    assert!(stderr.contains("resuming from"), "{stderr}");
    scratch
}

#[track_caller]
fn assert_finished(scratch: &Scratch, output: &str, kept: &[u64], dropped: &[&str]) {
    assert_eq!(scratch.totals(), [8, kept.len() as u64, dropped.len() as u64, 1]);
    let rows = scratch.query(&format!("FROM '{output}'"));
    assert_eq!(column(&rows, "id"), json!(kept));
    let ledger = "SELECT concat_ws(' ', file, line, op) AS entry FROM 'out/_o.run/dropped.parquet'";
    assert_eq!(column(&scratch.query(ledger), "entry"), json!(dropped));
    assert_eq!(column(&scratch.rows("out/_o.run/rejected.jsonl"), "line"), json!([3]));
}

#[track_caller]
fn assert_has_the_stored_texts(scratch: &Scratch, output: &str) {
    let (rows, stored) = (scratch.query(&format!("FROM '{output}'")), inputs().query("FROM 'in'"));
    assert!(rows.iter().all(|row| stored.contains(row)), "rows were read again: {rows:?}");
}

const DROPPED: [&str; 3] = [
    "in/a.jsonl 2 words_num_filter",
    "in/b.jsonl 1 document_deduplicator",
    "in/c.jsonl 1 document_deduplicator",
];

#[test]
fn an_output_of_version_1_is_continued() {
    let sql = format!("COPY ({GOOD} AND n::INT > 0) TO 'out/o.jsonl'");
    let scratch =
        resume("v1/checkpoint-of-lines", "out/_o.run/o.jsonl.checkpoint", None, &["-c", &sql]);
    assert_finished(&scratch, "out/o.jsonl", &[1, 3, 4, 5, 6, 7], &DROPPED[..1]);
    assert_has_the_stored_texts(&scratch, "out/o.jsonl");
}

#[test]
fn kept_rows_of_version_1_are_written() {
    let sql = format!("COPY (FROM dedup_exact(({GOOD}))) TO 'out/o.parquet'");
    let scratch =
        resume("v1/checkpoint-of-rows", "out/_o.run/o.parquet.checkpoint", None, &["-c", &sql]);
    assert_finished(&scratch, "out/o.parquet", &[1, 3, 5, 7], &DROPPED);
    assert_has_the_stored_texts(&scratch, "out/o.parquet");
}

#[test]
fn a_recipe_goes_on_from_version_1() {
    let args = ["process", "--config", "recipe.yaml"];
    let scratch = resume("v1/checkpoint-of-a-recipe", "out/_o.run/o.jsonl.checkpoint", None, &args);
    assert_finished(&scratch, "out/o.jsonl", &[1, 3, 5, 7], &DROPPED);
    assert_has_the_stored_texts(&scratch, "out/o.jsonl");
}

#[test]
fn a_cluster_takes_up_tasks_of_version_1() {
    let (cluster, folder) = (Cluster::of(1), "out/_o.run/o.jsonl.cluster-checkpoint");
    let sql = format!("COPY (FROM dedup_exact(({GOOD}))) TO 'out/o.jsonl'");
    let args = ["-c", &sql, "--cluster", &cluster.url, "--task-size", "1M"];
    // A task whose file is lost runs again, and so reads the files of the tasks before it.
    for lost in [None, Some("*/*.part"), Some("*/rulings"), Some("*/found")] {
        let scratch = resume("v1/cluster-checkpoint", folder, lost, &args);
        assert_finished(&scratch, "out/o.jsonl", &[1, 3, 5, 7], &DROPPED);
        // A task that writes takes unchanged texts from the inputs.
        if lost.is_none() {
            assert_has_the_stored_texts(&scratch, "out/o.jsonl");
        }
    }
}

#[test]
fn another_release_goes_on_from_a_checkpoint_or_leaves_it_whole() {
    let cluster = Cluster::of(1);
    let sql = format!("COPY (FROM dedup_exact(({GOOD}))) TO 'out/o.jsonl'");
    let local = ["-c", &sql, "--resume"];
    for (args, suffix, pointer) in [
        (local.to_vec(), "checkpoint", ""),
        (cluster.args(&local), "cluster-checkpoint", "/manifest"),
    ] {
        let (scratch, path) = (inputs(), format!("out/_o.run/o.jsonl.{suffix}/manifest.json"));
        scratch.run(&[&args[..], &["--max-rejected", "0"]].concat()).fails(1, &["max_rejected"]);
        let mut older: Value = serde_json::from_str(&scratch.read(&path)).unwrap();
        // Its DataFusion has described the plan in other words.
        for (key, value) in
            [("program", json!("0.0.1")), ("plan", json!("0")), ("steps", json!(["?"]))]
        {
            older.pointer_mut(pointer).unwrap()[key] = value;
        }
        let (mut reworded, mut restaged, mut newer) = (older.clone(), older.clone(), older.clone());
        reworded.pointer_mut(pointer).unwrap()["wording"] = json!("0");
        restaged.pointer_mut(pointer).unwrap()["stages"][0] = json!("OtherExec");
        newer["version"] = json!(99);
        let foreign = "dj-sql 0.0.1 made it";
        for (manifest, why) in [(reworded, foreign), (restaged, foreign), (newer, "is version 99")]
        {
            scratch.write(&path, manifest.to_string());
            scratch.run(&args).fails(1, &["cannot resume", why, "remove that folder"]);
            assert_eq!(scratch.read(&path), manifest.to_string());
        }
        scratch.write(&path, older.to_string());
        let stderr = scratch.run(&args).ok().stderr;
        assert!(stderr.contains("resuming from"), "{stderr}");
        assert_finished(&scratch, "out/o.jsonl", &[1, 3, 5, 7], &DROPPED);
    }
}
