//! `dj-sql cluster`, and the devices of a cluster.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::args::{Args, Format, Server};
use super::failure::Failure;
use super::messages::{is_quiet, say};
use super::output::print;
use super::runtime::Runtime;
use super::{catalogue, table};
use crate::cluster::{Cluster, executor, scheduler};
use crate::report::{Event, Listener};
use crate::resources::available_threads;
use crate::size;

/// Runs until a signal comes.
pub fn serve(server: &Server, args: &Args) -> Result<(), Failure> {
    let threads = args.threads.map(usize::from);
    let listener = Listener(Arc::new(|event| {
        if let (Event::Notice(text), false) = (event, is_quiet()) {
            say(text);
        }
    }));
    let runtime = Runtime::new(threads.unwrap_or_else(available_threads), false)?;
    let outcome = runtime.run(async {
        match server.clone() {
            Server::Scheduler { bind, executor_timeout } => {
                scheduler::serve(&bind, Duration::from_secs(executor_timeout.into()), listener)
                    .await?
            }
            Server::Executor { scheduler, allow_python: runs_python } => {
                let (memory_limit, temp_dir) = (args.memory_limit, args.temp_dir.clone());
                let options = executor::Options {
                    scheduler,
                    threads,
                    memory_limit,
                    temp_dir,
                    runs_python,
                    listener,
                };
                executor::serve(options).await?
            }
        }
        Ok(())
    });
    runtime.stop();
    match outcome {
        Err(Failure::Signal(_)) => Ok(()),
        outcome => outcome,
    }
}

/// A row for each device of each executor.
pub fn devices(url: &str, format: Format) -> Result<(), Failure> {
    let mut rows = Vec::new();
    for (member, portion) in Cluster::at(url)?.roll(true)? {
        for mut device in member.devices.clone() {
            let users = match device["uuid"].as_str() {
                Some(uuid) => portion.cards.get(uuid).copied(),
                None => Some(portion.executors),
            };
            device["host"] = member.host.clone().into();
            device["pid"] = member.pid.into();
            device["threads"] = portion.threads.into();
            device["share"] = users.map_or(0.0, |users| 1.0 / users as f64).into();
            rows.push(device);
        }
    }
    rows.sort_by_key(|row| (row["host"].to_string(), row["pid"].as_u64()));
    if rows.is_empty() {
        say("note: the cluster has no executor");
        return Ok(());
    } else if format != Format::Table {
        return catalogue::records(rows, format);
    }
    let cells = |row: &Value| {
        let text =
            |key: &str| row[key].as_str().map_or_else(|| row[key].to_string(), str::to_owned);
        let bytes = |key: &str| row[key].as_u64().map_or("unknown".to_owned(), size::display);
        vec![
            text("host"),
            text("pid"),
            text("threads"),
            row["ordinal"].as_u64().map_or("cpu".to_owned(), |ordinal| format!("cuda:{ordinal}")),
            text("name"),
            bytes("free_bytes"),
            bytes("total_bytes"),
            format!("{:.0}%", 100.0 * row["share"].as_f64().unwrap_or(0.0)),
        ]
    };
    let names = ["host", "process", "threads", "device", "name", "free", "total", "its share"];
    print(table::render(&names, rows.iter().map(cells).collect()))
}
