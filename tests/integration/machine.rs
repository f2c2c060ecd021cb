//! A machine with GPUs, made of stand-ins for the driver and the worker. Their own files say what
//! they can be told: `tests/stand-ins/driver.c` and `udfs/wire/examples/stand_in_worker.rs`.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::scratch::{Outcome, Scratch, parse_lines};

pub struct Machine {
    pub scratch: Scratch,
    variables: Vec<(&'static str, String)>,
}

pub fn stand_in_worker() -> PathBuf {
    let path = Path::new(env!("CARGO_BIN_EXE_dj-sql")).with_file_name("examples/stand_in_worker");
    assert!(path.exists(), "run `cargo test` on all targets, which builds {path:?}");
    path
}

/// Texts of many lengths, no two alike.
pub fn texts(rows: usize) -> String {
    let text = |id: usize| format!("{id} {}", "word ".repeat(id * 7 % 40));
    (0..rows).map(|id| format!("{}\n", json!({"id": id, "text": text(id)}))).collect()
}

impl Machine {
    /// One whose cards have this much memory free.
    pub fn new(scratch: Scratch, free_mib: &str) -> Self {
        let machine = Self { scratch, variables: Vec::new() };
        machine.compile_driver(&[]);
        machine.with("STAND_IN_FREE_MIB", free_mib)
    }

    pub fn with_texts(rows: usize, free_mib: &str) -> Self {
        Self::new(Scratch::with("in.jsonl", texts(rows)), free_mib)
    }

    pub fn compile_driver(&self, flags: &[&str]) {
        for library in ["libcuda.so", "libnvidia-ml.so.1"] {
            let mut compiler = Command::new("cc");
            compiler.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]).args(flags);
            compiler.args(["tests/stand-ins/driver.c", "-o"]).arg(self.scratch.path(library));
            Outcome::of(&mut compiler).ok();
        }
    }

    pub fn with(mut self, variable: &'static str, value: &str) -> Self {
        self.variables.push((variable, value.to_owned()));
        self
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.scratch.command(args);
        command.env_remove("CUDA_VISIBLE_DEVICES").env("DJ_SQL_WORKER", stand_in_worker());
        command.envs(["LD_LIBRARY_PATH", "PATH"].map(|name| (name, self.scratch.path(""))));
        command.envs(self.variables.clone());
        command
    }

    /// Runs `sql` with workers that are told `orders`, and a new log.
    pub fn sql(&self, orders: &str, sql: &str) -> Outcome {
        self.scratch.write("cards.log", "");
        Outcome::of(self.command(&["--format", "jsonl", "-c", sql]).env("STAND_IN", orders))
    }

    #[track_caller]
    pub fn query(&self, orders: &str, sql: &str) -> Vec<Value> {
        parse_lines(&self.sql(orders, sql).ok().stdout)
    }

    /// The words of the log's lines about `event`: the card, the event, and its details.
    pub fn log(&self, event: &str) -> Vec<Vec<String>> {
        let log = self.scratch.read("cards.log");
        let lines = log.lines().map(|line| line.split(' ').map(str::to_owned).collect::<Vec<_>>());
        lines.filter(|words| words[1] == event).collect()
    }

    /// One figure of the last job's first model, for each of its devices.
    pub fn usage(&self, figure: &str) -> Vec<Value> {
        let summary = self.scratch.summary();
        let mut steps = summary["steps"].as_array().unwrap().iter();
        let devices = steps.find_map(|step| step["devices"].as_array()).unwrap();
        devices.iter().map(|device| device[figure].clone()).collect()
    }

    pub fn counts(&self, figure: &str) -> Vec<u64> {
        self.usage(figure).iter().map(|count| count.as_u64().unwrap()).collect()
    }
}
