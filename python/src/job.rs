//! Runs a job on a thread of its own, while the caller's thread waits for its end or a signal.
//!
//! Only the caller's thread calls Python. Each job has its own engine and threads, so none is left
//! between jobs for a fork to lose.

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use dj_sql::cli::wheel;
use dj_sql::datafusion::datasource::MemTable;
use dj_sql::datafusion::error::{DataFusionError, Result};
use dj_sql::{Engine, Event, Summary};
use futures::TryStreamExt;
use pyo3::prelude::*;
use tokio::sync::oneshot;

use crate::rows::Rows;
use crate::{Error, failure, views};

/// How often Python's signal handlers get to run.
const TICK: Duration = Duration::from_millis(50);

/// A `str` or a `pathlib.Path`.
#[derive(FromPyObject)]
pub enum Work {
    Sql(String),
    Recipe(PathBuf),
}

pub struct Job {
    pub work: Work,
    /// With their names.
    pub tables: Vec<(Rows, String)>,
    pub threads: usize,
    pub memory_limit: Option<usize>,
    pub cluster: Option<String>,
}

type Outcome = Result<(Rows, Option<Summary>)>;

enum Message {
    /// A method of the listener, and its argument.
    Tell(&'static str, String),
    End(Box<Outcome>),
}

impl Job {
    /// Runs it to its end. An exception from a signal handler or from `listener` cancels it.
    pub fn wait(self, listener: &Bound<'_, PyAny>) -> PyResult<(Rows, Option<Summary>)> {
        let (sender, mut messages) = mpsc::channel();
        let (cancel, cancelled) = oneshot::channel();
        let planner = thread::Builder::new().stack_size(wheel::planning_stack_bytes());
        let thread = planner.spawn(move || {
            let run = AssertUnwindSafe(|| self.run(sender.clone(), cancelled));
            let outcome = panic::catch_unwind(run).unwrap_or_else(|it| Err(wheel::fault_of(&*it)));
            _ = sender.send(Message::End(Box::new(outcome)));
        })?;
        let outcome = listen(&mut messages, listener);
        drop(cancel);
        let is_running = outcome.is_err();
        listener.py().detach(move || {
            // Planning cannot be cut short, so a thread that is still at it is left to end alone.
            if !is_running || ends_soon(&messages) {
                _ = thread.join();
            }
        });
        outcome?.map_err(failure)
    }

    fn run(self, sender: Sender<Message>, cancelled: oneshot::Receiver<()>) -> Outcome {
        let mut builder = Engine::builder()
            .allow_python()
            .threads(self.threads)
            .on_event(move |event| _ = told(event).map(|message| sender.send(message)));
        if let Some(limit) = self.memory_limit {
            builder = builder.memory_limit(limit);
        }
        if let Some(url) = self.cluster {
            builder = builder.cluster(url);
        }
        let engine = builder.build()?;
        for (Rows { schema, batches }, name) in self.tables {
            let table = MemTable::try_new(schema, vec![batches])?;
            engine.session().register_table(name.as_str(), Arc::new(table))?;
        }
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(self.threads)
            .thread_stack_size(wheel::stack_bytes())
            .enable_all()
            .build()?;
        // Dropping the work stops its stages and removes its unfinished output.
        let rows = runtime.block_on(async {
            tokio::select! {
                biased;
                _ = cancelled => Err(DataFusionError::Execution("cancelled".to_owned())),
                rows = collect(&engine, &self.work) => rows,
            }
        });
        wheel::abort_uploads(&engine);
        // A plain drop would wait for a cancelled download or GPU batch.
        wheel::drop_aside(runtime);
        Ok((rows?, engine.last_summary()))
    }
}

async fn collect(engine: &Engine, work: &Work) -> Result<Rows> {
    let frame = match work {
        Work::Sql(query) => engine.sql(query).await?,
        Work::Recipe(path) => engine.recipe(path).await?,
    };
    // A job that was cancelled while it was planned must not start.
    tokio::task::yield_now().await;
    let mut stream = frame.execute_stream().await?;
    let (schema, mut batches) = (views::plain_schema(&stream.schema()), Vec::new());
    while let Some(batch) = stream.try_next().await? {
        if batch.num_rows() > 0 {
            batches.push(views::plain_batch(&batch, &schema)?);
        }
        tokio::task::yield_now().await;
    }
    Ok(Rows { schema, batches })
}

fn listen(messages: &mut Receiver<Message>, listener: &Bound<'_, PyAny>) -> PyResult<Outcome> {
    let py = listener.py();
    loop {
        // A shared reference to a receiver cannot leave the interpreter's lock.
        let receiver = &mut *messages;
        match py.detach(move || receiver.recv_timeout(TICK)) {
            Ok(Message::End(outcome)) => return Ok(*outcome),
            Ok(Message::Tell(method, text)) => _ = listener.call_method1(method, (text,))?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::new_err("the job has vanished"));
            }
        }
        py.check_signals()?;
    }
}

fn ends_soon(messages: &Receiver<Message>) -> bool {
    let deadline = Instant::now() + wheel::GRACE;
    let next = || messages.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok();
    std::iter::from_fn(next).any(|message| matches!(message, Message::End(_)))
}

fn told(event: Event<'_>) -> Option<Message> {
    match event {
        Event::Notice(text) => Some(Message::Tell("notice", text.to_owned())),
        Event::Download { name, done, total, .. } if total == Some(done) => {
            Some(Message::Tell("downloaded", name.to_owned()))
        }
        Event::Finished(summary) if summary.rejected > 0 => {
            Some(Message::Tell("rejected", rejections(summary)))
        }
        _ => None,
    }
}

fn rejections(summary: &Summary) -> String {
    let Summary { read, rejected, first_rejections, run_folder, .. } = summary;
    let list = run_folder.as_ref().map(|it| it.join("rejected.jsonl"));
    let place = list.map(|it| format!(", listed in {}", it.display())).unwrap_or_default();
    let first: Vec<String> = first_rejections.iter().map(ToString::to_string).collect();
    format!("rejected {rejected} of {read} rows{place}. The first:\n  {}", first.join("\n  "))
}
