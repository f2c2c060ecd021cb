//! The engine's side.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::ChildStdin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use arrow_array::ArrayRef;

use crate::install::INSTALL;
use crate::message::{GREETING, Readiness, Reply, Request, VERSION};
use crate::process::Process;
use crate::{ModelSpec, RunError, frame};

/// How much a program may print before it has to say that it is a worker.
const MAX_PREAMBLE: u64 = 1 << 16;

/// A worker process that serves one device. Dropping this kills and reaps it.
pub struct Worker {
    stdin: Mutex<ChildStdin>,
    next_id: AtomicU64,
    shared: Arc<Shared>,
}

/// What the callers share with the thread that reads the replies.
struct Shared {
    process: Mutex<Process>,
    /// The callers that wait, by request id; or why no more replies will come.
    waiting: Mutex<Result<Waiting, RunError>>,
}

type Waiting = HashMap<u64, Sender<Result<ArrayRef, RunError>>>;

impl Worker {
    /// Starts `program` on the CUDA device with this UUID, or on the CPU, and waits until it is
    /// ready. Every error is [`RunError::Fatal`].
    pub fn spawn(program: &Path, cuda_device: Option<&str>) -> Result<Self, RunError> {
        let unusable = |reason: String| {
            let program = program.display();
            RunError::Fatal(format!("the model worker {program} {reason}\nRun {INSTALL}."))
        };
        let cannot_start = |error| unusable(format!("cannot start: {error}"));
        let (mut process, stdin, stdout) =
            Process::start(program, cuda_device).map_err(cannot_start)?;
        let mut stdout = BufReader::new(stdout);

        let mut died = |error| unusable(process.post_mortem(&error));
        let version = read_version(&mut stdout).map_err(&mut died)?;
        if version != VERSION.to_string() {
            return Err(unusable(format!("speaks protocol {version}, not {VERSION}.")));
        }
        frame::read::<Readiness>(&mut stdout).map_err(died)?.0?;

        let shared =
            Arc::new(Shared { process: process.into(), waiting: Ok(Waiting::new()).into() });
        let reader = shared.clone();
        thread::Builder::new()
            .name("worker-replies".to_owned())
            .spawn(move || reader.deliver_replies(stdout))
            .map_err(cannot_start)?;
        Ok(Self { stdin: stdin.into(), next_id: AtomicU64::new(0), shared })
    }

    /// One output for each item. Calls from several threads run at the same time.
    pub fn infer(&self, model: &ModelSpec, items: &ArrayRef) -> Result<ArrayRef, RunError> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let request = frame::encode(&Request { id, model: model.clone() }, Some(items))
            .map_err(|error| RunError::Fatal(format!("cannot send a batch: {error}")))?;
        let (sender, reply) = mpsc::channel();
        lock(&self.shared.waiting).as_mut().map_err(|error| error.clone())?.insert(id, sender);
        if lock(&self.stdin).write_all(&request).is_err() {
            // The stream now holds half a frame. The reader sees the end and tells every caller.
            let _ = lock(&self.shared.process).kill();
        }
        drop(request);
        reply.recv().unwrap_or_else(|_| Err(RunError::Crashed("the model worker ended".into())))
    }

    /// Whether requests can still be answered.
    pub fn is_alive(&self) -> bool {
        lock(&self.shared.waiting).is_ok()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = lock(&self.shared.process).kill();
    }
}

impl Shared {
    fn deliver_replies(&self, mut stdout: impl Read) {
        let error = loop {
            if let Err(error) = self.deliver_reply(&mut stdout) {
                break error;
            }
        };
        let report = lock(&self.process).post_mortem(&error);
        let crash = RunError::Crashed(format!("the model worker {report}"));
        let waiting = std::mem::replace(&mut *lock(&self.waiting), Err(crash.clone()));
        for caller in waiting.unwrap_or_default().into_values() {
            let _ = caller.send(Err(crash.clone()));
        }
    }

    fn deliver_reply(&self, stdout: &mut impl Read) -> io::Result<()> {
        let (reply, outputs) = frame::read::<Reply>(stdout)?;
        let result = match reply.error {
            Some(error) => Err(error),
            None => Ok(outputs.ok_or_else(|| io::Error::other("a reply is empty"))?),
        };
        let caller = lock(&self.waiting).as_mut().ok().and_then(|all| all.remove(&reply.id));
        let _ = caller.ok_or_else(|| io::Error::other("a reply has no request"))?.send(result);
        Ok(())
    }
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

/// No panic can leave the data behind these locks half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
