//! The worker as a child process: starting it, ending it, and saying why it ended.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

/// How much of the end of stderr is quoted.
const TAIL_BYTES: usize = 2048;
const TAIL_LINES: usize = 5;

/// A process that the worker started could hold stderr open for ever.
const TAIL_WAIT: Duration = Duration::from_secs(2);

/// A process that is stuck in the driver may never end, even when it is killed.
const EXIT_WAIT: Duration = Duration::from_secs(10);
const EXIT_POLL: Duration = Duration::from_millis(2);

/// A running program, which is killed and reaped when this is dropped.
pub(crate) struct Process {
    child: Child,
    tail: Receiver<String>,
}

impl Process {
    pub fn start(
        program: &Path,
        cuda_device: Option<&str>,
    ) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let mut child = Command::new(program)
            .args(["--device", if cuda_device.is_some() { "cuda" } else { "cpu" }])
            .env("CUDA_VISIBLE_DEVICES", cuda_device.unwrap_or_default())
            // These are read when the libraries load, which is before the worker's `main`.
            .envs([("OMP_NUM_THREADS", "1"), ("MKL_NUM_THREADS", "1")])
            // A terminal sends Ctrl-C to its whole foreground group.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (sender, tail) = mpsc::channel();
        let process = Self { child, tail };
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        // With the usual 64 KiB, each image would take several turns of both processes.
        // SAFETY: the descriptor is open. If the size is refused, the pipe stays as it is.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(&stdin), libc::F_SETPIPE_SZ, 1 << 20)
        };
        let drain = move || sender.send(last_lines(stderr));
        thread::Builder::new().name("worker-stderr".to_owned()).spawn(drain)?;
        Ok((process, stdin, stdout))
    }

    /// Ends the process. One that is already on its way out keeps its own status.
    pub fn kill(&mut self) -> io::Result<ExitStatus> {
        self.child.kill()?;
        for _ in 0..EXIT_WAIT.div_duration_f32(EXIT_POLL) as u32 {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            thread::sleep(EXIT_POLL);
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    /// Ends the process, after `error` came from reading its stdout, and says what happened.
    pub fn post_mortem(&mut self, error: &io::Error) -> String {
        let mut report = match (error.kind(), self.kill()) {
            (io::ErrorKind::UnexpectedEof, Ok(status)) => format!("ended with {status}"),
            _ => format!("broke the protocol: {error}"),
        };
        for line in self.tail.recv_timeout(TAIL_WAIT).unwrap_or_default().lines() {
            report.push_str("\n  ");
            report.push_str(line);
        }
        report
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

/// Reads to the end, so that the worker never blocks on a full pipe.
fn last_lines(mut stderr: ChildStderr) -> String {
    let mut tail = VecDeque::new();
    let mut chunk = [0; 4096];
    loop {
        match stderr.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => break,
            Ok(length) => tail.extend(&chunk[..length]),
        }
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
    let text = String::from_utf8_lossy(tail.make_contiguous());
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
}
