//! Runs the program in a folder of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

/// The files of a run folder.
pub const RECORDS: [&str; 4] = ["dropped.parquet", "job.json", "rejected.jsonl", "summary.json"];

/// A path in the repository. Tests start at its top.
pub fn repository(path: &str) -> PathBuf {
    Path::new(path).canonicalize().unwrap()
}

/// A path under the folder that the scripts install into.
pub fn installed(path: &str) -> String {
    static HOME: LazyLock<String> = LazyLock::new(|| {
        let script = r#"source scripts/env.sh && printf %s "$DJ_SQL_HOME""#;
        Outcome::of(Command::new("bash").args(["-c", script])).ok().stdout
    });
    format!("{}/{path}", *HOME)
}

pub fn parse_lines(text: &str) -> Vec<Value> {
    // Not `lines`: a row may end in other ways than a line does.
    text.split_terminator('\n').map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

/// One field of each row.
pub fn column(rows: &[Value], field: &str) -> Value {
    rows.iter().map(|row| row[field].clone()).collect()
}

/// Rows of about 2 kB with repeats, links and junk among them, and a bad line in every thousand.
pub fn corpus(rows: usize) -> String {
    let line = |id: usize| {
        let text = match id % 7 {
            0 => "too short".to_owned(),
            1 => format!("See http://example.org/{id} for “more”. {}", "Some words. ".repeat(150)),
            _ => {
                format!("Row {} says: {}", id % 900, "one two three four five ".repeat(80 + id % 3))
            }
        };
        match id % 1000 {
            500 => "{not json\n".to_owned(),
            501 => format!("{}\n", json!({"id": id, "text": null})),
            _ => format!("{}\n", json!({"id": id, "text": text, "meta": {"k": id % 10}})),
        }
    };
    (0..rows).map(line).collect()
}

/// Waits for what another process is about to do.
#[track_caller]
pub fn until(is_so: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(120), "it has not happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub struct Scratch(TempDir);

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    /// The error's message, without the SQL that is shown below it.
    pub fn error_lines(&self) -> impl Iterator<Item = &str> {
        let is_margin = |it: char| it == ' ' || it.is_ascii_digit();
        let lines = self.stderr.lines().skip_while(|line| !line.starts_with("error"));
        lines.filter(move |line| !line.trim_start_matches(is_margin).starts_with('|'))
    }

    /// It exits with `code` and a short message that has all of `words`.
    #[track_caller]
    pub fn fails(self, code: i32, words: &[&str]) {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert!(self.error_lines().count() <= 6, "{}", self.stderr);
        for word in words {
            assert!(self.stderr.contains(word), "no {word:?} in {}", self.stderr);
        }
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let scratch = Self::new();
        scratch.write(name, content);
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn rows(&self, name: &str) -> Vec<Value> {
        parse_lines(&self.read(name))
    }

    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dj-sql"));
        command.current_dir(self.0.path()).args(args).stdin(Stdio::null());
        // No test may use this machine's own assets, nor reach for the public ones.
        command.env("DATA_JUICER_CACHE_HOME", self.path("cache"));
        command.env("DJ_SQL_ASSET_MIRROR", "http://127.0.0.1:1");
        command.env("OPENAI_BASE_URL", "http://127.0.0.1:1/v1").env("OPENAI_API_KEY", "dummy");
        command.env("DJ_SQL_LLM_CACHE", self.path("cache/llm"));
        command.env("DJ_SQL_PYTHON", installed("bridge/bin/python"));
        if !args.contains(&"--summary") && args.first() != Some(&"cluster") {
            command.args(["--summary", "summary.json"]);
        }
        command
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(args))
    }

    pub fn sql(&self, sql: &str) -> Outcome {
        self.run(&["--format", "jsonl", "-c", sql])
    }

    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<Value> {
        parse_lines(&self.sql(sql).ok().stdout)
    }

    /// Runs a recipe that reads `in.jsonl` and writes `out/o.jsonl`, unless `yaml` says otherwise.
    pub fn recipe(&self, yaml: &str, args: &[&str]) -> Outcome {
        self.write(
            "recipe.yaml",
            format!("dataset_path: in.jsonl\nexport_path: out/o.jsonl\n{yaml}\n"),
        );
        self.run(&[&["process", "--config", "recipe.yaml"], args].concat())
    }

    /// Runs a recipe, and then the SQL that it prints, which must write and count the same.
    #[track_caller]
    pub fn recipe_and_its_sql(&self, yaml: &str) -> Vec<Value> {
        let written = || {
            let files = self.names_in("out").into_iter().filter(|name| name.ends_with(".jsonl"));
            let files: Vec<_> = files.map(|name| self.read(&format!("out/{name}"))).collect();
            (files, self.steps(), self.totals())
        };
        let _ = fs::remove_dir_all(self.path("out"));
        self.write("printed.sql", self.recipe(yaml, &["--print-sql"]).ok().stdout);
        self.run(&["-f", "printed.sql"]).ok();
        let by_sql = written();
        fs::remove_dir_all(self.path("out")).unwrap();
        self.recipe(yaml, &[]).ok();
        assert_eq!(written(), by_sql);
        self.rows("out/o.jsonl")
    }

    pub fn summary(&self) -> Value {
        serde_json::from_str(&self.read("summary.json")).unwrap()
    }

    /// The last job's rows read, kept, dropped and rejected.
    pub fn totals(&self) -> [u64; 4] {
        let summary = self.summary();
        ["read", "kept", "dropped", "rejected"].map(|key| summary[key].as_u64().unwrap())
    }

    /// The last job's steps, as `op in>out`.
    pub fn steps(&self) -> Vec<String> {
        let step = |step: &Value| {
            format!("{} {}>{}", step["op"].as_str().unwrap(), step["rows_in"], step["rows_out"])
        };
        self.summary()["steps"].as_array().unwrap().iter().map(step).collect()
    }
}
