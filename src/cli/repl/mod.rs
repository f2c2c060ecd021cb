//! The prompt.

mod commands;
mod editor;
mod vocabulary;

use std::io;
use std::time::Instant;

use datafusion::common::exec_datafusion_err;
use dj_sql_terminal::entry::{self, Gatherer};
use dj_sql_terminal::style::Style;

use super::failure::Failure;
use super::messages::{is_quiet, say};
use super::runtime::Runtime;
use super::screen::{self, Stream};
use super::session::Session;
use editor::Editor;

struct Repl<'a> {
    runtime: &'a Runtime,
    session: &'a mut Session,
    is_timed: bool,
    has_quit: bool,
}

/// Reads and runs statements until the input ends. With piped input it fails if any of them did.
pub fn run(runtime: &Runtime, session: &mut Session) -> Result<(), Failure> {
    session.view.has_commands = true;
    let is_timed = runtime.is_interactive && !is_quiet();
    let repl = Repl { runtime, session, is_timed, has_quit: false };
    if runtime.is_interactive { repl.converse() } else { repl.follow_pipe() }
}

fn unreadable(error: impl std::fmt::Display) -> Failure {
    Failure::Job(exec_datafusion_err!("cannot read the input: {error}"))
}

impl Repl<'_> {
    fn converse(mut self) -> Result<(), Failure> {
        let mut editor = Editor::new(self.runtime, &self.session.engine).map_err(unreadable)?;
        if !is_quiet() {
            say(concat!("dj-sql ", env!("CARGO_PKG_VERSION"), ". Tab completes, and .help helps."));
        }
        while !self.has_quit
            && let Some(text) = editor.read().map_err(unreadable)?
        {
            // A paste can hold several entries. Those after a failure may depend on it.
            let mut gatherer = Gatherer::default();
            for entry in text.split('\n').filter_map(|line| gatherer.push(line)) {
                if !self.enter(&entry)? || self.has_quit {
                    break;
                }
            }
        }
        Ok(())
    }

    fn follow_pipe(mut self) -> Result<(), Failure> {
        let (mut gatherer, mut is_well, mut line) = (Gatherer::default(), true, String::new());
        while !self.has_quit && io::stdin().read_line(&mut line).map_err(unreadable)? > 0 {
            let text = line.strip_suffix('\n').unwrap_or(&line);
            if let Some(entry) = gatherer.push(text.strip_suffix('\r').unwrap_or(text)) {
                is_well &= self.enter(&entry)?;
            }
            line.clear();
        }
        // A last statement needs no semicolon.
        is_well &= self.enter(&gatherer.take())?;
        if is_well { Ok(()) } else { Err(Failure::Reported) }
    }

    /// Runs a command or statements, and says whether they succeeded. An error ends the session.
    fn enter(&mut self, entry: &str) -> Result<bool, Failure> {
        let outcome = match entry::command(entry) {
            Some(command) => self.command(command),
            None => self.script(entry),
        };
        match outcome {
            Ok(()) => return Ok(true),
            Err(failure @ Failure::Signal(libc::SIGINT)) if self.runtime.is_interactive => {
                failure.report()
            }
            Err(failure @ (Failure::Signal(_) | Failure::ClosedPipe)) => return Err(failure),
            Err(failure) => failure.report(),
        }
        Ok(false)
    }

    fn script(&self, sql: &str) -> Result<(), Failure> {
        let started = Instant::now();
        self.runtime.run(self.session.script(sql))?;
        if self.is_timed && entry::has_statement(sql) {
            let time = format!("Time: {:.3} s", started.elapsed().as_secs_f64());
            screen::tell(&(Stream::Err.palette().paint(Style::Faint, &time) + "\n"));
        }
        Ok(())
    }
}
