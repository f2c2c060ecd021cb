//! Waits that end when the job is cancelled.

use std::cell::Cell;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use dj_sql_core::{Access, OperatorError};

/// How often a waiting row looks up. Hundreds wait at once.
const GLANCE: Duration = Duration::from_millis(200);

pub(crate) fn check(access: &Access) -> Result<(), OperatorError> {
    match access.cancelled.load(Ordering::Relaxed) {
        true => Err(OperatorError::fatal("the job was cancelled")),
        false => Ok(()),
    }
}

pub(crate) fn pause(access: &Access, length: Duration) -> Result<(), OperatorError> {
    let start = Instant::now();
    while let Some(left) = length.checked_sub(start.elapsed()) {
        check(access)?;
        thread::sleep(left.min(GLANCE));
    }
    check(access)
}

/// The next message. `meanwhile` runs now and then until it comes.
pub(crate) fn receive<T>(
    access: &Access,
    receiver: &Receiver<T>,
    meanwhile: impl Fn(),
) -> Result<T, OperatorError> {
    loop {
        match receiver.recv_timeout(GLANCE) {
            Ok(message) => return Ok(message),
            Err(RecvTimeoutError::Timeout) => check(access)?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(OperatorError::fatal("a thread has ended without its result"));
            }
        }
        meanwhile();
    }
}

type Errand = Box<dyn FnOnce() + Send>;

thread_local! {
    /// The idle thread that runs this one's errands, and ends with it. To start one for each request
    /// would cost more than the request.
    static RUNNER: Cell<Option<Sender<Errand>>> = const { Cell::new(None) };
}

/// Runs `work`, which nothing can interrupt, on a thread that a cancelled job leaves behind.
pub(crate) fn aside<T: Send + 'static>(
    access: &Access,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, OperatorError> {
    check(access)?;
    let runner = RUNNER.take().map_or_else(start_runner, Ok)?;
    let (sender, receiver) = mpsc::sync_channel(1);
    // If the runner is gone, `receive` says so.
    let _ = runner.send(Box::new(move || drop(sender.send(work()))));
    receive(access, &receiver, || {}).inspect(|_| RUNNER.set(Some(runner)))
}

fn start_runner() -> Result<Sender<Errand>, OperatorError> {
    let (sender, errands) = mpsc::channel::<Errand>();
    thread::Builder::new().spawn(|| errands.into_iter().for_each(|run| run())).map_err(|why| {
        OperatorError::fatal(format!("cannot start a thread: {why}. Lower `dj.llm_concurrency`."))
    })?;
    Ok(sender)
}
