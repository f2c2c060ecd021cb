//! The engine's part, for tests.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use dj_sql_core::{Access, AnalyzeKernel, Definition, Document, Kernel, OperatorError, Situation};
use dj_sql_llm::testing::{Answer, Seen, Server};
use serde_json::{Value, json};

pub const KEY: &str = "sk-dummy-0123456789";
pub type Operator = Arc<dyn AnalyzeKernel>;
pub type Row = Result<Value, OperatorError>;

pub struct Job {
    pub access: Access,
    pub notices: Arc<Mutex<Vec<String>>>,
}

impl Job {
    pub fn new() -> Self {
        thread_local!(static IS_WAITING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
        let (mut access, notices) = (Access::default(), Arc::<Mutex<Vec<String>>>::default());
        let heard = notices.clone();
        access.host.notice = Box::new(move |it| heard.lock().unwrap().push(it.to_owned()));
        access.host.lend = Box::new(|work| {
            assert!(!IS_WAITING.replace(true), "waits must not nest");
            work();
            IS_WAITING.set(false);
        });
        Self { access, notices }
    }

    pub fn caching(folder: &Path) -> Self {
        let mut job = Self::new();
        job.access.host.llm.cache = Some(folder.to_owned());
        job
    }

    pub fn run(&self, operator: &Operator, text: &str) -> Row {
        self.run_row(operator, text, 0)
    }

    pub fn run_row(&self, operator: &Operator, text: &str, row: u128) -> Row {
        let situation = Situation { access: &self.access, folder: None, row };
        operator.run(&Document::new(text).situated(&situation))
    }

    /// The rows whose texts are the numbers below `rows`, so many `threads` at a time.
    pub fn run_many(&self, operator: &Operator, rows: usize, threads: usize) -> Vec<Row> {
        let (next, results) = (AtomicUsize::new(0), Mutex::new(vec![Ok(Value::Null); rows]));
        thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| {
                    while let Some(row) = Some(next.fetch_add(1, SeqCst)).filter(|it| *it < rows) {
                        let result = self.run_row(operator, &row.to_string(), row as u128);
                        results.lock().unwrap()[row] = result;
                    }
                });
            }
        });
        results.into_inner().unwrap()
    }

    /// Requests, cached, retries, prompt tokens, completion tokens and estimated.
    pub fn usage(&self) -> [u64; 6] {
        let it = &self.access.host.usage;
        [
            &it.requests,
            &it.cached,
            &it.retries,
            &it.prompt_tokens,
            &it.completion_tokens,
            &it.estimated,
        ]
        .map(|count| count.load(SeqCst))
    }
}

pub fn build(definition: &Definition, arguments: &Value) -> Result<Operator, OperatorError> {
    match definition.instantiate(arguments.as_object().unwrap())?.kernel {
        Kernel::Analyze(kernel) => Ok(kernel),
        _ => panic!("it is not an analyzer"),
    }
}

pub fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub fn try_llm(url: &str, more: Value) -> Result<Operator, OperatorError> {
    let arguments = merged(json!({"model": "m", "base_url": url, "api_key": KEY}), more);
    build(&dj_sql_llm::operators()[0], &arguments)
}

pub fn llm(server: &Server, more: Value) -> Operator {
    try_llm(&server.url(), more).unwrap()
}

pub fn echo(request: &Seen) -> Answer {
    Answer::text(request.prompt())
}

/// Gives these answers in turn, and then echoes.
pub fn scripted(answers: impl IntoIterator<Item = Answer>) -> Server {
    let answers = Mutex::new(Vec::from_iter(answers).into_iter());
    Server::start(move |request| answers.lock().unwrap().next().unwrap_or_else(|| echo(request)))
}

/// Gives this answer to the prompt `bad`, and echoes any other.
pub fn picky(answer: Answer) -> Server {
    Server::start(move |it| if it.prompt() == "bad" { answer.clone() } else { echo(it) })
}

#[track_caller]
pub fn assert_echoed(rows: Vec<Row>) {
    for (number, row) in rows.into_iter().enumerate() {
        assert_eq!(row, Ok(json!(number.to_string())));
    }
}

#[track_caller]
pub fn assert_fatal(row: Row, words: &str) -> String {
    let error = row.unwrap_err();
    assert!(error.is_fatal() && error.to_string().contains(words), "{error:?}");
    error.to_string()
}

#[track_caller]
pub fn assert_rejected(row: Row, words: &str) {
    let error = row.unwrap_err();
    assert!(!error.is_fatal() && error.to_string().contains(words), "{error:?}");
}

/// The limit only keeps a failure from hanging.
#[track_caller]
pub fn until(is_so: impl Fn() -> bool) {
    for _ in 0..3000 {
        if is_so() {
            return;
        }
        thread::sleep(Duration::from_millis(20));
    }
    panic!("it never came about");
}
