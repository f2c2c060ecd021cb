//! The side that has the statement. It reads listings and counts, and no rows but a query's result.

mod books;
mod cutting;
mod dedup;
mod delivery;
mod errand;
mod lodging;
mod stage;
mod strategy;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use tokio::sync::OnceCell;

use errand::Errand;
pub use lodging::was_unsampled;

use super::Order;
use super::order::Held;
use super::protocol::{Line, Member, Request};
use super::task::{Sizing, Subject, Task};
use crate::device::Portion;
use crate::exec::dispatch::Dispatch;
use crate::io::Place;
use crate::io::files::Files;
use crate::io::input_file::InputFile;
use crate::io::outline::Inventory;
use crate::io::scout::{Glimpse, Scout};
use crate::pool;
use crate::resources::Resources;
use crate::session::{Outgoing, Remote};
use crate::settings::Settings;

/// How long the scheduler may take over a request, or be away.
const PATIENCE: Duration = Duration::from_secs(5);

/// Where large files can be cut, by their paths, their stamps and the size of a task.
type Cuts = Mutex<HashMap<(std::path::PathBuf, String, u64), Vec<Place>>>;

#[derive(Debug)]
pub struct Cluster {
    line: Line,
    is_there: OnceCell<()>,
    cuts: Arc<Cuts>,
}

impl Cluster {
    /// Does not connect yet.
    pub fn at(url: &str) -> Result<Arc<Self>> {
        let line = Line::to(url.parse().map_err(|why| plan_datafusion_err!("{why}"))?);
        Ok(Arc::new(Self { line, is_there: OnceCell::new(), cuts: Arc::default() }))
    }

    /// The executors. With `fresh`, they first look at their devices again. This blocks.
    pub fn roll(&self, fresh: bool) -> Result<Vec<(Member, Portion)>> {
        Ok(self.line.ask(&Request::Roll { fresh }, PATIENCE)?)
    }
}

#[async_trait]
impl Remote for Cluster {
    async fn check(self: Arc<Self>) -> Result<()> {
        let cluster = self.clone();
        let ask = || pool::wait_on(move || cluster.roll(false).map(drop));
        self.is_there.get_or_try_init(ask).await.copied()
    }

    fn dispatch(self: Arc<Self>, outgoing: &Outgoing<'_>) -> Result<Dispatch> {
        let order = Order::new(outgoing)?;
        let llm = Settings::of(outgoing.state.config_options()).llm;
        if llm.max_requests.or(llm.max_tokens).is_some() {
            return plan_err!(
                "a cluster cannot hold a job to dj.llm_max_requests or dj.llm_max_total_tokens: each \
                 executor would spend that much"
            );
        }
        let (cluster, held) = (self, Held::of(outgoing.plan)?);
        Ok(Dispatch(Arc::new(stage::Commission { cluster, order, held })))
    }
}

#[async_trait]
impl Scout for Cluster {
    async fn look(
        &self,
        wanted: &Files,
        files: &Arc<[InputFile]>,
        resources: &Resources,
    ) -> Result<Vec<Glimpse>> {
        let errand = Errand::new(self, resources, Subject::Files(Inventory::of(wanted, files)?));
        let sizing = Sizing { chosen: None, is_slow: false };
        let spans = cutting::spans(&errand, None, files, sizing).await?;
        let tasks = spans.into_iter().map(|(span, bytes)| (Task::Look(span), bytes));
        errand::products(errand.run("finding columns", tasks.collect()).await?)
    }
}
