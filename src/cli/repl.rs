//! The interactive prompt.

use std::collections::VecDeque;
use std::path::PathBuf;

use clap::ValueEnum;
use datafusion::common::{exec_datafusion_err, plan_datafusion_err};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use super::args::Format;
use super::catalogue;
use super::failure::Failure;
use super::messages::say;
use super::output::print;
use super::runtime::Runtime;
use super::session::Session;

const HELP: &str = "\
A statement ends with a semicolon. Ctrl-C cancels it.

  SELECT * FROM 'docs.jsonl' WHERE words_num_filter(text, min_num => 20) LIMIT 5;

\\ops [NAME]                list the operators, or describe one
\\devices                   list the devices
\\format table|csv|jsonl    choose how results are printed
\\q                         leave, as does Ctrl-D
";

/// Reads and runs statements until the input ends. With piped input it fails if any of them did.
pub fn run(runtime: &Runtime, session: &mut Session) -> Result<(), Failure> {
    let failed = |error| Failure::Job(exec_datafusion_err!("cannot read the input: {error}"));
    let is_interactive = runtime.is_interactive;
    let config = Config::builder().max_history_size(10_000).map_err(failed)?.build();
    let mut editor = DefaultEditor::with_config(config).map_err(failed)?;
    let history = history_file().filter(|_| is_interactive);
    if let Some(history) = &history {
        // There is none on the first run.
        let _ = editor.load_history(history);
    }
    if is_interactive {
        say(concat!("dj-sql ", env!("CARGO_PKG_VERSION"), ". Type \\? for help."));
    }
    let (mut entry, mut has_failed, mut has_ended) = (String::new(), false, false);
    // The lines of a paste or of an entry from the history, which arrive as one.
    let mut pasted = VecDeque::new();
    while !has_ended {
        let prompt = if entry.is_empty() { "dj> " } else { " -> " };
        let line = match pasted.pop_front() {
            Some(line) => line,
            None => match editor.readline(if is_interactive { prompt } else { "" }) {
                Ok(lines) => {
                    pasted.extend(lines.split('\n').map(str::to_owned));
                    continue;
                }
                Err(ReadlineError::Interrupted) => {
                    entry.clear();
                    continue;
                }
                // A last statement in a pipe needs no semicolon.
                Err(ReadlineError::Eof) if !is_interactive => {
                    has_ended = true;
                    String::new()
                }
                Err(ReadlineError::Eof) => break,
                Err(error) => return Err(failed(error)),
            },
        };
        let command = command(&line).filter(|_| entry.is_empty());
        entry += &format!("{line}\n");
        if command.is_none() && !has_ended && !is_complete(&entry) {
            continue;
        }
        let entry = std::mem::take(&mut entry);
        if command == Some("q") {
            break;
        }
        if let (Ok(true), Some(history)) = (editor.add_history_entry(entry.trim()), &history) {
            // A home folder that cannot be written to is no reason to stop.
            let _ = editor.append_history(history);
        }
        let outcome = match command {
            Some(command) => run_command(command, session),
            None => runtime.run(session.script(&entry)),
        };
        if outcome.is_err() {
            pasted.clear();
        }
        match outcome {
            Ok(()) => {}
            Err(Failure::Signal(libc::SIGINT)) if is_interactive => say("cancelled"),
            Err(failure @ (Failure::Signal(_) | Failure::ClosedPipe)) => return Err(failure),
            Err(failure) => {
                failure.report();
                has_failed = true;
            }
        }
    }
    if has_failed && !is_interactive { Err(Failure::Reported) } else { Ok(()) }
}

fn history_file() -> Option<PathBuf> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let state =
        variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")))?;
    std::fs::create_dir_all(state.join("dj-sql")).ok()?;
    Some(state.join("dj-sql/history"))
}

/// What follows the backslash, if the line is a command. Other shells' words for two are known.
fn command(line: &str) -> Option<&str> {
    match line.trim().trim_end_matches(';') {
        "\\quit" | ".quit" | ".exit" | "quit" | "exit" => Some("q"),
        ".help" | "help" => Some("?"),
        line => line.strip_prefix('\\'),
    }
}

/// Whether `sql` is empty, or ends in a semicolon that is not in a string or a comment.
fn is_complete(sql: &str) -> bool {
    match Tokenizer::new(&GenericDialect, sql).tokenize() {
        Ok(tokens) => {
            let last = tokens.iter().rfind(|token| !matches!(token, Token::Whitespace(_)));
            last.is_none_or(|token| *token == Token::SemiColon)
        }
        // Something is still open. Any other fault is for the parser to report.
        Err(error) => !["Unterminated", "EOF"].iter().any(|sign| error.message.contains(sign)),
    }
}

fn run_command(command: &str, session: &mut Session) -> Result<(), Failure> {
    let registry = &session.engine.registry;
    match command.split_whitespace().collect::<Vec<_>>()[..] {
        ["?" | "h" | "help"] => print(HELP),
        ["ops"] => catalogue::operators(registry, None, session.format),
        ["ops", name] => catalogue::operators(registry, Some(name), session.format),
        ["devices"] => catalogue::devices(session.format),
        ["format", name] => {
            let unknown = |_| plan_datafusion_err!("the formats are table, csv and jsonl");
            session.format = Format::from_str(name, true).map_err(unknown)?;
            Ok(())
        }
        _ => Err(plan_datafusion_err!("unknown command \\{command}. \\? lists them.").into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_semicolon_ends_a_statement_only_outside_strings_and_comments() {
        assert!(is_complete("SELECT 1; -- done\n") && is_complete("-- nothing\n"));
        for open in
            ["SELECT 1\n", "SELECT 'a;\n", "SELECT \"a;\n", "SELECT 1 -- ;\n", "SELECT /* ;\n"]
        {
            assert!(!is_complete(open), "{open}");
        }
    }
}
