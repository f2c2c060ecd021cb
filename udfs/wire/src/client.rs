//! The engine's side.
//!
//! Each worker has three threads here: one writes the requests, one reads the replies, and one
//! watches for silence. So a caller never waits on a pipe that a hung worker holds.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{ChildStdin, ChildStdout};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use arrow_array::ArrayRef;

use crate::install::INSTALL;
use crate::lock;
use crate::message::{GREETING, Order, Readiness, Report, Request, VERSION};
use crate::process::Process;
use crate::{ModelSpec, RunError, Weights, frame};

/// How much a program may print before it has to say that it is a worker.
const MAX_PREAMBLE: u64 = 1 << 16;
/// Silence is counted in these, and not by the clock, which runs on while the engine is suspended.
const TICK: Duration = Duration::from_millis(100);
/// The id under which the start of the worker is awaited.
const START: u64 = 0;

type Answer = Result<Option<ArrayRef>, RunError>;

/// A worker process that serves one device. Dropping this kills and reaps it.
///
/// Each call has a `patience`. A worker that shows no progress for that long is killed, and its
/// callers get [`RunError::Crashed`].
pub struct Worker {
    requests: Sender<Vec<u8>>,
    next_id: AtomicU64,
    shared: Arc<Shared>,
}

struct Shared {
    process: Mutex<Process>,
    /// `Err` is why no more replies will come.
    callers: Mutex<Result<Callers, RunError>>,
}

#[derive(Default)]
struct Callers {
    /// By request id, each with its patience.
    waiting: HashMap<u64, (Sender<Answer>, Duration)>,
    silence: Duration,
}

impl Worker {
    /// Starts `program` on the CUDA device with this UUID, or on the CPU, and waits until it is
    /// ready. The error is [`RunError::Fatal`] if the program is at fault, and not the device.
    pub fn spawn(
        program: &Path,
        cuda_device: Option<&str>,
        patience: Duration,
    ) -> Result<Self, RunError> {
        let (sender, started) = mpsc::channel();
        let (owned_program, cuda_device) = (program.to_owned(), cuda_device.map(str::to_owned));
        // Linux kills the worker when the thread that started it ends, so that is the watcher.
        let start_and_watch = move || {
            let started = Process::start(&owned_program, cuda_device.as_deref());
            let started = started.map(|(process, stdin, stdout)| {
                let callers = Ok(Callers::default()).into();
                (Arc::new(Shared { process: process.into(), callers }), stdin, stdout)
            });
            let watched = started.as_ref().ok().map(|(shared, ..)| shared.clone());
            let _ = sender.send(started);
            watched.inspect(|shared| shared.watch());
        };
        let cannot_start = |error| unusable(program, &format!("cannot start: {error}"));
        spawn("worker-watch", start_and_watch).map_err(cannot_start)?;
        let started = started.recv().unwrap_or_else(|error| Err(io::Error::other(error)));
        let (shared, stdin, stdout) = started.map_err(cannot_start)?;

        let (requests, frames) = mpsc::channel();
        let worker = Self { requests, next_id: AtomicU64::new(START + 1), shared: shared.clone() };
        let ready = shared.expect(START, patience)?;
        let (writer, owned_program) = (shared.clone(), program.to_owned());
        spawn("worker-requests", move || writer.write_requests(&frames, stdin))
            .and_then(|()| spawn("worker-replies", move || shared.listen(&owned_program, stdout)))
            .map_err(cannot_start)?;
        wait(&ready).map(|_| worker)
    }

    /// One output for each item. Calls from several threads run at the same time.
    pub fn infer(
        &self,
        model: &ModelSpec,
        items: &ArrayRef,
        patience: Duration,
    ) -> Result<ArrayRef, RunError> {
        let outputs = self.ask(Order::Infer(model.clone()), Some(items), patience)?;
        outputs.ok_or_else(|| RunError::Fatal("the model worker's reply is empty".to_owned()))
    }

    /// See [`Service::release`](crate::Service::release).
    pub fn release(&self, weights: &[Weights], patience: Duration) -> Result<(), RunError> {
        self.ask(Order::Release(weights.to_vec()), None, patience).map(drop)
    }

    fn ask(&self, order: Order, items: Option<&ArrayRef>, patience: Duration) -> Answer {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let request = frame::encode(&Request { id, order }, items)
            .map_err(|error| RunError::Fatal(format!("cannot send a batch: {error}")))?;
        let answer = self.shared.expect(id, patience)?;
        // If the writer has gone, so has the worker, and the reader tells every caller.
        let _ = self.requests.send(request);
        wait(&answer)
    }

    /// Whether requests can still be answered.
    pub fn is_alive(&self) -> bool {
        lock(&self.shared.callers).is_ok()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = lock(&self.shared.process).kill();
        self.shared.end(&ended());
    }
}

impl Shared {
    fn expect(&self, id: u64, patience: Duration) -> Result<Receiver<Answer>, RunError> {
        let (sender, answer) = mpsc::channel();
        let mut callers = lock(&self.callers);
        callers.as_mut().map_err(|error| error.clone())?.waiting.insert(id, (sender, patience));
        Ok(answer)
    }

    fn answer(&self, id: u64, answer: Answer) -> io::Result<()> {
        let caller = lock(&self.callers).as_mut().ok().and_then(|all| all.waiting.remove(&id));
        let _ = caller.ok_or_else(|| io::Error::other("a reply has no request"))?.0.send(answer);
        Ok(())
    }

    /// Tells all callers, now and later, why the worker is gone. The first reason stands.
    fn end(&self, why: &RunError) {
        let mut callers = lock(&self.callers);
        if let Ok(Callers { waiting, .. }) = &*callers {
            waiting.values().for_each(|(caller, _)| drop(caller.send(Err(why.clone()))));
            *callers = Err(why.clone());
        }
    }

    fn watch(&self) {
        let patience = loop {
            thread::sleep(TICK);
            let mut callers = lock(&self.callers);
            let Ok(Callers { waiting, silence }) = &mut *callers else { return };
            match waiting.values().map(|(_, patience)| *patience).max() {
                Some(patience) if *silence >= patience => break patience,
                Some(_) => *silence += TICK,
                None => *silence = Duration::ZERO,
            }
        };
        // Held until the callers know, or the reader would tell them of a mere kill.
        let mut process = lock(&self.process);
        let _ = process.kill();
        self.end(&RunError::Crashed(format!("the model worker hung for {patience:?}")));
    }

    fn write_requests(&self, frames: &Receiver<Vec<u8>>, mut stdin: ChildStdin) {
        if frames.iter().try_for_each(|frame| stdin.write_all(&frame)).is_err() {
            // The stream now holds half a frame. The reader sees the end and tells every caller.
            let _ = lock(&self.process).kill();
        }
    }

    fn listen(&self, program: &Path, stdout: ChildStdout) {
        let mut stdout = BufReader::new(stdout);
        let post_mortem = |error| lock(&self.process).post_mortem(&error);
        self.end(&match read_version(&mut stdout) {
            Err(error) => unusable(program, &post_mortem(error)),
            Ok(version) if version != VERSION.to_string() => {
                unusable(program, &format!("speaks protocol {version}, not {VERSION}."))
            }
            Ok(_) => {
                let Err(error) = self.deliver_replies(&mut stdout);
                RunError::Crashed(format!("the model worker {}", post_mortem(error)))
            }
        });
    }

    fn deliver_replies(&self, stdout: &mut impl Read) -> io::Result<std::convert::Infallible> {
        let readiness = frame::read::<Readiness>(stdout)?.0.map(|()| None);
        self.answer(START, readiness.map_err(|error| RunError::Crashed(error.to_string())))?;
        loop {
            if let Ok(callers) = &mut *lock(&self.callers) {
                callers.silence = Duration::ZERO;
            }
            if let (Report::Reply { id, error }, outputs) = frame::read(stdout)? {
                self.answer(id, error.map_or(Ok(outputs), Err))?;
            }
        }
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name.to_owned()).spawn(work).map(drop)
}

fn wait(answer: &Receiver<Answer>) -> Answer {
    answer.recv().unwrap_or_else(|_| Err(ended()))
}

fn ended() -> RunError {
    RunError::Crashed("the model worker ended".to_owned())
}

fn unusable(program: &Path, reason: &str) -> RunError {
    RunError::Fatal(format!("the model worker {} {reason}\nRun {INSTALL}.", program.display()))
}

/// Skips what libraries printed while they loaded, when the worker could not yet stop them.
fn read_version(stdout: &mut impl BufRead) -> io::Result<String> {
    let mut preamble = stdout.take(MAX_PREAMBLE);
    for line in (&mut preamble).split(b'\n') {
        if let Some(version) = line?.strip_prefix(GREETING.as_bytes()) {
            return Ok(String::from_utf8_lossy(version).into_owned());
        }
    }
    Err(match preamble.limit() {
        0 => io::Error::other("it gives no version"),
        _ => io::ErrorKind::UnexpectedEof.into(),
    })
}
