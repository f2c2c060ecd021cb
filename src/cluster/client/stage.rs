//! The stage that stands for all of a plan in its client.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::{RecordBatch, UInt64Array};
use datafusion::common::{Result, exec_datafusion_err};
use futures::{FutureExt, StreamExt, TryFutureExt, stream};

use super::errand::Errand;
use super::strategy::{Strategy, extents};
use super::{Cluster, delivery, lodging};
use crate::cluster::depot::Depot;
use crate::cluster::order::{Held, Order};
use crate::cluster::task::{Charter, End, Subject};
use crate::cluster::tree::Tree;
use crate::exec::StageExec;
use crate::exec::dispatch::{self, Consignment, Dispatcher};
use crate::exec::export::{Destination, Export};
use crate::exec::job::Job;
use crate::exec::ledger::Ledger;
use crate::exec::resume::Manifest;
use crate::exec::stage::{Input, Plan, Stage};
use crate::io::batch;
use crate::lock::lock;
use crate::pool::{Flow, Pending};

/// A statement that a cluster is to run.
pub struct Commission {
    pub cluster: Arc<Cluster>,
    pub order: Order,
    pub held: Held,
}

impl Dispatcher for Commission {
    fn take(self: Arc<Self>, plan: Plan, job: &Arc<Job>, manifest: Option<Manifest>) -> Plan {
        let (schema, ledger) = (plan.schema(), Ledger::new(job, Vec::new()));
        StageExec::plan(
            OnCluster { commission: self, manifest: manifest.into(), ledger },
            Some(plan),
            schema,
        )
    }
}

struct OnCluster {
    commission: Arc<Commission>,
    manifest: Mutex<Option<Manifest>>,
    ledger: Ledger,
}

/// What has to be ended, however the job ends.
struct Undertaking {
    depot: Depot,
    is_checkpoint: bool,
    /// A checkpoint that this job does not use, and that its output makes useless.
    other: Option<Depot>,
    strategy: OnceLock<Strategy>,
    is_closed: OnceLock<()>,
}

impl Consignment for Undertaking {
    fn deliver(self: Arc<Self>) -> Pending<Vec<PathBuf>> {
        async move {
            match self.strategy.get() {
                Some(strategy) => strategy.deliver().await,
                None => Ok(Vec::new()),
            }
        }
        .boxed()
    }

    fn close(&self, is_spent: bool) {
        if self.is_closed.set(()).is_err() {
            return;
        }
        self.strategy.get().inspect(|strategy| strategy.errand.end());
        let own = Some(&self.depot).filter(|_| is_spent || !self.is_checkpoint);
        // What cannot be removed now is left to the next job with this output.
        own.into_iter().chain(self.other.iter().filter(|_| is_spent)).for_each(|it| _ = it.clear());
    }
}

impl OnCluster {
    async fn start(self: Arc<Self>, plan: Plan) -> Result<Flow<RecordBatch>> {
        let (job, Commission { cluster, order, held }) = (&self.ledger.job, &*self.commission);
        let manifest = lock(&self.manifest).take();
        let is_checkpoint = manifest.is_some();
        let depot = lodging::depot(job, is_checkpoint);
        let other =
            (job.output.get().is_some() && !is_checkpoint).then(|| lodging::depot(job, true));
        let (strategy, is_closed) = Default::default();
        let undertaking = Arc::new(Undertaking {
            depot: depot.clone(),
            is_checkpoint,
            other,
            strategy,
            is_closed,
        });
        *lock(&job.consignment) = Some(undertaking.clone());

        let (listener, files) = (job.resources.listener.clone(), held.files().await?);
        let opened = depot.wait_on(move |depot| {
            let opened = lodging::open(depot, manifest, &listener)?;
            files.iter().try_for_each(|(name, bytes)| depot.put(name, bytes)).map(|()| opened)
        });
        let advise = |error: datafusion::common::DataFusionError| {
            exec_datafusion_err!("{}. --cluster-dir sets the folder.", error.message())
        };
        let ((mark, resumes), tree) = (opened.await.map_err(advise)?, Tree::of(&plan));
        let charter = Charter {
            order: order.clone(),
            outline: tree.outline(),
            depot: depot.folder.clone(),
            mark,
        };
        let errand = Errand::new(cluster, &job.resources, Subject::Job(Box::new(charter)));
        let export =
            tree.find::<Export>(tree.top()).filter(|it| *it.destination() != Destination::Lines);
        let strategy = undertaking
            .strategy
            .get_or_init(|| Strategy::new(job.clone(), tree, errand, depot.clone()));

        let end = if export.is_some() { End::Write } else { End::Store(None) };
        let may_split = export.as_deref().and_then(delivery::joinable).is_some();
        let reports = strategy.finish(end, may_split).await?;
        lock(&job.awaited)
            .retain(|output| lock(&strategy.made).iter().all(|it| it.path != output.path));
        if resumes {
            let [all, reused] = strategy.tasks.each_ref().map(|it| it.load(Ordering::Relaxed));
            job.resources
                .listener
                .notice(&format!("{reused} of the job's {all} tasks had been done before"));
        }
        let Some(export) = export else {
            return Ok(depot.rows(extents(reports)?, &job.resources.pool));
        };
        let count = Arc::new(UInt64Array::from(vec![export.ledger().entries().rows_in]));
        Ok(stream::iter([batch::assemble(plan.schema(), vec![count], 1)]).boxed())
    }
}

impl Stage for OnCluster {
    fn name(&self) -> &'static str {
        dispatch::NAME
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        Ok(self.start(input.plan()?.clone()).try_flatten_stream().boxed())
    }
}

impl fmt::Display for OnCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.commission.cluster.line.address.fmt(f)
    }
}
