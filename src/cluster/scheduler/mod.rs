//! Ballista's scheduler, and beside it on the same port the [desk].

mod desk;
mod portions;

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::protobuf::scheduler_grpc_server::{SchedulerGrpc, SchedulerGrpcServer};
use ballista_core::serde::protobuf::{ExecutorHeartbeat, ExecutorStoppedParams};
use ballista_scheduler::cluster::{BallistaCluster, ClusterState};
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tokio::net::TcpListener;
use tokio::sync::Notify;

use desk::Desk;

use super::codec::Codec;
use super::protocol::{MESSAGE_BYTES, News, PATH, Request, Round, VERSION, VERSION_HEADER};
use crate::lock;
use crate::report::Listener;

/// How long a client that watches is kept waiting for an answer.
const WATCH: Duration = Duration::from_millis(200);
/// And one that wants to know the devices, for the executors to look at them.
const ROLL: Duration = Duration::from_secs(3);
const SWEEP: Duration = Duration::from_millis(250);
/// For how many seconds Ballista remembers a round that has ended.
const AFTERLIFE: u64 = 30;

struct Server {
    ballista: SchedulerServer<LogicalPlanNode, PhysicalPlanNode>,
    executors: Arc<dyn ClusterState>,
    desk: Mutex<Desk>,
    changed: Notify,
}

/// Serves until it is dropped. An executor that is silent for `patience` is taken to be lost.
pub async fn serve(bind: &str, patience: Duration, listener: Listener) -> Result<()> {
    let failed =
        |why: &dyn std::fmt::Display| exec_datafusion_err!("cannot serve at {bind}: {why}");
    let socket = TcpListener::bind(bind).await.map_err(|error| failed(&error))?;
    let address = socket.local_addr()?;
    let config = SchedulerConfig {
        // Executors that poll need no port of their own.
        scheduling_policy: TaskSchedulingPolicy::PullStaged,
        // It counts in whole seconds.
        executor_timeout_seconds: patience.as_secs() + 1,
        expire_dead_executor_interval_seconds: 1,
        // A job waits for as long as its client does.
        no_executors_grace_period_seconds: u32::MAX.into(),
        finished_job_data_clean_up_interval_seconds: AFTERLIFE,
        finished_job_state_clean_up_interval_seconds: AFTERLIFE,
        override_physical_codec: Some(Arc::new(Codec::default())),
        ..SchedulerConfig::default()
    };
    let cluster = BallistaCluster::new_from_config(&config).await.map_err(|it| failed(&it))?;
    let executors = cluster.cluster_state();
    let ballista = create_scheduler(cluster, Arc::new(config)).await.map_err(|it| failed(&it))?;
    let service = SchedulerGrpcServer::new(ballista.clone())
        .max_decoding_message_size(MESSAGE_BYTES)
        .max_encoding_message_size(MESSAGE_BYTES);
    let desk = Mutex::new(Desk::new(patience, listener.clone()));
    let server = Arc::new(Server { ballista, executors, desk, changed: Notify::new() });
    let own = post(handle).layer(DefaultBodyLimit::max(MESSAGE_BYTES)).with_state(server.clone());
    let routes = tonic::service::Routes::new(service).into_axum_router().route(PATH, own);

    listener.notice(&format!("the scheduler is at df://{address}"));
    if !address.ip().is_loopback() {
        listener.notice("whoever reaches this port can run jobs with the executors' rights");
    }
    let socket = socket.tap_io(|connection| _ = connection.set_nodelay(true));
    tokio::select! {
        ended = axum::serve(socket, routes).into_future() => ended.map_err(|error| failed(&error)),
        () = server.sweep() => Ok(()),
    }
}

async fn handle(State(server): State<Arc<Server>>, headers: HeaderMap, body: Bytes) -> Response {
    let is_same = headers.get(VERSION_HEADER).is_some_and(|version| version == VERSION);
    let reply = match serde_json::from_slice(&body) {
        _ if !is_same => StatusCode::CONFLICT.into_response(),
        Ok(request) => server.reply(request).await,
        Err(error) => (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
    };
    ([(VERSION_HEADER, VERSION)], reply).into_response()
}

impl Server {
    async fn reply(&self, request: Request) -> Response {
        match request {
            Request::Beat(member, task) => {
                self.vouch_for(&member.id).await;
                let orders = lock(&self.desk).beat(*member, task, Instant::now());
                return Json(orders).into_response();
            }
            Request::Watch { round, submitted, seen } => {
                return Json(self.watch(&round, submitted, seen).await).into_response();
            }
            Request::Roll { fresh } => {
                let started = Instant::now();
                if fresh {
                    lock(&self.desk).surveys += 1;
                }
                while fresh && !lock(&self.desk).is_surveyed() && started.elapsed() < ROLL {
                    tokio::time::sleep(WATCH / 4).await;
                }
                return Json(lock(&self.desk).roll()).into_response();
            }
            Request::Answer(round, answer) => {
                lock(&self.desk).file(&round, *answer);
                self.changed.notify_waiters();
            }
            Request::Resign(executor_id) => {
                lock(&self.desk).resign(&executor_id);
                let stopped =
                    ExecutorStoppedParams { executor_id, reason: "it was stopped".into() };
                _ = self.ballista.executor_stopped(tonic::Request::new(stopped)).await;
            }
            Request::Leave(job) => lock(&self.desk).leave(&job),
        }
        Json(()).into_response()
    }

    /// A busy executor polls Ballista too seldom for its loss to show soon.
    async fn vouch_for(&self, id: &str) {
        if self.executors.get_executor_metadata(id).await.is_ok() {
            let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            let beat =
                ExecutorHeartbeat { executor_id: id.to_owned(), timestamp, ..Default::default() };
            _ = self.executors.save_executor_heartbeat(beat).await;
        }
    }

    async fn watch(&self, round: &Round, submitted: Option<String>, seen: usize) -> News {
        let deadline = tokio::time::Instant::now() + WATCH;
        loop {
            let mut changed = pin!(self.changed.notified());
            changed.as_mut().enable();
            let news = lock(&self.desk).watch(round, submitted.clone(), seen, Instant::now());
            if news.is_new
                || !news.answers.is_empty()
                || tokio::time::timeout_at(deadline, changed).await.is_err()
            {
                return news;
            }
        }
    }

    /// Cancels the rounds that nobody waits for.
    async fn sweep(&self) {
        loop {
            tokio::time::sleep(SWEEP).await;
            let abandoned = lock(&self.desk).sweep(Instant::now());
            for job in abandoned {
                _ = self.ballista.cancel_job(job.into()).await;
            }
        }
    }
}
