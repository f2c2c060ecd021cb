//! Discovery, sizing and placing, through the real cudarc and NVML code against a stand-in driver.

use std::process::Command;

use serde_json::json;

use crate::models::{assert_recorded_vectors, recorded_texts};
use crate::scratch::{Outcome, Scratch, column, parse_lines, repository};

const FIRST: &str = "GPU-01010101-0101-0101-0101-010101010101";
const SECOND: &str = "GPU-02020202-0202-0202-0202-020202020202";

/// Runs the program on a machine whose cards have this much memory free.
fn run_with_cards(scratch: &Scratch, free_mib: &str, args: &[&str]) -> Outcome {
    for library in ["libcuda.so", "libnvidia-ml.so.1"].map(|name| scratch.path(name)) {
        let mut compiler = Command::new("cc");
        compiler.args([
            "-shared",
            "-fPIC",
            "-Wall",
            "-Wextra",
            "-Werror",
            "tests/stand-ins/driver.c",
            "-o",
        ]);
        Outcome::of(compiler.arg(library)).ok();
    }
    let mut command = scratch.command(args);
    command.env("LD_LIBRARY_PATH", scratch.path("")).env("STAND_IN_FREE_MIB", free_mib);
    command.env("STAND_IN_WORKER", dj_sql_wire::find_worker().unwrap());
    Outcome::of(command.env("DJ_SQL_WORKER", repository("tests/stand-ins/worker")))
}

#[test]
fn devices_lists_each_card_and_the_cpu() {
    let outcome =
        run_with_cards(&Scratch::new(), "1024 -1", &["devices", "--format", "jsonl"]).ok();
    let rows = parse_lines(&outcome.stdout);
    let first = json!({"ordinal": 0, "uuid": FIRST, "name": "Stand-in 0", "free_bytes": 1 << 30, "total_bytes": 80u64 << 30});
    assert_eq!((&rows[0], &rows[1]["free_bytes"]), (&first, &json!(null)));
    assert_eq!(column(&rows, "uuid"), json!([FIRST, SECOND, null]));
}

#[test]
fn the_least_free_card_sets_the_size_and_all_that_fit_get_work() {
    let (scratch, cards) = (recorded_texts(), "81920 40960 512");
    let sql = "SELECT embed(text, memory => '10GB', batch_size => 2) AS vector FROM 'in.jsonl'";
    let plan = run_with_cards(&scratch, cards, &["-c", &format!("EXPLAIN {sql}")]).ok().stdout;
    let sizing = "devices=[cuda:0, cuda:1], min_free=40.0 GiB on cuda:1, memory=10.0 GiB, partitions_per_device=3";
    assert!(plan.contains(sizing), "{plan}");
    assert!(!scratch.path("cards.log").exists());

    let outcome = run_with_cards(&scratch, cards, &["--format", "jsonl", "-c", sql]).ok();
    assert!(outcome.stderr.contains("cuda:2 has 512.0 MiB free"), "{}", outcome.stderr);
    assert_recorded_vectors(&parse_lines(&outcome.stdout));
    let log = scratch.read("cards.log");
    assert!(
        log == format!("{FIRST}\n{SECOND}\n") || log == format!("{SECOND}\n{FIRST}\n"),
        "{log}"
    );
}

#[test]
fn with_no_card_the_cpu_is_the_device_unless_cuda_was_asked_for() {
    let scratch = Scratch::new();
    let outcome = run_with_cards(
        &scratch,
        "",
        &["--threads", "3", "-c", "EXPLAIN SELECT embed('a', memory => '1MB'), embed('b')"],
    )
    .ok();
    assert!(
        outcome.stdout.contains("devices=[cpu]") && outcome.stdout.contains("partitions=3"),
        "{}",
        outcome.stdout
    );
    assert_eq!(outcome.stderr.matches("CUDA-tagged operators run on the CPU").count(), 1);
    let asked = run_with_cards(&scratch, "", &["-c", "SELECT embed('a', accelerator => 'cuda')"]);
    asked.fails(1, &["embed", "`accelerator` is 'cuda'", "no CUDA device"]);
}

#[test]
fn a_worker_that_dies_is_replaced_and_never_costs_a_row() {
    let scratch = recorded_texts();
    let args =
        ["--format", "jsonl", "-c", "SELECT embed(text, num_proc => 1) AS vector FROM 'in.jsonl'"];
    scratch.write("crashes", "1");
    assert_recorded_vectors(&parse_lines(&run_with_cards(&scratch, "81920", &args).ok().stdout));
    assert_eq!(scratch.read("cards.log").lines().count(), 2);

    scratch.write("crashes", "1000");
    run_with_cards(&scratch, "81920", &args).fails(1, &["embed", "one row alone fails on cuda:0"]);
}
