//! The REPL, through a pseudo-terminal and through a pipe.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::process::Child;
use std::ptr::{null, null_mut};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::output::signal;
use crate::scratch::{Outcome, Scratch};

struct Terminal {
    child: Child,
    keys: File,
    screen: Receiver<Vec<u8>>,
    unread: String,
}

impl Terminal {
    fn open(scratch: &Scratch) -> Self {
        let (mut master, mut slave) = (0, 0);
        // SAFETY: openpty fills in two new descriptors, which nothing else owns.
        let (keys, slave) = unsafe {
            assert_eq!(libc::openpty(&mut master, &mut slave, null_mut(), null(), null()), 0);
            (File::from_raw_fd(master), OwnedFd::from_raw_fd(slave))
        };
        let mut command = scratch.command(&[]);
        command.env("XDG_STATE_HOME", scratch.path("state")).env("TERM", "xterm");
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        let (sender, screen) = channel();
        let mut output = keys.try_clone().unwrap();
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while output
                .read(&mut bytes)
                .is_ok_and(|n| n > 0 && sender.send(bytes[..n].to_vec()).is_ok())
            {}
        });
        let mut terminal =
            Self { child: command.spawn().unwrap(), keys, screen, unread: String::new() };
        terminal.wait_for("dj> ");
        terminal
    }

    #[track_caller]
    fn wait_for(&mut self, text: &str) {
        while !self.unread.contains(text) {
            let bytes = self.screen.recv_timeout(Duration::from_secs(120));
            self.unread += &String::from_utf8_lossy(
                &bytes.unwrap_or_else(|_| panic!("no {text:?} in {:?}", self.unread)),
            );
        }
        self.unread = self.unread.split_once(text).unwrap().1.to_owned();
    }

    /// Types `keys`, and waits for each of `texts` in turn.
    #[track_caller]
    fn enter(&mut self, keys: &str, texts: &[&str]) {
        self.keys.write_all(keys.as_bytes()).unwrap();
        texts.iter().for_each(|text| self.wait_for(text));
    }

    fn leave(mut self) {
        self.enter("\x04", &[]);
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[test]
fn statements_span_lines_and_history_outlives_the_session() {
    let scratch = Scratch::new();
    let mut terminal = Terminal::open(&scratch);
    terminal.enter("SELECT nonsense;\r", &["error: ", "dj> "]);
    terminal.enter("SELECT text_len('a;') *\r", &[" -> "]);
    terminal.enter("617;\r", &["1234", "dj> "]);
    terminal.leave();

    let mut terminal = Terminal::open(&scratch);
    terminal.enter("\x1b[A\r", &["1234", "dj> "]);
    terminal.leave();
}

#[test]
fn ctrl_c_cancels_the_query_and_not_the_session() {
    let scratch = Scratch::new();
    let mut terminal = Terminal::open(&scratch);
    let endless =
        "SELECT 6 * 617; SELECT sum(text_len(CAST(value AS VARCHAR))) FROM range(1000000000000);\r";
    terminal.enter(endless, &["3702"]);
    signal(&terminal.child, libc::SIGINT);
    terminal.enter("", &["cancelled", "dj> "]);
    terminal.enter("SELECT 2 * 617;\r", &["1234", "dj> "]);
    terminal.leave();
}

#[test]
fn piped_statements_all_run_and_a_failure_sets_the_exit_code() {
    let scratch = Scratch::with(
        "q.sql",
        "\\format csv\nSELECT nonsense;\nCREATE VIEW v AS\nSELECT 7 AS n;\nSELECT * FROM v",
    );
    let outcome =
        Outcome::of(scratch.command(&[]).stdin(File::open(scratch.path("q.sql")).unwrap()));
    assert_eq!(outcome.stdout, "n\n7\n");
    outcome.fails(1, &["nonsense"]);
}
