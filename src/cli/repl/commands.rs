//! What follows a dot, or a backslash.

use std::collections::BTreeMap;

use clap::ValueEnum;
use datafusion::common::{exec_datafusion_err, plan_datafusion_err};
use datafusion::logical_expr::Documentation;
use dj_sql_core::did_you_mean;
use dj_sql_terminal::complete::{self, Candidate, Function, matching};

use super::Repl;
use crate::cli::failure::Failure;
use crate::cli::output::{Format, print};
use crate::cli::{catalogue, reference};
use crate::io::storage::expand_home;

#[derive(Clone, Copy)]
enum Action {
    Help,
    Ops,
    Tables,
    Devices,
    Mode,
    MaxRows,
    Timer,
    Read,
    Quit,
}

struct Command {
    action: Action,
    /// After its own, those that it has in other shells.
    names: &'static [&'static str],
    /// Its choices in lower case, or a word in capitals that stands for one.
    argument: &'static str,
    help: &'static str,
}

const fn command(
    action: Action,
    names: &'static [&'static str],
    argument: &'static str,
    help: &'static str,
) -> Command {
    Command { action, names, argument, help }
}

const COMMANDS: [Command; 9] = [
    command(
        Action::Help,
        &["help", "h", "?"],
        "[NAME]",
        "show this, or explain an operator or function",
    ),
    command(Action::Ops, &["ops"], "[NAME]", "list the operators, or explain one"),
    command(Action::Tables, &["tables", "dt"], "", "list the tables and views"),
    command(Action::Devices, &["devices"], "", "list the devices"),
    command(
        Action::Mode,
        &["mode", "format"],
        "table|line|csv|jsonl",
        "choose how results are printed",
    ),
    command(Action::MaxRows, &["maxrows"], "N|all", "choose how many rows a terminal shows"),
    command(Action::Timer, &["timer", "timing"], "on|off", "say how long each statement takes"),
    command(Action::Read, &["read", "i"], "FILE", "run the statements in a file"),
    command(Action::Quit, &["quit", "q", "exit"], "", "leave, as does Ctrl-D"),
];

const INTRODUCTION: &str = "\
A statement ends with a semicolon. Tab completes, and Ctrl-C cancels.

  DESCRIBE 'docs.jsonl';
  SELECT * FROM 'docs.jsonl' WHERE words_num_filter(text, min_num => 20) LIMIT 5;

";

const TABLES: &str = "SELECT table_name AS name, lower(table_type) AS kind FROM information_schema.tables \
                      WHERE table_schema <> 'information_schema' ORDER BY 1";

impl Command {
    fn named(name: &str) -> Option<&'static Self> {
        COMMANDS.iter().find(|command| command.names.iter().any(|it| it.eq_ignore_ascii_case(name)))
    }

    fn usage(&self) -> String {
        format!(".{} {}", self.names[0], self.argument).trim_end().to_owned()
    }
}

fn help() -> String {
    let lines = COMMANDS.iter().map(|command| format!("{:28}{}\n", command.usage(), command.help));
    INTRODUCTION.to_owned() + &lines.collect::<String>()
}

/// Where the last word of a command's `line` starts, and what it may become.
pub fn complete(line: &str, functions: &BTreeMap<String, Function>) -> (usize, Vec<Candidate>) {
    let is_mark = |it: char| it.is_whitespace() || matches!(it, '.' | '\\');
    let rest = line.trim_start_matches(is_mark);
    let Some((name, typed)) = rest.split_once(' ').map(|(name, it)| (name, it.trim_start())) else {
        let names = COMMANDS.iter().map(|command| command.names[0]);
        return (line.len() - rest.len(), matching(names, rest, |name| format!("{name} ")));
    };
    let found = Command::named(name).map(|command| match command.action {
        Action::Help | Action::Ops => matching(functions.keys(), typed, str::to_owned),
        Action::Read => complete::files(typed),
        _ => {
            let choices =
                command.argument.split('|').filter(|it| it.starts_with(char::is_lowercase));
            matching(choices, typed, str::to_owned)
        }
    });
    (line.len() - typed.len(), found.unwrap_or_default())
}

impl Repl<'_> {
    pub(super) fn command(&mut self, line: &str) -> Result<(), Failure> {
        let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let command = Command::named(name).ok_or_else(|| {
            let advice = did_you_mean(name, COMMANDS.iter().map(|command| command.names[0]));
            plan_datafusion_err!("unknown command .{name}.{advice} .help lists them.")
        })?;
        let wrong = || plan_datafusion_err!("the command is {}", command.usage());
        let session = &mut *self.session;
        match (command.action, argument.trim()) {
            (Action::Help, "") => print(help())?,
            (Action::Ops, "") => {
                catalogue::operators(&session.engine.registry, None, session.format)?
            }
            (Action::Ops, name) if matches!(session.format, Format::Csv | Format::Jsonl) => {
                catalogue::operators(&session.engine.registry, Some(name), session.format)?
            }
            (Action::Help | Action::Ops, name) => {
                self.explain(&name.trim_end_matches(['(', ')']).to_lowercase())?
            }
            (Action::Tables, "") => self.runtime.run(session.script(TABLES))?,
            (Action::Devices, "") => catalogue::devices(session.format)?,
            (Action::Mode, name) => {
                session.format = Format::from_str(name, true).map_err(|_| wrong())?
            }
            (Action::MaxRows, "all") => session.view.max_rows = usize::MAX,
            (Action::MaxRows, rows) => {
                session.view.max_rows = rows.parse().ok().filter(|it| *it > 0).ok_or_else(wrong)?
            }
            (Action::Timer, choice @ ("on" | "off")) => self.is_timed = choice == "on",
            (Action::Read, path) if !path.is_empty() => {
                let path = expand_home(path.trim_matches(['\'', '"']));
                let unread = |error| {
                    exec_datafusion_err!("cannot read {}: {error}", dj_sql_store::redact(&path))
                };
                self.script(&std::fs::read_to_string(&path).map_err(unread)?)?;
            }
            (Action::Quit, "") => self.has_quit = true,
            _ => return Err(wrong().into()),
        }
        Ok(())
    }

    /// Prints the help of an operator, or of one of DataFusion's functions.
    fn explain(&self, name: &str) -> Result<(), Failure> {
        let (engine, state) = (&self.session.engine, self.session.engine.session().state());
        let stock = (state.scalar_functions().get(name).and_then(|it| it.documentation()))
            .or_else(|| state.aggregate_functions().get(name)?.documentation())
            .or_else(|| state.window_functions().get(name)?.documentation())
            .or_else(|| state.higher_order_functions().get(name)?.documentation());
        let Some(Documentation { description, syntax_example, arguments, .. }) =
            stock.filter(|_| engine.registry.function(name).is_none())
        else {
            return catalogue::operators(&engine.registry, Some(name), Format::Table);
        };
        let arguments = arguments
            .iter()
            .flatten()
            .map(|(name, help)| format!("  {name}\n      {}\n", help.replace('\n', "\n      ")));
        let arguments: String = arguments.collect();
        print(reference::wrapped(
            format!("{syntax_example}\n\n{description}\n\n{arguments}").trim_end(),
        ))
    }
}
