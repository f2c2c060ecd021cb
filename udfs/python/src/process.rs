//! Python as a child process: starting it, ending it, and saying why it ended.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::time::Duration;
use std::{env, thread};

use dj_sql_core::Device;

/// Runs the first line of the input, which keeps the worker's source out of `ps`. Python would look
/// for modules in the working folder first, where a `json.py` may be anything.
const PRELUDE: &str = "import sys; sys.path[:] = filter(None, sys.path); import json; \
                       SOURCES = json.loads(sys.stdin.buffer.readline()); exec(SOURCES['boot'])";
const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";
/// The engine runs a process for each core. torch and pyarrow go by the first of these.
const THREAD_COUNTS: [&str; 6] = [
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "RAYON_NUM_THREADS",
];

const TICK: Duration = Duration::from_millis(50);
/// For a process that has closed its output to end by itself, and for the last of its stderr.
const GRACE: Duration = Duration::from_secs(2);
/// A process that is stuck in the driver may never end, even when it is killed.
const EXIT_WAIT: Duration = Duration::from_secs(10);
/// How much of the end of stderr is quoted.
const TAIL_BYTES: usize = 2048;
const TAIL_LINES: usize = 5;

static DEFAULT_PYTHON: OnceLock<OsString> = OnceLock::new();

/// Chooses the Python that runs where `DJ_SQL_PYTHON` names none. Only the first call counts.
pub fn set_default_python(path: OsString) {
    _ = DEFAULT_PYTHON.set(path);
}

pub fn python() -> OsString {
    let named = env::var_os("DJ_SQL_PYTHON").filter(|it| !it.is_empty());
    named.or_else(|| DEFAULT_PYTHON.get().cloned()).unwrap_or_else(|| "python3".into())
}

/// A running Python. When this is dropped, it is killed with all that it has started.
pub struct Process {
    pub input: ChildStdin,
    pub output: ChildStdout,
    stop: Sender<()>,
    status: Receiver<ExitStatus>,
    tail: Receiver<String>,
}

impl Process {
    /// It is killed as soon as `is_cancelled`.
    pub fn start(
        device: Device,
        is_cancelled: impl Fn() -> bool + Send + 'static,
    ) -> io::Result<Self> {
        let (tell, started) = mpsc::channel();
        // Linux kills the process when the thread that started it ends, so that is the watcher.
        let start_and_watch = move || match command(device).spawn() {
            Err(error) => _ = tell.send(Err(error)),
            Ok(mut child) => {
                let ((stop, stopped), (ended, status)) = (mpsc::channel(), mpsc::channel());
                _ = tell.send(Self::connect(&mut child, stop, status));
                while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout)
                    && !is_cancelled()
                    && !has_ended(&child)
                {}
                // SAFETY: no memory is passed. The child is not reaped yet, so the id is its own.
                unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
                // It may have left its group.
                _ = child.kill();
                _ = child.wait().map(|status| ended.send(status));
            }
        };
        thread::Builder::new().name("python-watch".to_owned()).spawn(start_and_watch)?;
        started.recv().map_err(io::Error::other)?
    }

    fn connect(
        child: &mut Child,
        stop: Sender<()>,
        status: Receiver<ExitStatus>,
    ) -> io::Result<Self> {
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(input), Some(output), Some(stderr)) = pipes else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (sender, tail) = mpsc::channel();
        let relay = move || sender.send(relay(stderr));
        thread::Builder::new().name("python-stderr".to_owned()).spawn(relay)?;
        Ok(Self { input, output, stop, status, tail })
    }

    pub fn is_alive(&self) -> bool {
        self.status.try_recv() == Err(TryRecvError::Empty)
    }

    /// Says what happened, after `error` came from a pipe.
    pub fn post_mortem(&self, error: &io::Error) -> String {
        let is_closed =
            matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe);
        let mut report = match is_closed.then(|| self.status.recv_timeout(GRACE)) {
            Some(Ok(status)) => format!("ended with {status}"),
            _ => format!("broke the protocol: {error}"),
        };
        _ = self.stop.send(());
        for line in self.tail.recv_timeout(GRACE).unwrap_or_default().lines() {
            report.push_str("\n  ");
            report.push_str(line);
        }
        report
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.stop.send(());
        _ = self.status.recv_timeout(EXIT_WAIT);
        // What it printed last should be out before the engine ends.
        _ = self.tail.recv_timeout(GRACE);
    }
}

fn command(device: Device) -> Command {
    let mut command = Command::new(python());
    command
        .args(["-u", "-c", PRELUDE])
        .env(VISIBLE, visible(device, env::var_os(VISIBLE).as_deref()))
        .envs(THREAD_COUNTS.map(|name| (name, "1")))
        .env("TOKENIZERS_PARALLELISM", "false")
        // A terminal sends Ctrl-C to its whole foreground group.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    // SAFETY: prctl is async-signal-safe, and gets no pointer. If the engine dies before the call,
    // the process finds its input closed.
    #[cfg(target_os = "linux")]
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        })
    };
    command
}

/// An ordinal counts among the devices that the engine itself was given.
fn visible(device: Device, own: Option<&OsStr>) -> String {
    match (device, own.map(OsStr::to_string_lossy)) {
        (Device::Cuda(ordinal), None) => ordinal.to_string(),
        (Device::Cuda(ordinal), Some(own)) => {
            own.split(',').nth(ordinal).unwrap_or_default().trim().to_owned()
        }
        _ => String::new(),
    }
}

/// Unlike `try_wait`, this leaves it unreaped, so that its group can still be named.
fn has_ended(child: &Child) -> bool {
    let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zeros are a valid `siginfo_t`, which `waitid` may write to.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_PID, child.id(), &mut info, flags) != 0 || info.si_signo != 0
    }
}

/// Passes on what the user's code prints, and returns the last lines.
fn relay(mut stderr: ChildStderr) -> String {
    let (mut tail, mut chunk) = (VecDeque::new(), [0; 4096]);
    loop {
        match stderr.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => break,
            Ok(length) => {
                _ = io::stderr().write_all(&chunk[..length]);
                tail.extend(&chunk[..length]);
            }
        }
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
    let text = String::from_utf8_lossy(tail.make_contiguous());
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
}
