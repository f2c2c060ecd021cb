//! The command line's arguments.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum, ValueHint};
use clap_complete::Shell;

use super::messages::say;
pub use super::output::Format;
use crate::cluster::Address;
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
    /// Run jobs on the cluster whose scheduler is at df://HOST:PORT
    #[arg(long, global = true, value_name = "URL", value_parser = cluster)]
    pub cluster: Option<String>,
    /// The shared folder or store for the cluster's own files [default: the run folder, or for a query this folder]
    #[arg(long, global = true, value_name = "FOLDER")]
    pub cluster_dir: Option<String>,
    /// The input of each of the cluster's tasks, such as 64M
    #[arg(long, global = true, value_name = "SIZE")]
    pub task_size: Option<String>,
    /// Fail a job that rejects more than this share of its rows, such as 1%
    #[arg(long, global = true, value_name = "SHARE", value_parser = settings::share)]
    pub max_rejected: Option<f64>,
    /// Do not list the dropped rows in the run folder
    #[arg(long, global = true)]
    pub no_ledger: bool,
    /// Fetch the images, videos and sounds that rows name by a URL, from any server
    #[arg(long, global = true)]
    pub fetch_urls: bool,
    /// Keep the replies of language models in this folder, or with `off` nowhere
    #[arg(long, global = true, value_name = "FOLDER")]
    pub llm_cache: Option<String>,
    /// The most rows that wait for a language model at once
    #[arg(long, global = true, value_name = "N")]
    pub llm_concurrency: Option<String>,
    /// Fail a job before it sends more requests to language models
    #[arg(long, global = true, value_name = "N")]
    pub llm_max_requests: Option<String>,
    /// Fail a job once it has spent so many tokens
    #[arg(long, global = true, value_name = "N")]
    pub llm_max_total_tokens: Option<String>,
    /// Write the row counts of the last job, in all and for each step, to this JSON file
    #[arg(long, global = true, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Show no progress, notes or table of steps. Warnings and errors remain
    #[arg(short, long, global = true)]
    pub quiet: bool,
}

const OVERRIDES: &str = "`--KEY VALUE` overrides a key of the recipe, and \
                         `--OPERATOR.ARGUMENT VALUE` an argument of each step with that operator.";

#[derive(Debug, Clone, Subcommand)]
pub enum Command {
    /// Run a Data-Juicer recipe
    #[command(after_help = OVERRIDES)]
    Process {
        /// The recipe
        #[arg(long, value_name = "RECIPE")]
        config: PathBuf,
        /// Print the recipe as SQL, and do not run it
        #[arg(long)]
        print_sql: bool,
        /// Check the recipe, run a sample, and print what to expect. Nothing is written
        #[arg(long, conflicts_with = "print_sql")]
        dry_run: bool,
        /// How many rows a dry run takes [default: 20000, or 256 with a model]
        #[arg(long, value_name = "ROWS", requires = "dry_run")]
        sample: Option<NonZeroUsize>,
        /// What that sample is drawn with
        #[arg(long, value_name = "N", default_value_t = 0, requires = "dry_run")]
        seed: u64,
    },
    /// Measure data, or each step of a recipe, and write a report for choosing bounds
    #[command(after_help = OVERRIDES)]
    Analyze(Analyze),
    /// Show what a finished job has done to a row, or which rows a step has dropped
    Why(Why),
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
    /// Serve as a part of a cluster
    Cluster {
        #[command(subcommand)]
        server: Server,
    },
    /// Print the script that completes this command in a shell
    Completions {
        /// The shell
        shell: Shell,
    },
}

#[derive(Debug, Clone, Subcommand)]
pub enum Server {
    /// Hand the tasks of jobs to executors
    Scheduler {
        /// Where to listen. Whoever reaches it can run jobs with the executors' rights
        #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:50050")]
        bind: String,
        /// How long an executor may be silent before its task goes to another
        #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
        executor_timeout: u32,
    },
    /// Run the tasks that a scheduler hands out
    Executor {
        /// The scheduler, as df://HOST:PORT
        #[arg(long, value_name = "URL")]
        scheduler: Address,
        /// Let jobs run Python and start servers of language models, with this process's rights
        #[arg(long)]
        allow_python: bool,
    },
}

fn cluster(url: &str) -> Result<String, String> {
    url.parse::<Address>().map(|address| address.to_string())
}

#[derive(Debug, Clone, clap::Args)]
pub struct Analyze {
    /// A file, a folder or a glob. Without a recipe, it is measured by every filter that needs no download
    #[arg(required_unless_present_any = ["config", "auto"], value_hint = ValueHint::AnyPath)]
    pub data: Option<String>,
    /// The recipe
    #[arg(long, value_name = "RECIPE")]
    pub config: Option<PathBuf>,
    /// Use those filters, and not the recipe's steps
    #[arg(long)]
    pub auto: bool,
    /// How many rows to measure [default: a recipe's auto_num, or up to 200000]
    #[arg(long, value_name = "ROWS")]
    pub sample: Option<NonZeroUsize>,
    /// What the sample is drawn with
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Where to write [default: `analysis` in the run folder]
    #[arg(short, long, value_name = "FOLDER")]
    pub output: Option<PathBuf>,
}

#[derive(Debug, Clone, clap::Args)]
#[command(
    after_help = "Several ways to name a row can be combined. With none, it lists the steps."
)]
pub struct Why {
    /// The job's output, or its run folder
    #[arg(required_unless_present = "config", conflicts_with = "config")]
    pub run: Option<PathBuf>,
    /// The job's recipe, instead
    #[arg(long, value_name = "RECIPE")]
    pub config: Option<PathBuf>,
    /// Rows whose field has this value, such as id=17 or meta.site=example.org
    #[arg(long, value_name = "NAME=VALUE", value_parser = field)]
    pub field: Vec<(String, String)>,
    /// Rows that had this piece of text when they were read
    #[arg(long, value_name = "PIECE", allow_hyphen_values = true)]
    pub text: Option<String>,
    /// The row on this line of an input, from 1
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub line: Option<u64>,
    /// The row at this position, as the ledger has it
    #[arg(long, value_name = "N")]
    pub position: Option<u64>,
    /// Rows of this input
    #[arg(long = "file", value_name = "FILE")]
    pub input: Option<PathBuf>,
    /// Rows that this step has dropped or changed, by its number or its operator
    #[arg(long, conflicts_with_all = ["field", "text", "line", "position", "input"])]
    pub step: Option<String>,
    /// The most rows to show
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub limit: u16,
}

fn field(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected a name and a value, such as id=17")?;
    Ok((name.to_owned(), value.to_owned()))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum AssetAction {
    /// Say where each is, or belongs
    List,
    /// Download those that are missing
    Fetch,
}

/// The bytes in a limit such as `2G`.
pub fn memory_limit(text: &str) -> Result<usize, String> {
    match size::parse(text, 1)? {
        bytes if bytes < 1 << 20 => Err("it must be at least 1M".to_owned()),
        bytes => Ok(usize::try_from(bytes).unwrap_or(usize::MAX)),
    }
}

/// The program's options can stand before or after any command. These run no job, and heed only some.
const HEEDED: [(&[&str], &[&str]); 6] = [
    (&["ops"], &["format"]),
    (&["devices"], &["format", "cluster", "quiet"]),
    (&["completions"], &[]),
    (&["cluster"], &[]),
    (&["cluster", "scheduler"], &["threads", "quiet"]),
    (&["cluster", "executor"], &["threads", "memory_limit", "temp_dir", "quiet"]),
];

/// The program's options, hidden unless they are `heeded`.
fn options(heeded: &[&str]) -> Vec<clap::Arg> {
    let hide =
        |option: &clap::Arg| option.clone().hide(!heeded.contains(&option.get_id().as_str()));
    Args::command().get_arguments().filter(|it| it.is_global_set()).map(hide).collect()
}

/// The program, with each command's help and completion cut down to what it heeds.
fn program() -> clap::Command {
    fn within(command: clap::Command, path: &[&str], heeded: &[&str]) -> clap::Command {
        match path {
            [name, rest @ ..] => command.mut_subcommand(name, |it| within(it, rest, heeded)),
            [] => command.args(options(heeded)),
        }
    }
    HEEDED.iter().fold(Args::command(), |program, (path, heeded)| within(program, path, heeded))
}

/// An option of jobs that a server has been given, and would ignore.
fn misplaced(matches: &clap::ArgMatches) -> Option<clap::Arg> {
    let server = matches.subcommand_matches("cluster")?.subcommand_name()?;
    let (_, heeded) = HEEDED.iter().find(|(path, _)| *path == ["cluster", server])?;
    let is_given = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
    options(heeded).into_iter().find(|it| it.is_hide_set() && is_given(it.get_id().as_str()))
}

impl Args {
    pub fn completions(shell: Shell) -> String {
        // clap_complete's script for bash does not find the subcommands of a name with a hyphen.
        let (name, mut script) =
            (if shell == Shell::Bash { "dj_sql" } else { "dj-sql" }, Vec::new());
        clap_complete::generate(shell, &mut program().name(name), name, &mut script);
        String::from_utf8_lossy(&script).replace(" dj_sql\n", " dj-sql\n")
    }

    /// The arguments and a recipe's overrides. Exits with 2 after a wrong call.
    pub fn read(words: Vec<OsString>) -> (Self, Vec<Override>) {
        let (words, overrides) = split_overrides(words);
        let matches = program().get_matches_from(words);
        let args = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        if let Some(option) = misplaced(&matches) {
            let long = option.get_long().unwrap_or_default();
            say(&format!(
                "warning: --{long} does nothing here. Give it to the command that runs the job."
            ));
        }
        if args.command.is_some() && (args.sql.is_some() || args.file.is_some()) {
            Self::command()
                .error(ErrorKind::ArgumentConflict, "-c and -f cannot be used with a command")
                .exit();
        }
        (args, overrides)
    }
}

/// The subcommand among `words`, and where its arguments start.
fn subcommand<'a>(
    program: &'a clap::Command,
    words: &[OsString],
) -> Option<(&'a clap::Command, usize)> {
    let takes_next = |word: &OsString| {
        program.get_arguments().filter(|it| it.get_action().takes_values()).any(|it| {
            let longs = it.get_long().into_iter().chain(it.get_all_aliases().unwrap_or_default());
            longs
                .map(|long| format!("--{long}"))
                .chain(it.get_short().map(|short| format!("-{short}")))
                .any(|it| *word == *it)
        })
    };
    (1..words.len())
        .filter(|at| !takes_next(&words[at - 1]))
        .find_map(|at| Some((program.find_subcommand(&words[at])?, at + 1)))
}

/// Takes out each option that is not the program's own, with its value, if the command takes a recipe.
fn split_overrides(mut words: Vec<OsString>) -> (Vec<OsString>, Vec<Override>) {
    let mut program = Args::command();
    program.build();
    let Some((command, start)) = subcommand(&program, &words) else { return (words, Vec::new()) };
    let own: Vec<&str> =
        command.get_arguments().filter_map(|argument| argument.get_long()).collect();
    let has_recipe = words.iter().any(|word| word.as_encoded_bytes().starts_with(b"--config"));
    if !own.contains(&"config") || (command.get_name() == "why" && !has_recipe) {
        return (words, Vec::new());
    }
    let (mut rest, mut overrides) = (words.split_off(start).into_iter().peekable(), Vec::new());
    while let Some(word) = rest.next() {
        let option = word.to_str().and_then(|word| word.strip_prefix("--")).unwrap_or_default();
        let (key, value) = option
            .split_once('=')
            .map_or((option, None), |(key, value)| (key, Some(value.to_owned())));
        // clap is left to report a misspelling of its own options, such as `--memory_limit`.
        if key.is_empty() || own.contains(&key.replace('_', "-").as_str()) {
            // A piece of text can look like an option.
            let value = rest.next_if(|_| word == "--text");
            words.extend([word].into_iter().chain(value));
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
    fn a_server_names_an_option_of_jobs() {
        let misplaced = |line: &str| {
            let matches = program().try_get_matches_from(line.split(' ')).unwrap();
            misplaced(&matches).map(|option| option.get_id().to_string())
        };
        let executor = "cluster executor --scheduler df://127.0.0.1:1 --threads 2";
        assert_eq!(misplaced(&format!("dj-sql -q {executor}")), None);
        assert_eq!(misplaced(&format!("dj-sql {executor} --fetch-urls")).unwrap(), "fetch_urls");
        assert_eq!(misplaced("dj-sql --resume cluster scheduler").unwrap(), "resume");
    }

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
