//! A cluster of processes, and what a job has left.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

use crate::scratch::{Outcome, Scratch, lines};

/// A process whose messages are read as they come. It is killed when this is dropped.
pub struct Process {
    pub child: Child,
    messages: Receiver<String>,
    pub heard: Vec<String>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (stderr, (sender, messages)) = (child.stderr.take().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            BufReader::new(stderr).lines().try_for_each(|it| sender.send(it.ok()?).ok())
        });
        Self { child, messages, heard: Vec::new() }
    }

    /// Waits for its next message with `words`.
    #[track_caller]
    pub fn until(&mut self, words: &str) -> String {
        while let Ok(message) = self.messages.recv_timeout(Duration::from_secs(180)) {
            if self.heard.push_mut(message).contains(words) {
                return self.heard.last().unwrap().clone();
            }
        }
        panic!("no {words:?} in {:#?}", self.heard);
    }

    /// Its messages so far.
    pub fn messages(&mut self) -> &[String] {
        self.heard.extend(self.messages.try_iter());
        &self.heard
    }

    pub fn outcome(mut self) -> Outcome {
        let code = self.child.wait().unwrap().code();
        self.heard.extend(self.messages.iter());
        Outcome { code, stdout: String::new(), stderr: self.heard.join("\n") }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub struct Cluster {
    pub url: String,
    pub scheduler: Option<Process>,
    pub executors: Vec<Process>,
    /// Where they start, which is not where jobs do.
    home: Scratch,
}

impl Cluster {
    /// With so many executors of one thread.
    pub fn of(executors: usize) -> Self {
        let mut cluster = Self {
            url: "127.0.0.1:0".into(),
            scheduler: None,
            executors: Vec::new(),
            home: Scratch::new(),
        };
        cluster.start_scheduler();
        (0..executors).for_each(|_| _ = cluster.add(|_| ()));
        cluster
    }

    /// At the address of the last, if there was one.
    pub fn start_scheduler(&mut self) {
        let bind = self.url.trim_start_matches("df://");
        let args = ["cluster", "scheduler", "--bind", bind, "--executor-timeout", "2"];
        let scheduler = self.scheduler.insert(Process::start(&mut self.home.command(&args)));
        self.url = scheduler.until("the scheduler is at").rsplit(' ').next().unwrap().to_owned();
    }

    pub fn executor_args(&self) -> [&str; 4] {
        ["cluster", "executor", "--scheduler", &self.url]
    }

    /// An executor of one thread, with whatever `set_up` adds.
    pub fn add(&mut self, set_up: impl FnOnce(&mut Command)) -> &mut Process {
        let mut command = self.home.command(&self.executor_args());
        set_up(command.args(["--threads", "1", "--temp-dir", "tmp"]));
        self.adopt(&mut command)
    }

    pub fn adopt(&mut self, executor: &mut Command) -> &mut Process {
        let executor = self.executors.push_mut(Process::start(executor));
        executor.until("has joined");
        executor
    }

    /// `args` for a job on it, whose tasks are small.
    pub fn args<'a>(&'a self, args: &[&'a str]) -> Vec<&'a str> {
        [args, &["--cluster", &self.url, "--task-size", "40K"]].concat()
    }

    /// Runs `args` here and then on the cluster, and holds all that the two leave equal.
    #[track_caller]
    pub fn assert_like_local(&self, scratch: &Scratch, args: &[&str]) -> Results {
        let [local, remote] = [args.to_vec(), self.args(args)].map(|args| {
            _ = fs::remove_dir_all(scratch.path("out"));
            let stdout = scratch.run(&args).ok().stdout;
            Results { stdout, ..Results::of(scratch) }
        });
        local.assert_equal(&remote, &args.join(" "));
        remote
    }
}

/// The first part of a [`corpus`] in one large file, and the rest in small and compressed ones.
pub fn inputs(rows: usize) -> Scratch {
    let (scratch, all) = (Scratch::new(), corpus(rows));
    let lines: Vec<&str> = all.split_inclusive('\n').collect();
    let (large, rest) = lines.split_at(rows * 2 / 3);
    let (small, packed) = rest.split_at(rest.len() / 2);
    scratch.write("in/1-large.jsonl", large.concat().trim_end());
    for (index, part) in small.chunks(20).enumerate() {
        scratch.write(&format!("in/2-{index:02}.jsonl"), part.concat());
    }
    scratch
        .write("in/3-packed.jsonl.zst", zstd::encode_all(packed.concat().as_bytes(), 1).unwrap());
    scratch
}

/// Rows of about 300 bytes. Copies and near copies lie far apart, and some lines are bad.
pub fn corpus(rows: usize) -> String {
    let line = |id: usize| {
        let topic = id % (rows * 3 / 5);
        let word = |at: usize| format!("w{}", (topic * 7919 + at * at * (topic + 3)) % 9973);
        let words = Vec::from_iter((0..40).map(word)).join(" ");
        let text = match id % 7 {
            0 => "short".to_owned(),
            1 => format!("{words} http://example.org/{id}"),
            2 => format!("{words} more\nA common line, that many rows have."),
            _ => words,
        };
        match id % 100 {
            50 => "{not json\n\n".to_owned(),
            51 => lines([json!({"id": id, "text": null})]),
            _ => lines([json!({"id": id, "text": text, "k": id % 3})]),
        }
    };
    (0..rows).map(line).collect()
}

/// All that a job has given, but for its times.
pub struct Results {
    pub stdout: String,
    /// Those in `out`, with their content.
    pub files: BTreeMap<String, Vec<u8>>,
    pub steps: Vec<String>,
    pub totals: [u64; 4],
}

impl Results {
    pub fn of(scratch: &Scratch) -> Self {
        let (steps, totals) = (scratch.steps(), scratch.totals());
        let mut files = BTreeMap::new();
        for path in glob::glob(scratch.path("out/**/*").to_str().unwrap()).unwrap().flatten() {
            let name = path.strip_prefix(scratch.path("")).unwrap().to_str().unwrap().to_owned();
            // A compressed or a columnar file is cut in other places.
            let content = match name.rsplit('.').next().unwrap() {
                _ if path.is_dir()
                    || name.ends_with("summary.json")
                    || name.ends_with("shards.json") =>
                {
                    Vec::new()
                }
                "parquet" if name.ends_with("dropped.parquet") => fs::read(path).unwrap(),
                "parquet" | "gz" | "arrow" => {
                    Value::from(scratch.query(&format!("FROM '{name}'"))).to_string().into()
                }
                _ => fs::read(path).unwrap(),
            };
            files.insert(name, content);
        }
        assert!(scratch.names_in("").iter().all(|name| !name.starts_with(".dj-sql")));
        Self { stdout: String::new(), files, steps, totals }
    }

    #[track_caller]
    pub fn assert_equal(&self, other: &Self, job: &str) {
        assert_eq!((&self.steps, self.totals), (&other.steps, other.totals), "{job}");
        assert_eq!(Vec::from_iter(self.files.keys()), Vec::from_iter(other.files.keys()), "{job}");
        for (name, content) in &self.files {
            assert!(*content == other.files[name], "{name} differs: {job}");
        }
        assert!(self.stdout == other.stdout, "the result differs: {job}");
    }
}
