//! A program that ends with the job, as does all that it has started.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::lock;

/// Leads the process group, and stops it when its input closes: however the engine dies, that
/// happens. `PR_SET_PDEATHSIG` would reach one process only, and fire when a row's thread ends.
const KEEPER: &str = "trap '' TERM; read -r _; kill -TERM 0; sleep 2; kill -KILL 0";
/// Between asking the group to stop and killing it.
const GRACE: Duration = Duration::from_secs(1);
const LAST_LINES: usize = 20;
/// Python prints the cause of a worker's death long before the end of its own traceback.
const CAUSES: usize = 4;
const LINE_BYTES: u64 = 1000;

#[derive(Default)]
struct Log {
    last: VecDeque<String>,
    /// The latest errors among the lines before those.
    causes: VecDeque<String>,
}

struct Keeper(Child);

pub(super) struct Process {
    child: Mutex<Child>,
    keeper: Keeper,
    log: Arc<Mutex<Log>>,
    reader: JoinHandle<()>,
}

impl Process {
    pub fn start(mut command: Command) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", KEEPER])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let keeper = Keeper(shell.process_group(0).spawn()?);
        let (output, input) = io::pipe()?;
        let log = Arc::<Mutex<Log>>::default();
        let shared = log.clone();
        let reader = thread::Builder::new().spawn(move || follow(output, &shared))?;
        command.stdin(Stdio::null()).stdout(input.try_clone()?).stderr(input);
        let child = Mutex::new(command.process_group(keeper.0.id() as i32).spawn()?);
        Ok(Self { child, keeper, log, reader })
    }

    /// `None` while it runs.
    pub fn status(&self) -> Option<ExitStatus> {
        lock(&self.child).try_wait().ok().flatten()
    }

    /// The end of its output.
    pub fn last_words(&self) -> String {
        // A process that it has started may hold the pipe open.
        briefly(GRACE / 2, || self.reader.is_finished());
        let log = lock(&self.log);
        log.causes.iter().chain(&log.last).map(|line| format!("\n  {line}")).collect()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.keeper.signal(libc::SIGTERM);
        briefly(GRACE, || self.status().is_some());
        self.keeper.signal(libc::SIGKILL);
        // It may have left the group.
        let mut child = lock(&self.child);
        let _ = child.kill().and_then(|()| child.wait());
    }
}

impl Keeper {
    fn signal(&self, signal: i32) {
        // SAFETY: it takes no pointer. The keeper has not been waited for, so the id is still its.
        unsafe { libc::killpg(self.0.id() as i32, signal) };
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.signal(libc::SIGKILL);
        let _ = self.0.wait();
    }
}

fn briefly(most: Duration, is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < most {
        thread::sleep(Duration::from_millis(10));
    }
}

fn follow(output: PipeReader, log: &Mutex<Log>) {
    let (mut output, mut bytes) = (BufReader::new(output), Vec::new());
    while output.by_ref().take(LINE_BYTES).read_until(b'\n', &mut bytes).is_ok_and(|it| it > 0) {
        let line = String::from_utf8_lossy(&bytes).trim_end().replace(char::is_control, " ");
        bytes.clear();
        let mut log = lock(log);
        log.last.extend(Some(line).filter(|line| !line.is_empty()));
        if log.last.len() > LAST_LINES {
            let cause = log.last.pop_front().filter(|line| line.contains("Error: "));
            log.causes.extend(cause);
        }
        if log.causes.len() > CAUSES {
            log.causes.pop_front();
        }
    }
}
