//! The command line's arguments.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};

pub use super::output::Format;
use crate::frontend::recipe::Override;
use crate::{settings, size};

/// Curates training data with SQL and Data-Juicer's operators.
///
/// With no arguments it starts the REPL.
#[derive(Debug, Clone, Parser)]
#[command(name = "dj-sql", version)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Run these statements
    #[arg(
        short = 'c',
        long = "command",
        value_name = "SQL",
        conflicts_with = "file",
        allow_hyphen_values = true
    )]
    pub sql: Option<String>,
    /// Run the statements in this file, or on standard input for `-`
    #[arg(short, long)]
    pub file: Option<PathBuf>,
    /// How to print results
    #[arg(long, global = true, value_enum, default_value_t = Format::Table)]
    pub format: Format,
    /// Threads to use [default: a recipe's np, or all available cores]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
    /// Memory for queues, deduplication, sorts and joins, such as 2G
    #[arg(long, global = true, value_name = "SIZE", value_parser = memory_limit)]
    pub memory_limit: Option<usize>,
    /// Where what does not fit in memory goes [default: a recipe's temp_dir, or TMPDIR]
    #[arg(long, alias = "temp_dir", global = true, value_name = "FOLDER")]
    pub temp_dir: Option<PathBuf>,
    /// Keep a checkpoint while a job runs, and go on from the one that an earlier job has left
    #[arg(long, global = true)]
    pub resume: bool,
    /// Fail a job that rejects more than this share of its rows, such as 1%
    #[arg(long, global = true, value_name = "SHARE", value_parser = settings::share)]
    pub max_rejected: Option<f64>,
    /// Write the row counts of the last job, in all and for each step, to this JSON file
    #[arg(long, global = true, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Show no progress, notes or table of steps. Warnings and errors remain
    #[arg(short, long, global = true)]
    pub quiet: bool,
}

#[derive(Debug, Clone, Subcommand)]
pub enum Command {
    /// Run a Data-Juicer recipe
    #[command(after_help = "`--KEY VALUE` overrides a key of the recipe, and \
                            `--OPERATOR.ARGUMENT VALUE` an argument of each step with that operator.")]
    Process {
        /// The recipe
        #[arg(long, value_name = "RECIPE")]
        config: PathBuf,
        /// Print the recipe as SQL, and do not run it
        #[arg(long)]
        print_sql: bool,
    },
    /// List the operators, or describe one
    Ops {
        /// An operator, or one of its SQL functions
        name: Option<String>,
    },
    /// Show or download the models and word lists that a recipe needs
    Assets {
        /// What to do
        #[arg(value_enum)]
        action: AssetAction,
        /// The recipe. `process` has the ways to override it
        #[arg(long, value_name = "RECIPE")]
        config: PathBuf,
    },
    /// List the devices that operators can run on
    Devices,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum AssetAction {
    /// Say where each is, or belongs
    List,
    /// Download those that are missing
    Fetch,
}

fn memory_limit(text: &str) -> Result<usize, String> {
    match size::parse(text, 1)? {
        bytes if bytes < 1 << 20 => Err("it must be at least 1M".to_owned()),
        bytes => Ok(usize::try_from(bytes).unwrap_or(usize::MAX)),
    }
}

impl Args {
    /// The arguments and a recipe's overrides. Exits with 2 after a wrong call.
    pub fn read() -> (Self, Vec<Override>) {
        let (words, overrides) = split_overrides(std::env::args_os().collect());
        let args = Self::parse_from(words);
        if args.command.is_some() && (args.sql.is_some() || args.file.is_some()) {
            Self::command()
                .error(ErrorKind::ArgumentConflict, "-c and -f cannot be used with a command")
                .exit();
        }
        (args, overrides)
    }
}

/// Takes out each option after `process` or `assets` that is not the program's own, with its value.
fn split_overrides(mut words: Vec<OsString>) -> (Vec<OsString>, Vec<Override>) {
    let mut command = Args::command();
    command.build();
    let start = words
        .iter()
        .position(|word| word == "process" || word == "assets")
        .map_or(words.len(), |at| at + 1);
    let own =
        command.find_subcommand("process").into_iter().flat_map(|process| process.get_arguments());
    let own: Vec<&str> = own.filter_map(|argument| argument.get_long()).collect();
    let (mut rest, mut overrides) = (words.split_off(start).into_iter().peekable(), Vec::new());
    while let Some(word) = rest.next() {
        let option = word.to_str().and_then(|word| word.strip_prefix("--")).unwrap_or_default();
        let (key, value) = option
            .split_once('=')
            .map_or((option, None), |(key, value)| (key, Some(value.to_owned())));
        // clap is left to report a misspelling of its own options, such as `--memory_limit`.
        if key.is_empty() || own.contains(&key.replace('_', "-").as_str()) {
            words.push(word);
            continue;
        }
        let next =
            || rest.next_if(|next| !next.as_encoded_bytes().starts_with(b"--"))?.into_string().ok();
        match value.or_else(next) {
            Some(value) => overrides.push(Override { key: key.to_owned(), value }),
            None => Args::command()
                .error(
                    ErrorKind::InvalidValue,
                    format!("--{key} is no option of dj-sql, and as a recipe key it needs a value"),
                )
                .exit(),
        }
    }
    (words, overrides)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overrides_may_stand_between_the_programs_own_options() {
        let line = "dj-sql process --np 2 --config r.yaml --f.min_len=-1 --threads 3 --print-sql";
        let (words, overrides) = split_overrides(line.split(' ').map(OsString::from).collect());
        assert_eq!(
            words.join(" ".as_ref()),
            "dj-sql process --config r.yaml --threads 3 --print-sql"
        );
        let overrides: Vec<_> = overrides.iter().map(|one| (&*one.key, &*one.value)).collect();
        assert_eq!(overrides, [("np", "2"), ("f.min_len", "-1")]);
    }
}
