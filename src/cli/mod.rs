//! The command line and the REPL.

mod analyze;
mod args;
mod assets;
mod catalogue;
mod cells;
mod cluster;
mod dry_run;
mod example;
mod failure;
mod messages;
mod monitor;
mod output;
mod place;
mod reference;
mod repl;
mod runtime;
mod screen;
mod session;
mod table;
pub mod wheel;
mod why;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use datafusion::common::exec_datafusion_err;

use args::{Args, Command};
use failure::Failure;
use runtime::Runtime;
use session::Session;

use crate::frontend::recipe::{Document, Override, Recipe};
use crate::io::storage::Identity;
use crate::io::write_error;
use crate::limits::planning_stack_bytes;
use crate::operators::Registry;
use crate::pool;
use crate::resources::available_threads;

/// Runs the program.
pub fn main() -> ExitCode {
    main_with(std::env::args_os().collect()).into()
}

/// Runs the program with this command line, and gives its exit code.
pub fn main_with(words: Vec<OsString>) -> u8 {
    let (args, overrides) = Args::read(words);
    messages::set_quiet(args.quiet);
    keep_freed_batches();
    // A panic on a worker thread becomes the job's error, which is printed once and in full.
    std::panic::set_hook(Box::new(|_| {}));
    let outcome = stacker::grow(planning_stack_bytes(), || {
        std::panic::catch_unwind(|| run(&args, &overrides))
    });
    match outcome.unwrap_or_else(|panic| Err(pool::fault_of(&*panic).into())) {
        Ok(()) => 0,
        Err(failure) => {
            failure.report();
            failure.exit_code()
        }
    }
}

/// glibc hands freed memory back once there is twice as much as the largest block that it has seen
/// freed. With batches alone that is at once, and most of a job's page faults bring it back.
fn keep_freed_batches() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(8 * pool::BATCH_BYTES)));
}

fn run(args: &Args, overrides: &[Override]) -> Result<(), Failure> {
    let (args, threads) = (&placed(args), args.threads.map(usize::from));
    match (&args.command, &args.sql, &args.file) {
        (Some(Command::Ops { name }), ..) => {
            catalogue::operators(&Registry::new(Vec::new())?, name.as_deref(), args.format)
        }
        (Some(Command::Assets { action, config }), ..) => {
            let registry = Registry::new(Vec::new())?;
            let recipe =
                Recipe::without_dataset(document(config, overrides, &registry)?, &registry)?;
            assets::run(*action, &recipe, args.format)
        }
        (Some(Command::Devices), ..) => match &args.cluster {
            Some(url) => cluster::devices(url, args.format),
            None => catalogue::devices(args.format),
        },
        (Some(Command::Cluster { server }), ..) => cluster::serve(server, args),
        (Some(Command::Process { config, print_sql, dry_run, sample, seed }), ..) => {
            let registry = Registry::new(Vec::new())?;
            let mut recipe = Recipe::new(document(config, overrides, &registry)?, &registry)?;
            if Identity::of(&recipe.places().0) == Identity::of(config) {
                return Err(write_error(config, "the output would overwrite the recipe").into());
            }
            let (args, threads) = tuned(args, &recipe, !print_sql);
            with_session(&args, threads, |runtime, session| match (print_sql, dry_run) {
                (true, _) => runtime.run(session.print_sql(&recipe)),
                (_, true) => runtime.run(dry_run::run(session, &mut recipe, *sample, *seed)),
                _ => runtime.run(session.process(&recipe)),
            })
        }
        (Some(Command::Analyze(options)), ..) => {
            let mut subject = analyze::Subject::read(options, overrides)?;
            let (args, threads) = tuned(args, &subject.recipe, true);
            with_session(&args, threads, |runtime, session| {
                runtime.run(subject.analyze(session, options))
            })
        }
        (Some(Command::Why(options)), ..) => {
            let registry = Registry::new(Vec::new())?;
            let recipe =
                options.config.as_ref().map(|it| document(it, overrides, &registry)).transpose()?;
            let recipe = recipe.map(|it| Recipe::new(it, &registry)).transpose()?;
            // It goes to the folder that the job ran in, and has heard the job's notes then.
            let temp_dir = args.temp_dir.as_ref().map(std::path::absolute).transpose()?;
            with_session(
                &Args { temp_dir, quiet: true, ..args.clone() },
                threads,
                |runtime, session| runtime.run(why::run(session, options, recipe.as_ref())),
            )
        }
        (Some(Command::Completions { shell }), ..) => output::print(Args::completions(*shell)),
        (None, Some(sql), _) => run_script(args, sql),
        (None, None, Some(file)) => run_script(args, &read_script(file)?),
        (None, None, None) => with_session(args, threads, repl::run),
    }
}

/// `args`, without the cluster if the command only looks at a sample.
fn placed(args: &Args) -> Args {
    let is_local = match &args.command {
        Some(Command::Process { print_sql, dry_run, .. }) => *print_sql || *dry_run,
        command => {
            matches!(command, Some(Command::Analyze(_) | Command::Why(_) | Command::Assets { .. }))
        }
    };
    if is_local && args.cluster.is_some() && !args.quiet {
        messages::say("note: this command runs on this machine, and not on the cluster");
    }
    Args { cluster: args.cluster.clone().filter(|_| !is_local), ..args.clone() }
}

/// `args` and the threads, with what `recipe` says where they are silent.
fn tuned(args: &Args, recipe: &Recipe, runs: bool) -> (Args, Option<usize>) {
    let threads =
        args.threads.map(usize::from).or(recipe.threads().map(|np| np.min(available_threads())));
    let temp_dir = args.temp_dir.clone().or(recipe.temp_dir()).filter(|_| runs);
    (Args { temp_dir, ..args.clone() }, threads)
}

fn document(path: &Path, overrides: &[Override], registry: &Registry) -> Result<Document, Failure> {
    let document = Document::read(path)?;
    let overrides = [&document.environment(), overrides].concat();
    document.with_overrides(&overrides, registry).map_err(Failure::Usage)
}

fn read_script(file: &Path) -> Result<String, Failure> {
    let text = match file.to_str() {
        Some("-") => std::io::read_to_string(std::io::stdin()),
        _ => std::fs::read_to_string(file),
    };
    Ok(text.map_err(|error| exec_datafusion_err!("cannot read {}: {error}", file.display()))?)
}

fn run_script(args: &Args, sql: &str) -> Result<(), Failure> {
    with_session(args, args.threads.map(usize::from), |runtime, session| {
        runtime.run(session.script(sql))
    })
}

fn with_session(
    args: &Args,
    threads: Option<usize>,
    work: impl FnOnce(&Runtime, &mut Session) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let threads = threads.unwrap_or_else(available_threads);
    let is_interactive = args.command.is_none()
        && args.sql.is_none()
        && args.file.is_none()
        && std::io::stdin().is_terminal();
    let runtime = Runtime::new(threads, is_interactive)?;
    let mut session = Session::new(args, threads)?;
    let outcome = work(&runtime, &mut session);
    runtime::abort_uploads(&session.engine);
    runtime.stop();
    outcome
}
