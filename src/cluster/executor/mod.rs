//! Takes tasks from Ballista, one at a time, and gives each all its threads and devices.

mod dedup;
mod join;
mod machine;
mod polling;
mod pulse;
mod rows;
mod site;

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use futures::FutureExt;
use tokio::sync::mpsc;

use pulse::Pulse;
use site::Site;

use super::codec::Delivery;
use super::protocol::{Address, Answer, Fault, Line, Orders, Request};
use super::task::{Report, Task, Ticket};
use crate::device::{Devices, Portion};
use crate::io::jsonl::LateField;
use crate::operators::{Registry, secrets};
use crate::pool;
use crate::report::Listener;
use crate::resources::{Resources, Rights, TempDir};

/// How long the scheduler may take to accept an answer, and how often that is tried.
const PATIENCE: Duration = Duration::from_secs(30);
const TRIES: usize = 3;

pub struct Options {
    pub scheduler: Address,
    /// `None` leaves it to the scheduler, which knows who else is on this machine.
    pub threads: Option<usize>,
    pub memory_limit: Option<usize>,
    pub temp_dir: Option<PathBuf>,
    pub runs_python: bool,
    pub listener: Listener,
}

struct Executor {
    options: Options,
    registry: Arc<Registry>,
    /// The threads and the loaded models, which all jobs share.
    base: Option<Resources>,
    /// The jobs that it has planned, by their ids.
    sites: HashMap<String, Arc<Site>>,
    /// Where it works for a client whose folder this machine lacks.
    nowhere: PathBuf,
}

/// Serves until it is dropped, or meets a scheduler that it cannot work for.
pub async fn serve(mut options: Options) -> Result<()> {
    crate::limits::check()?;
    secrets::serve_others();
    // It goes to the folder of each job.
    let temp_dir =
        TempDir(std::path::absolute(options.temp_dir.take().unwrap_or_else(std::env::temp_dir))?);
    let own = std::fs::create_dir_all(&temp_dir.0).and_then(|()| tempfile::tempdir_in(&temp_dir.0));
    let own = own.map_err(|error| temp_dir.error(error))?;
    options.temp_dir = Some(temp_dir.0);

    let (line, member) = (Line::to(options.scheduler.clone()), machine::describe(options.threads));
    let mut pulse = Pulse::start(line.clone(), member.clone(), options.listener.clone())?;
    pulse.next().await?;
    let (inbox, mut deliveries) = mpsc::channel(1);
    let _polling =
        polling::start(&options.scheduler, &member.id, &own.path().join("ballista"), inbox)?;
    let (registry, nowhere) = (Arc::new(Registry::new(Vec::new())?), own.path().to_owned());
    let listener = options.listener.clone();
    let mut executor = Executor { options, registry, base: None, sites: HashMap::new(), nowhere };
    loop {
        let Delivery { ticket, index, task, done } = tokio::select! {
            Some(delivery) = deliveries.recv() => delivery,
            orders = pulse.next() => {
                let Orders { jobs, .. } = orders?;
                executor.sites.retain(|job, _| jobs.contains(job));
                continue;
            }
        };
        let name = format!("job {:.8}, task {index}", ticket.round.job);
        listener.notice(&format!("{name}: {}", task.activity()));
        let watch = pulse.begin(ticket.round.clone(), index);
        let work =
            executor.run(&ticket, &task, pulse.portion(), |site| watch.show(&site.resources));
        let outcome = tokio::select! {
            outcome = AssertUnwindSafe(work).catch_unwind() => Some(outcome.unwrap_or_else(panicked)),
            abandoned = pulse.abandons(&ticket.round) => abandoned.map(|()| None)?,
        };
        if !matches!(outcome, Some(Ok(_))) {
            executor.sites.remove(&ticket.round.job);
        }
        let Some(outcome) = outcome else {
            listener.notice(&format!("{name} is cancelled"));
            _ = done.send(Ok(()));
            continue;
        };
        if let Err(error) = &outcome {
            listener.notice(&format!("{name} has failed: {}", error.message()));
        }
        let answer = Answer {
            index,
            host: member.host.clone(),
            pid: member.pid,
            outcome: outcome.map_err(fault),
        };
        let (line, request) = (line.clone(), Request::Answer(ticket.round, Box::new(answer)));
        let send = move || {
            Ok((1..TRIES).fold(line.ask::<()>(&request, PATIENCE), |sent, _| {
                sent.or_else(|_| line.ask(&request, PATIENCE))
            }))
        };
        _ = done.send(pool::wait_on(send).await?.map_err(std::io::Error::other));
    }
}

fn panicked(panic: Box<dyn std::any::Any + Send>) -> Result<Report> {
    Err(crate::pool::fault_of(&*panic))
}

fn fault(error: DataFusionError) -> Fault {
    match error.find_root() {
        DataFusionError::External(cause) if cause.is::<LateField>() => Fault::LateField,
        cause => Fault::Message(cause.message().into_owned()),
    }
}

impl Executor {
    async fn run(
        &mut self,
        ticket: &Ticket,
        task: &Task,
        portion: Portion,
        on_start: impl FnOnce(&Site),
    ) -> Result<Report> {
        let entered = std::env::set_current_dir(&ticket.folder);
        if entered.is_err() {
            std::env::set_current_dir(&self.nowhere)?;
        }
        let site = self.site(ticket, portion).await.map_err(|error| match entered {
            Ok(()) => error,
            Err(why) => {
                let (error, folder) = (error.message(), ticket.folder.display());
                exec_datafusion_err!(
                    "{error}\nRelative paths start from {folder}, which it cannot enter: {why}"
                )
            }
        })?;
        on_start(&site);
        site.run(ticket, task).await
    }

    async fn site(&mut self, ticket: &Ticket, portion: Portion) -> Result<Arc<Site>> {
        let Options { memory_limit, temp_dir, runs_python, .. } = &self.options;
        // Another executor has come to this machine, or has left it.
        let base = match self.base.take().filter(|it| it.devices.portion.as_ref() == Some(&portion))
        {
            Some(base) => base,
            None => {
                self.sites.clear();
                let (rights, listener) = Default::default();
                let base = Resources::new(
                    portion.threads,
                    *memory_limit,
                    temp_dir.clone(),
                    rights,
                    listener,
                )?;
                Resources { devices: Arc::new(Devices::within(portion)), ..base }
            }
        };
        let base = self.base.insert(base);
        if let Some(site) = self.sites.get(&ticket.round.job) {
            return Ok(site.clone());
        }
        let rights = Rights {
            runs_python: *runs_python && ticket.rights.runs_python,
            ..ticket.rights.clone()
        };
        let site = Arc::new(Site::open(ticket, base, rights, &self.registry).await?);
        self.sites.insert(ticket.round.job.clone(), site.clone());
        Ok(site)
    }
}
