//! The program's asynchronous runtime, and what signals do to it.

use std::io;
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::failure::Failure;
use super::screen::{Modes, Work};
use crate::Engine;

/// How long a job has to clean up after a signal.
pub const GRACE: Duration = Duration::from_millis(1500);

/// Ends the uploads that a failed or cancelled job has left open.
pub fn abort_uploads(engine: &Engine) {
    engine.resources.storage.stores.abort_uploads(GRACE / 2);
}

pub struct Runtime {
    tokio: tokio::runtime::Runtime,
    /// Whether this is the REPL on a terminal, where Ctrl-C ends a statement and not the program.
    pub is_interactive: bool,
}

struct Signals {
    interrupt: Signal,
    terminate: Signal,
    /// `None` under `nohup`.
    hangup: Option<Signal>,
}

fn is_ignored(number: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Each row that waits for a server has a socket, and the usual soft limit is 1,024 files.
fn allow_more_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a valid `rlimit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.max(limit.rlim_max.min(1 << 15));
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

impl Signals {
    fn new() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: (!is_ignored(libc::SIGHUP))
                .then(|| signal(SignalKind::hangup()))
                .transpose()?,
        })
    }

    async fn next(&mut self) -> i32 {
        tokio::select! {
            _ = self.interrupt.recv() => libc::SIGINT,
            _ = self.terminate.recv() => libc::SIGTERM,
            Some(()) = async { self.hangup.as_mut()?.recv().await } => libc::SIGHUP,
        }
    }
}

impl Runtime {
    pub fn new(threads: usize, is_interactive: bool) -> io::Result<Self> {
        // These threads pass batches between stages, and run DataFusion's own joins and aggregates.
        let tokio = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_stack_size(crate::limits::stack_bytes())
            .enable_all()
            .build()?;
        allow_more_files();
        let mut signals = tokio.block_on(async { Signals::new() })?;
        // With a handler, a write past `ulimit -f` is an error like any other. It outlasts its stream.
        tokio.block_on(async { signal(SignalKind::from_raw(libc::SIGXFSZ)).map(drop) })?;
        let modes = Modes::save(is_interactive);
        // For when no job is there to notice: the program waits for input, or on a full pipe.
        tokio.spawn(async move {
            let mut number = signals.next().await;
            while is_interactive && number == libc::SIGINT {
                number = signals.next().await;
            }
            tokio::time::sleep(GRACE).await;
            modes.restore();
            std::process::exit(128 + number);
        });
        Ok(Self { tokio, is_interactive })
    }

    /// Runs `work` until it ends or a signal comes. Dropping it stops its stages and removes its
    /// unfinished output.
    pub fn run(&self, work: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
        let _work = Work::begin();
        self.tokio.block_on(async {
            let mut signals = Signals::new()?;
            tokio::select! {
                biased;
                number = signals.next() => Err(Failure::Signal(number)),
                outcome = work => outcome,
            }
        })
    }

    /// What `work` gives, if it does so within `patience`.
    pub fn within<T>(&self, patience: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.tokio.block_on(async { tokio::time::timeout(patience, work).await.ok() })
    }

    /// Does not wait for a cancelled download or GPU batch.
    pub fn stop(self) {
        dj_sql_core::drop_aside(self.tokio);
    }
}
