//! Edits an entry of any number of lines, with history, completion, colours and hints.

use std::borrow::Cow;
use std::path::PathBuf;

use dj_sql_terminal::complete::{self, Catalogue};
use dj_sql_terminal::entry;
use dj_sql_terminal::highlight::highlight;
use dj_sql_terminal::style::{Palette, Style};
use dj_sql_terminal::text::{shortened, width};
use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, ColorMode, CompletionType, Config, Context, Helper, Result};

use super::commands;
use super::vocabulary::Vocabulary;
use crate::Engine;
use crate::cli::runtime::Runtime;
use crate::cli::screen::Stream;

const PROMPT: &str = "dj> ";
const UNFINISHED: &str = "a semicolon ends the statement, and Ctrl-C drops it";

struct Assistant<'a> {
    vocabulary: Vocabulary<'a>,
    /// One that is on the terminal which is typed at.
    stream: Stream,
    palette: Palette,
}

/// A hint that is only to be read. The right arrow would insert a plain string.
struct Remark(String);

impl Hint for Remark {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Helper for Assistant<'_> {}

impl Completer for Assistant<'_> {
    type Candidate = Pair;

    fn complete(&self, text: &str, cursor: usize, _: &Context<'_>) -> Result<(usize, Vec<Pair>)> {
        let (start, found) = match entry::command(text).filter(|_| !text.contains('\n')) {
            Some(_) => commands::complete(&text[..cursor], self.vocabulary.functions()),
            None => complete::complete(text, cursor, &self.vocabulary),
        };
        let pairs = found.into_iter().map(|it| Pair { display: it.label, replacement: it.text });
        Ok((start, pairs.collect()))
    }
}

impl Hinter for Assistant<'_> {
    type Hint = Remark;

    fn hint(&self, text: &str, cursor: usize, _: &Context<'_>) -> Option<Remark> {
        let remark = match text.rsplit_once('\n') {
            _ if cursor < text.len() => None,
            Some((_, "")) if !entry::is_finished(text) => Some(UNFINISHED),
            _ => complete::hint(text, self.vocabulary.functions()).filter(|it| !it.is_empty()),
        }?;
        let line =
            text.rsplit_once('\n').map_or_else(|| format!("{PROMPT}{text}"), |it| it.1.to_owned());
        // The rest of its line, and one more.
        let room = self.stream.room();
        Some(Remark(shortened(&format!("-- {remark}"), 2 * room - 1 - width(&line) % room)))
    }
}

impl Highlighter for Assistant<'_> {
    fn highlight<'l>(&self, text: &'l str, _: usize) -> Cow<'l, str> {
        highlight(text, self.palette, |name| self.vocabulary.functions().contains_key(name)).into()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        self.palette.paint(Style::Faint, hint).into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

impl Validator for Assistant<'_> {
    fn validate(&self, context: &mut ValidationContext<'_>) -> Result<ValidationResult> {
        Ok(match entry::is_finished(context.input()) {
            true => ValidationResult::Valid(None),
            false => ValidationResult::Incomplete,
        })
    }
}

pub struct Editor<'a> {
    lines: rustyline::Editor<Assistant<'a>, FileHistory>,
    history: Option<PathBuf>,
}

impl<'a> Editor<'a> {
    pub fn new(runtime: &'a Runtime, engine: &Engine) -> Result<Self> {
        let (stream, behaviour) = match Stream::Out.is_terminal() {
            true => (Stream::Out, Behavior::Stdio),
            false => (Stream::Err, Behavior::PreferTerm),
        };
        let config = Config::builder()
            .max_history_size(10_000)?
            .behavior(behaviour)
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            // Even without colours, the highlighter keeps a pasted control from being echoed.
            .color_mode(ColorMode::Forced)
            .build();
        let (mut lines, history) = (rustyline::Editor::with_config(config)?, history_file());
        let vocabulary = Vocabulary::new(runtime, engine);
        lines.set_helper(Some(Assistant { vocabulary, stream, palette: stream.palette() }));
        if let Some(history) = &history {
            // There is none on the first run.
            let _ = lines.load_history(history);
        }
        Ok(Self { lines, history })
    }

    /// Whole entries, or `None` when the user leaves.
    pub fn read(&mut self) -> Result<Option<String>> {
        let text = match self.lines.readline(PROMPT) {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => String::new(),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(error),
        };
        if !crate::operators::secrets::may_be_in(&text)
            && let (Ok(true), Some(history)) =
                (self.lines.add_history_entry(text.trim()), &self.history)
        {
            // A home folder that cannot be written to is no reason to stop.
            let _ = self.lines.append_history(history);
        }
        Ok(Some(text))
    }
}

fn history_file() -> Option<PathBuf> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let state =
        variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")))?;
    std::fs::create_dir_all(state.join("dj-sql")).ok()?;
    Some(state.join("dj-sql/history"))
}
