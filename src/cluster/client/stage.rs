//! The stage that stands for all of a plan in its client.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::{RecordBatch, UInt64Array};
use datafusion::common::Result;
use futures::{FutureExt, StreamExt, TryFutureExt, stream};

use super::errand::Errand;
use super::strategy::{Strategy, extents};
use super::{Cluster, delivery, lodging};
use crate::cluster::order::{Held, Order};
use crate::cluster::task::{Charter, End, Lodging, Subject};
use crate::cluster::tree::Tree;
use crate::exec::StageExec;
use crate::exec::dispatch::{self, Consignment, Dispatcher};
use crate::exec::export::{Destination, Export};
use crate::exec::job::Job;
use crate::exec::ledger::Ledger;
use crate::exec::resume::Manifest;
use crate::exec::stage::{Input, Plan, Stage};
use crate::io::batch;
use crate::lock;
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
    strategy: Strategy,
    /// The errand that joins the outputs.
    delivery: Errand,
    mark: String,
    is_checkpoint: bool,
    is_closed: OnceLock<()>,
}

impl Consignment for Undertaking {
    fn deliver(self: Arc<Self>) -> Pending<Vec<PathBuf>> {
        async move { self.strategy.deliver(&self.delivery).await }.boxed()
    }

    fn checkpoint(&self) -> Option<PathBuf> {
        self.is_checkpoint.then(|| self.strategy.depot.shown().into())
    }

    fn close(&self, is_spent: bool) {
        if self.is_closed.set(()).is_err() {
            return;
        }
        let Strategy { job, errand, depot, .. } = &self.strategy;
        [errand, &self.delivery].into_iter().for_each(Errand::end);
        // What cannot be removed now is left to the next job with this output. In a store, that may
        // have begun already.
        if (is_spent || !self.is_checkpoint) && depot.has_mark(&self.mark) {
            _ = depot.clear();
        }
        if is_spent && !self.is_checkpoint && job.output.get().is_some() {
            _ = lodging::depot(job, true).clear();
        }
    }
}

impl OnCluster {
    /// Opens the depot, and hands the job what ends it. Says whether it resumes.
    async fn undertake(&self, plan: &Plan) -> Result<(Arc<Undertaking>, bool)> {
        let (job, Commission { cluster, order, held }) = (&self.ledger.job, &*self.commission);
        let (files, mut manifest) = (held.files().await?, lock(&self.manifest).take());
        let tree = Tree::of(plan);
        manifest.iter_mut().for_each(|manifest| manifest.stages = tree.outline());
        let is_checkpoint = manifest.is_some();
        let depot = lodging::depot(job, is_checkpoint);
        let (mark, resumes) = lodging::open(&depot, manifest, &job.resources.listener).await?;

        let lodging = Lodging { depot: depot.folder.clone(), mark: mark.clone() };
        let charter = Box::new(Charter { order: order.clone(), outline: tree.outline() });
        let [errand, delivery] = [Subject::Job(charter, lodging.clone()), Subject::Parts(lodging)]
            .map(|subject| Errand::new(cluster, &job.resources, subject));
        let strategy = Strategy::new(job.clone(), tree, errand, depot.clone());
        let undertaking = Arc::new(Undertaking {
            strategy,
            delivery,
            mark,
            is_checkpoint,
            is_closed: OnceLock::new(),
        });
        *lock(&job.consignment) = Some(undertaking.clone());
        depot
            .wait_on(move |it| files.iter().try_for_each(|(name, bytes)| it.put(name, bytes)))
            .await?;
        Ok((undertaking, resumes))
    }

    async fn start(self: Arc<Self>, plan: Plan) -> Result<Flow<RecordBatch>> {
        let (undertaking, resumes) = self.undertake(&plan).await?;
        let strategy @ Strategy { job, tree, depot, .. } = &undertaking.strategy;
        let export =
            tree.find::<Export>(tree.top()).filter(|it| *it.destination() != Destination::Lines);
        let end = if export.is_some() { End::Write } else { End::Store(None) };
        let may_split = export.as_deref().and_then(delivery::joinable).is_some();
        let reports = strategy.finish(end, may_split).await?;
        // The executors can stop its servers now.
        strategy.errand.end();
        lock(&job.awaited)
            .retain(|output| lock(&strategy.made).iter().all(|it| it.path != output.path));
        if resumes {
            let [all, reused] = strategy.tasks.each_ref().map(|it| it.load(Ordering::Relaxed));
            let notice = format!("{reused} of the job's {all} tasks had been done before");
            job.resources.listener.notice(&notice);
        }
        let Some(export) = export else {
            return Ok(depot.rows(extents(reports)?, &job.resources.pool));
        };
        let count = Arc::new(UInt64Array::from(vec![export.ledger().entries().rows_written()]));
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
