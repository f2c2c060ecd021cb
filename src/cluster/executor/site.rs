//! What an executor keeps of one job from task to task: its files, its plan, its models and its servers.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use datafusion::common::{Result, exec_datafusion_err, exec_err, internal_datafusion_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use dj_sql_core::Access;
use serde::Serialize;
use tokio::sync::OnceCell;
use xxhash_rust::xxh3::xxh3_128;

use super::join::join;
use super::rows::Bench;
use crate::cluster::depot::Depot;
use crate::cluster::task::{Charter, Lodging, Report, Subject, Task, Ticket};
use crate::cluster::tree::Tree;
use crate::exec::dispatch::Role;
use crate::exec::host;
use crate::exec::job::{Brief, Cancel, Job};
use crate::exec::resume::Unfit;
use crate::io::input_file::InputFile;
use crate::io::scout::Glimpse;
use crate::io::span::Breaks;
use crate::limits;
use crate::lock;
use crate::operators::Registry;
use crate::plan::{self, Node, Runners};
use crate::report::{Event, Listener};
use crate::resources::{Resources, Rights};
use crate::session::Session;
use crate::settings::Settings;

/// A network's file system may take a moment to show a new file. It is looked for so often.
const LOOKS: u32 = 10;
const PAUSE: Duration = Duration::from_millis(200);

pub struct Site {
    pub resources: Arc<Resources>,
    notices: Arc<Mutex<Vec<String>>>,
    subject: Prepared,
}

enum Prepared {
    Files(Arc<[InputFile]>),
    Job(Box<Planned>),
    /// The depot, and its mark.
    Parts(Depot, String),
}

struct Planned {
    state: SessionState,
    plan: LogicalPlan,
    brief: Option<Brief>,
    /// A plan that never runs, for the tables of its scans.
    tree: Tree,
    depot: Depot,
    mark: String,
    access: Arc<OnceLock<Access>>,
    runners: OnceCell<Runners>,
}

pub fn product(value: impl Serialize) -> Result<serde_json::Value> {
    serde_json::to_value(value).map_err(|why| exec_datafusion_err!("cannot report: {why}"))
}

impl Site {
    pub async fn open(
        ticket: &Ticket,
        base: &Resources,
        rights: Rights,
        registry: &Arc<Registry>,
    ) -> Result<Self> {
        let mut limits = limits::of_rows().into_iter().zip(&ticket.limits);
        if let Some(((variable, own), (_, wanted))) = limits.find(|(own, wanted)| own != *wanted) {
            return exec_err!(
                "{variable} is {own} here, and {wanted} for the client. They must agree."
            );
        }
        let notices: Arc<Mutex<Vec<String>>> = Arc::default();
        let kept = notices.clone();
        let listener = Listener(Arc::new(move |event| {
            if let Event::Notice(text) = event {
                lock(&kept).push(text.to_owned());
            }
        }));
        let resources = Arc::new(Resources {
            produced_dir: ticket.produced_dir.clone(),
            ..base.share(rights, listener)?
        });
        ticket
            .keys
            .iter()
            .for_each(|(prefix, keys)| resources.storage.lend_keys(prefix, keys.clone()));
        let subject = match &ticket.subject {
            Subject::Files(inventory) => Prepared::Files(inventory.list(&resources).await?),
            Subject::Job(charter, lodging) => {
                Prepared::Job(Box::new(Planned::new(charter, lodging, &resources, registry).await?))
            }
            Subject::Parts(lodging) => {
                Prepared::Parts(find(lodging, &resources).await?, lodging.mark.clone())
            }
        };
        // The client has given them as it planned.
        lock(&notices).clear();
        Ok(Self { resources, notices, subject })
    }

    pub async fn run(&self, ticket: &Ticket, task: &Task) -> Result<Report> {
        let report = match (task, &self.subject) {
            (Task::Count { scan, file, bytes }, _) => {
                let file = self.files(*scan)?.get(*file).cloned();
                let (file, bytes) =
                    (file.ok_or_else(|| internal_datafusion_err!("no such file"))?, bytes.clone());
                let count = move || Breaks::find(&file, bytes).map_err(|error| file.error(error));
                Report {
                    product: product(self.resources.pool.run(count).await?)?,
                    ..Report::default()
                }
            }
            (Task::Look(span), _) => {
                let (files, start) = span.within(&self.files(None)?)?;
                let glimpse = Glimpse::of(files, start, &self.resources.pool).await?;
                Report { product: product(glimpse)?, ..Report::default() }
            }
            (Task::Join(joining), Prepared::Parts(depot, mark)) => {
                join(joining, depot, mark, &self.resources.storage).await?
            }
            (_, Prepared::Job(planned)) => self.run_once(planned, ticket, task).await?,
            _ => return Err(internal_datafusion_err!("the task has no plan")),
        };
        Ok(Report { notices: std::mem::take(&mut *lock(&self.notices)), ..report })
    }

    fn files(&self, scan: Option<usize>) -> Result<Arc<[InputFile]>> {
        let files = match &self.subject {
            Prepared::Files(files) => Some(files),
            Prepared::Job(planned) => {
                scan.and_then(|it| Some(&planned.tree.stage(it)?.reading()?.table.files))
            }
            Prepared::Parts(..) => None,
        };
        files.cloned().ok_or_else(|| internal_datafusion_err!("the task has no files"))
    }

    /// Does `task`, unless an earlier attempt has.
    async fn run_once(&self, planned: &Planned, ticket: &Ticket, task: &Task) -> Result<Report> {
        // It names the attempts that it reads, so it is done again if any of those is.
        let key = product((&planned.mark, task, &ticket.keys_to_match))?.to_string();
        let (key, depot) = (format!("{:032x}", xxh3_128(key.as_bytes())), &planned.depot);
        let wanted = key.clone();
        if let Some(report) = depot.wait_on(move |it| Ok(it.receipt(&wanted))).await? {
            return Ok(Report { is_reused: true, llm: Default::default(), ..report });
        }
        let attempt = depot.wait_on(Depot::attempt).await?;
        let role = Role::Task { folder: attempt.folder.clone(), access: planned.access.clone() };
        let job = Job::new(
            self.resources.clone(),
            Settings::of(planned.state.config_options()),
            planned.brief.clone(),
            role,
        );
        let runners = match task {
            Task::Rows { .. } => {
                planned.runners.get_or_try_init(|| plan::load(&planned.plan, &job)).await?.clone()
            }
            _ => Runners::new(),
        };
        let (given, spent) = (lock(&self.notices).len(), planned.llm());
        let tree = Tree::of(&plan::stages(&planned.plan, &job, runners, &planned.state).await?);
        lock(&self.notices).truncate(given);

        let (cancel, is_durable) = (Cancel::default(), job.settings.resume);
        let context = planned.state.task_ctx();
        let bench = Bench { job, tree, depot, attempt: &attempt, cancel: &cancel, context };
        let mut report = bench.run(ticket, task).await?;
        report.llm = std::array::from_fn(|index| planned.llm()[index] - spent[index]);
        let cancelled = cancel.0.clone();
        depot.wait_on(move |_| attempt.keep(&key, report, is_durable, &cancelled)).await
    }
}

impl Planned {
    async fn new(
        charter: &Charter,
        lodging: &Lodging,
        resources: &Arc<Resources>,
        registry: &Arc<Registry>,
    ) -> Result<Self> {
        let (depot, mark) = (find(lodging, resources).await?, lodging.mark.clone());
        let session = Session::new(resources.clone(), registry.clone(), None)?;
        let (state, plan) = charter.order.plan(&session, &depot).await?;
        let traced_rows = charter.order.traced_rows;
        let brief = Node::writes_a_file(&plan).then(|| Brief { traced_rows, ..Brief::default() });
        let job = Job::new(
            resources.clone(),
            Settings::of(state.config_options()),
            brief.clone(),
            Role::Client,
        );
        let tree = Tree::of(&plan::stages(&plan, &job, Runners::new(), &state).await?);
        let outline = tree.outline();
        if outline != charter.outline {
            let (own, wanted) =
                outline.iter().zip(&charter.outline).find(|it| it.0 != it.1).unzip();
            let [own, wanted] = [own, wanted].map(|it| it.map_or("no more", String::as_str));
            return exec_err!("its plan is not the client's: it has {own}, in place of {wanted}");
        }
        let (access, runners) = Default::default();
        Ok(Self { state, plan, brief, tree, depot, mark, access, runners })
    }

    /// What the job's tasks here have asked of language models.
    fn llm(&self) -> [u64; 6] {
        let counts =
            |it: &Access| host::counters(&it.host.usage).map(|it| it.load(Ordering::Relaxed));
        self.access.get().map(counts).unwrap_or_default()
    }
}

impl Drop for Planned {
    fn drop(&mut self) {
        self.access.get().inspect(|access| host::release(access));
    }
}

/// The depot, if it is the one that the client has marked.
async fn find(lodging: &Lodging, resources: &Resources) -> Result<Depot> {
    let depot = Depot::at(lodging.depot.clone(), &resources.storage);
    for _ in 0..LOOKS {
        match depot.wait_on(|depot| Ok(depot.cover())).await? {
            Ok(Some(cover)) if cover.mark == lodging.mark => return Ok(depot),
            Err(Unfit::Stale(why) | Unfit::Foreign(why)) if !depot.is_local() => {
                return Err(depot.error(why));
            }
            _ => tokio::time::sleep(PAUSE).await,
        }
    }
    exec_err!(
        "it cannot see {}, which the client has made for the job's files. That must be on storage \
         that all share, at the same path. --cluster-dir sets the folder.",
        depot.shown()
    )
}
