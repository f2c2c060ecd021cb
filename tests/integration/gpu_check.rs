//! The GPU check, with the CPU as its device.

use std::process::Command;

use serde_json::{Value, json};

use crate::scratch::{Outcome, Scratch, column, repository};

fn check(args: &[&str]) -> (Outcome, Value) {
    let scratch = Scratch::new();
    let mut command = Command::new(repository("scripts/gpu-check"));
    command.args(["run", "--size", "tiny", "--program", env!("CARGO_BIN_EXE_dj-sql")]).args(args);
    command.arg("--report").arg(scratch.path("report.json")).env("CUDA_VISIBLE_DEVICES", "");
    let outcome = Outcome::of(&mut command);
    assert!(scratch.path("report.json").exists(), "{}", outcome.stderr);
    (outcome, serde_json::from_str(&scratch.read("report.json")).unwrap())
}

#[test]
fn every_section_passes_on_the_cpu() {
    let (outcome, report) = check(&["--device", "cpu"]);
    assert_eq!((outcome.code, &report["passed"]), (Some(0), &json!(true)), "{}", outcome.stdout);
    let mut sections = column(report["checks"].as_array().unwrap(), "section");
    sections.as_array_mut().unwrap().dedup();
    let all = [
        "requirements",
        "devices",
        "agreement",
        "minhash",
        "out-of-memory",
        "kill",
        "memory",
        "speed",
    ];
    assert_eq!(sections, json!(all));
}

#[test]
fn without_a_gpu_it_fails_and_does_not_fall_back() {
    let (outcome, report) = check(&["kill"]);
    assert_eq!((outcome.code, &report["passed"]), (Some(1), &json!(false)), "{}", outcome.stdout);
    assert!(outcome.stdout.contains("`accelerator` is 'cuda', but"), "{}", outcome.stdout);
}
