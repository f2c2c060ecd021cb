//! Runs the rounds of one job, and waits for their answers.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ballista_core::ids::new_instance_id;
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    ExecuteQueryParams, GetJobStatusParams, execute_query_result, job_status,
};
use ballista_core::version::insert_version_header;
use datafusion::common::{
    DataFusionError, Result, exec_datafusion_err, exec_err, internal_datafusion_err,
};
use serde::de::DeserializeOwned;
use tonic::transport::{Channel, Endpoint};

use super::{Cluster, Cuts, PATIENCE};
use crate::board::{Board, Standing};
use crate::cluster::codec;
use crate::cluster::depot::Extent;
use crate::cluster::protocol::{Answer, Fault, Line, MESSAGE_BYTES, News, Request, Round, Trouble};
use crate::cluster::task::{Report, Subject, Task, Ticket};
use crate::io::jsonl::LateField;
use crate::lock;
use crate::report::Listener;
use crate::resources::Resources;
use crate::{limits, pool};

/// Ballista never finds out if its reply to an executor is lost. So the tasks that are left are
/// submitted again when executors have been idle for this long, and none has run any.
const STALL: Duration = Duration::from_secs(15);
const MOST_STALLS: u32 = 3;
/// How long a client that is ending waits for the scheduler to hear of it.
const FAREWELL: Duration = Duration::from_millis(500);

pub struct Errand {
    line: Line,
    pub cuts: Arc<Cuts>,
    ticket: Ticket,
    rounds: AtomicU64,
    board: Arc<Board>,
    listener: Listener,
    /// The notices that have been given, without their numbers.
    told: Mutex<HashSet<String>>,
}

/// What the tasks of `reports` have given.
pub fn products<T: DeserializeOwned>(reports: Vec<Report>) -> Result<Vec<T>> {
    let products = reports.into_iter().map(|report| serde_json::from_value(report.product));
    products.collect::<Result<_, _>>().map_err(|why| internal_datafusion_err!("{why}"))
}

/// How far a round is.
struct Tally {
    activity: String,
    /// The bytes that each task stands for, and its report.
    tasks: Vec<(u64, Option<Report>)>,
    standing: Arc<Mutex<Standing>>,
}

impl Tally {
    fn left(&self) -> impl Iterator<Item = usize> {
        self.tasks.iter().enumerate().filter(|(_, task)| task.1.is_none()).map(|(index, _)| index)
    }

    fn show(&self, news: &News) {
        let ended =
            self.tasks.iter().filter_map(|(bytes, report)| Some((*bytes, report.as_ref()?.kept)));
        let running = news.running.iter().filter_map(|task| match self.tasks.get(task.index)? {
            (bytes, None) => Some(((*bytes as f64 * task.done) as u64, task.kept)),
            _ => None,
        });
        let (done, kept) =
            ended.chain(running).fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        let activity = if news.executors == 0 { "waiting for an executor" } else { &self.activity };
        let (total, mut standing) = (self.tasks.iter().map(|it| it.0).sum(), lock(&self.standing));
        *standing = Standing {
            activity: activity.to_owned(),
            done: Some(done).max(standing.done).filter(|_| total > 0),
            total: Some(total),
            kept: Some(kept).filter(|kept| *kept > 0),
            busy: Vec::new(),
        };
    }
}

impl Errand {
    pub fn new(cluster: &Cluster, resources: &Resources, subject: Subject) -> Self {
        let ticket = Ticket {
            round: Round { job: new_instance_id(), number: 0 },
            folder: std::env::current_dir().unwrap_or_default(),
            produced_dir: resources.produced_dir.clone(),
            keys: resources.storage.lent_keys(),
            rights: resources.rights.clone(),
            limits: limits::of_rows(),
            subject,
            keys_to_match: Vec::new(),
        };
        Self {
            line: cluster.line.clone(),
            cuts: cluster.cuts.clone(),
            ticket,
            rounds: AtomicU64::new(0),
            board: resources.board.clone(),
            listener: resources.listener.clone(),
            told: Mutex::default(),
        }
    }

    /// Gives `notice` unless it has given one that differs only in its numbers.
    pub fn tell(&self, notice: &str, host: Option<&str>) {
        if lock(&self.told).insert(notice.replace(|it: char| it.is_ascii_digit(), "")) {
            let place = host.map(|host| format!("on {host}: ")).unwrap_or_default();
            self.listener.notice(&format!("{place}{notice}"));
        }
    }

    /// The reports of `tasks`, each of which stands for so many bytes of the `activity`.
    pub async fn run(&self, activity: &str, tasks: Vec<(Task, u64)>) -> Result<Vec<Report>> {
        self.run_over(activity, tasks, Vec::new()).await
    }

    /// Likewise, for tasks that need [`Ticket::keys_to_match`].
    pub async fn run_over(
        &self,
        activity: &str,
        tasks: Vec<(Task, u64)>,
        keys_to_match: Vec<(Extent, u64)>,
    ) -> Result<Vec<Report>> {
        let (tasks, sizes): (Vec<_>, _) =
            tasks.into_iter().map(|(task, bytes)| (task, (bytes, None))).unzip();
        let standing = Standing { activity: activity.to_owned(), ..Standing::default() };
        let standing = Arc::new(Mutex::new(standing));
        let mut tally =
            Tally { activity: activity.to_owned(), tasks: sizes, standing: standing.clone() };
        let _posting = self.board.post(move || lock(&standing).clone());
        let (mut ticket, mut stalls) = (Ticket { keys_to_match, ..self.ticket.clone() }, 0);
        while let left @ 1.. = tally.left().count() {
            if stalls == MOST_STALLS {
                return exec_err!(
                    "the scheduler at {} gives its executors no task",
                    self.line.address
                );
            }
            ticket.round.number = self.rounds.fetch_add(1, Ordering::Relaxed);
            let plan = codec::encode(&ticket, tally.left().map(|index| (index, &tasks[index])))?;
            self.watch(&ticket.round, None, 0).await?;
            self.follow(&ticket.round, self.submit(plan).await?, &mut tally).await?;
            stalls = if tally.left().count() == left { stalls + 1 } else { 0 };
        }
        Ok(tally.tasks.into_iter().filter_map(|(_, report)| report).collect())
    }

    /// Takes answers until all are there, or the round has to be submitted again.
    async fn follow(&self, round: &Round, submitted: String, tally: &mut Tally) -> Result<()> {
        let (mut seen, mut moved) = (0, Instant::now());
        while tally.left().next().is_some() {
            let mut news = self.watch(round, Some(submitted.clone()), seen).await?;
            // The scheduler has started again, or this process has been stopped for a while.
            if news.is_new {
                break;
            }
            if news.executors == 0 {
                let address = &self.line.address;
                let notice = format!(
                    "the cluster has no executor, so the job waits for one. Start it with \
                     `dj-sql cluster executor --scheduler {address}`."
                );
                self.tell(&notice, None);
            }
            if news.idle == 0 || !news.running.is_empty() || !news.answers.is_empty() {
                moved = Instant::now();
            } else if moved.elapsed() > STALL {
                return self.check_status(submitted).await;
            }
            seen += news.answers.len();
            news.answers.drain(..).try_for_each(|answer| self.take(answer, tally))?;
            tally.show(&news);
        }
        Ok(())
    }

    fn take(&self, Answer { index, host, pid, outcome }: Answer, tally: &mut Tally) -> Result<()> {
        // A task runs again if its executor is lost, even after it has answered.
        let Some((_, place @ None)) = tally.tasks.get_mut(index) else { return Ok(()) };
        let mut report = outcome.map_err(|fault| match fault {
            Fault::Message(message) => exec_datafusion_err!("on {host} (process {pid}): {message}"),
            Fault::LateField => DataFusionError::External(Box::new(LateField)),
        })?;
        report.notices.iter().for_each(|notice| self.tell(notice, Some(&host)));
        let devices = report.books.iter_mut().flat_map(|book| &mut book.devices);
        devices.for_each(|it| it.device = format!("{} on {host}", it.device));
        *place = Some(report);
        Ok(())
    }

    async fn watch(&self, round: &Round, submitted: Option<String>, seen: usize) -> Result<News> {
        let request = Arc::new(Request::Watch { round: round.clone(), submitted, seen });
        let started = Instant::now();
        loop {
            let (line, request) = (self.line.clone(), request.clone());
            match pool::wait_on(move || Ok(line.ask(&request, PATIENCE))).await? {
                Err(Trouble::Unreachable(..)) if started.elapsed() < PATIENCE => {
                    tokio::time::sleep(PATIENCE / 20).await;
                }
                news => return Ok(news?),
            }
        }
    }

    fn unreachable(&self, why: impl std::fmt::Display) -> DataFusionError {
        Trouble::Unreachable(self.line.address.clone(), why.to_string()).into()
    }

    async fn ballista(&self) -> Result<SchedulerGrpcClient<Channel>> {
        let endpoint =
            Endpoint::from_shared(self.line.address.http()).map_err(|it| self.unreachable(it))?;
        let endpoint = endpoint.connect_timeout(PATIENCE).http2_keep_alive_interval(PATIENCE);
        let channel = endpoint.connect().await.map_err(|it| self.unreachable(it))?;
        Ok(SchedulerGrpcClient::new(channel).max_encoding_message_size(MESSAGE_BYTES))
    }

    /// Gives Ballista's name for the job.
    async fn submit(&self, plan: Vec<u8>) -> Result<String> {
        let query = Some(Query::PhysicalPlan(plan));
        // A round has nothing in Ballista's session, which would otherwise keep one for each.
        let params =
            ExecuteQueryParams { query, session_id: "dj-sql".into(), ..Default::default() };
        let mut request = tonic::Request::new(params);
        insert_version_header(request.metadata_mut());
        let reply = self.ballista().await?.execute_query(request).await;
        match reply.map_err(|status| self.unreachable(status.message()))?.into_inner().result {
            Some(execute_query_result::Result::Success(job)) => Ok(job.job_id),
            other => {
                exec_err!("the scheduler at {} has refused the job: {other:?}", self.line.address)
            }
        }
    }

    /// Fails if Ballista has given up on the job.
    async fn check_status(&self, job_id: String) -> Result<()> {
        let reply = self.ballista().await?.get_job_status(GetJobStatusParams { job_id }).await;
        match reply.ok().and_then(|reply| reply.into_inner().status?.status) {
            Some(job_status::Status::Failed(job)) => {
                exec_err!("the scheduler at {} has given up: {}", self.line.address, job.error)
            }
            _ => Ok(()),
        }
    }

    /// Stops its tasks, and lets the executors forget it. This blocks for a moment.
    pub fn end(&self) {
        if self.rounds.swap(0, Ordering::Relaxed) > 0 {
            _ = self.line.ask::<()>(&Request::Leave(self.ticket.round.job.clone()), FAREWELL);
        }
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        self.end();
    }
}
