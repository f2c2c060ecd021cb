//! Decides which nodes of a plan run together, and in how many tasks.
//!
//! Stages that take one batch at a time run on the pieces of their source side by side. A deduplicator
//! has [rounds of its own](super::dedup). Any other node needs all its rows, and so runs in one task,
//! once the work below it has been spread out and stored.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use datafusion::common::Result;
use datafusion::physical_plan::execution_plan::EmissionType;
use datafusion::physical_plan::union::UnionExec;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;

use super::errand::{Errand, products};
use super::{books, cutting};
use crate::cluster::depot::{Depot, Extent};
use crate::cluster::task::{End, Feed, Made, Report, Sizing, Task};
use crate::cluster::tree::Tree;
use crate::exec::decontaminate::Decontaminate;
use crate::exec::dedup::Dedup;
use crate::exec::export::{Destination, Export};
use crate::exec::job::Job;
use crate::exec::progress;
use crate::exec::shared::Shared;
use crate::exec::stage::{Pace, pace_of};
use crate::io::span::Span;
use crate::lock;

/// Their children run many times over, or hand values to one another in memory.
const INSEPARABLE: [&str; 2] = ["RecursiveQueryExec", "ScalarSubqueryExec"];

/// What one task gets of a node's rows.
#[derive(Default)]
pub struct Piece {
    pub feeds: Vec<(usize, Feed)>,
    /// Where they were scanned, if all come from one span.
    pub span: Option<Span>,
    pub bytes: u64,
}

impl Piece {
    fn stored(node: usize, extents: Vec<Extent>) -> Self {
        let bytes = extents.iter().map(Extent::len).sum();
        Self { feeds: vec![(node, Feed::Stored(extents))], span: None, bytes }
    }
}

enum Kind {
    Scan,
    Rowwise,
    Union,
    Dedup,
    Shared(Arc<Shared>),
    Whole,
}

pub struct Strategy {
    pub job: Arc<Job>,
    pub tree: Tree,
    pub errand: Errand,
    pub depot: Depot,
    pub sizing: Sizing,
    /// The files that tasks have written, in their order.
    pub made: Mutex<Vec<Made>>,
    /// The rows of the subqueries that have run.
    shared: Mutex<Vec<(Arc<Shared>, Vec<Extent>)>>,
    /// The rows of its benchmarks, which every task gets.
    benchmarks: Mutex<Vec<(usize, Feed)>>,
    passes: AtomicU32,
    /// The tasks so far, and those of them that an earlier attempt has done.
    pub tasks: [AtomicUsize; 2],
}

impl Strategy {
    pub fn new(job: Arc<Job>, tree: Tree, errand: Errand, depot: Depot) -> Self {
        let is_slow = (0..=tree.top()).filter_map(|node| tree.stage(node)).any(|it| it.is_slow());
        let sizing = Sizing { chosen: job.settings.task_size, is_slow };
        let (made, shared, benchmarks, passes, tasks) = Default::default();
        Self { job, tree, errand, depot, sizing, made, shared, benchmarks, passes, tasks }
    }

    /// Runs the plan, which ends in `end`. If it `may_split`, its top can be in many tasks.
    pub async fn finish(&self, end: End, may_split: bool) -> Result<Vec<Report>> {
        let (top, nodes) = (self.tree.top(), &self.tree.0);
        for node in (0..=top).filter(|node| self.tree.find::<Decontaminate>(*node).is_some()) {
            let tasks = vec![(Task::Benchmark(node), 0)];
            let items: Vec<Vec<_>> = self.round("reading a benchmark", tasks, Vec::new()).await?;
            lock(&self.benchmarks).push((node, Feed::Benchmark(items.concat())));
        }
        let pieces = match (nodes.iter().any(|it| INSEPARABLE.contains(&it.plan.name())), end) {
            (true, _) => {
                let notice = "a query with a scalar or a recursive subquery runs on one executor";
                self.errand.tell(notice, None);
                let scans = (0..top).filter_map(|node| self.tree.stage(node)?.reading());
                vec![Piece { bytes: scans.map(|it| it.table.bytes()).sum(), ..Piece::default() }]
            }
            (_, End::Write) if may_split && self.splits(self.child(top)) => {
                self.pieces(self.child(top)).await?
            }
            (_, End::Store(_)) if self.splits(top) => self.pieces(top).await?,
            _ => vec![self.whole(top, false).await?],
        };
        self.run_rows(top, pieces, end).await
    }

    pub fn child(&self, node: usize) -> usize {
        self.tree.0[node].children[0]
    }

    fn kind(&self, node: usize) -> Kind {
        let (plan, export) = (&self.tree.0[node].plan, self.tree.find::<Export>(node));
        match pace_of(plan) {
            Pace::Source => Kind::Scan,
            Pace::Batches | Pace::BatchesAtTheEnd => Kind::Rowwise,
            _ if export.is_some_and(|it| *it.destination() == Destination::Lines) => Kind::Rowwise,
            _ if plan.is::<UnionExec>() => Kind::Union,
            _ if self.tree.find::<Dedup>(node).is_some() => Kind::Dedup,
            _ => self.tree.find(node).map_or(Kind::Whole, Kind::Shared),
        }
    }

    /// `node` and the row-wise nodes below it, and then the node that they read.
    fn run_from(&self, node: usize) -> impl Iterator<Item = usize> {
        let below =
            |node: &usize| matches!(self.kind(*node), Kind::Rowwise).then(|| self.child(*node));
        std::iter::successors(Some(node), below)
    }

    /// Whether an operator or a predicate is among those row-wise nodes.
    fn has_work(&self, node: usize) -> bool {
        let run = self.run_from(node).filter(|node| matches!(self.kind(*node), Kind::Rowwise));
        run.filter_map(|node| self.tree.stage(node)).any(|stage| !stage.ledger().steps.is_empty())
    }

    /// Whether it pays to make the rows of `node` in pieces.
    fn splits(&self, node: usize) -> bool {
        self.has_work(node)
            || self.run_from(node).all(|node| !matches!(self.kind(node), Kind::Whole))
    }

    /// The pieces in which tasks can make the rows of `node`. There is at least one.
    pub fn pieces(&self, node: usize) -> BoxFuture<'_, Result<Vec<Piece>>> {
        let source = self.run_from(node).last().unwrap_or(node);
        let apart = move |extents: Vec<Extent>| {
            extents.into_iter().map(|extent| Piece::stored(source, vec![extent])).collect()
        };
        async move {
            match self.kind(source) {
                Kind::Scan => self.scanned(source).await,
                Kind::Union => self.branches(source).await,
                Kind::Dedup => self.deduplicate(source).await,
                Kind::Shared(stage) => self.share(source, stage).await.map(apart),
                Kind::Rowwise | Kind::Whole => {
                    self.store(source, vec![self.whole(source, false).await?]).await.map(apart)
                }
            }
        }
        .boxed()
    }

    async fn scanned(&self, scan: usize) -> Result<Vec<Piece>> {
        let files =
            self.tree.stage(scan).and_then(|it| it.reading()).map(|it| it.table.files.clone());
        let spans =
            cutting::spans(&self.errand, Some(scan), &files.unwrap_or_default(), self.sizing)
                .await?;
        let piece = |(span, bytes)| Piece {
            feeds: vec![(scan, Feed::Scanned(span))],
            span: Some(span),
            bytes,
        };
        Ok(spans.into_iter().map(piece).collect())
    }

    /// Those of each branch of a union, for which the others give no rows.
    async fn branches(&self, union: usize) -> Result<Vec<Piece>> {
        let (children, mut all) = (&self.tree.0[union].children, Vec::new());
        for child in children {
            for mut piece in self.pieces(*child).await? {
                let others = children.iter().filter(|other| *other != child);
                piece.feeds.extend(others.map(|other| (*other, Feed::Stored(Vec::new()))));
                all.push(Piece { span: None, ..piece });
            }
        }
        Ok(all)
    }

    /// The rows of a subquery, which only its first use makes.
    async fn share(&self, node: usize, stage: Arc<Shared>) -> Result<Vec<Extent>> {
        if let Some((_, rows)) = lock(&self.shared).iter().find(|(other, _)| other.is_like(&stage))
        {
            return Ok(rows.clone());
        }
        let rows = self.store(node, self.all_of(self.child(node)).await?).await?;
        lock(&self.shared).push((stage, rows.clone()));
        Ok(rows)
    }

    /// [`Self::pieces`] where that pays, and else one.
    pub async fn all_of(&self, node: usize) -> Result<Vec<Piece>> {
        if self.splits(node) {
            self.pieces(node).await
        } else {
            Ok(vec![self.whole(node, false).await?])
        }
    }

    /// What one task needs to make all rows of `node`. Rows that a limit `may_stop` are not made ahead.
    fn whole(&self, node: usize, may_stop: bool) -> BoxFuture<'_, Result<Piece>> {
        async move {
            let plan = &self.tree.0[node].plan;
            let may_stop = match self.kind(node) {
                Kind::Scan => {
                    let bytes = self.tree.stage(node).and_then(|it| it.estimated_bytes());
                    return Ok(Piece { bytes: bytes.unwrap_or(0) as u64, ..Piece::default() });
                }
                Kind::Dedup => return Ok(merged(node, self.deduplicate(node).await?)),
                Kind::Shared(stage) => {
                    return Ok(Piece::stored(node, self.share(node, stage).await?));
                }
                Kind::Rowwise if !may_stop && self.has_work(node) => {
                    return Ok(Piece::stored(
                        node,
                        self.store(node, self.pieces(node).await?).await?,
                    ));
                }
                Kind::Whole if self.tree.stage(node).is_some() => false,
                _ if plan.properties().emission_type == EmissionType::Final => false,
                _ => may_stop || plan.fetch().is_some(),
            };
            let mut all = Piece::default();
            for child in &self.tree.0[node].children {
                let Piece { feeds, bytes, .. } = self.whole(*child, may_stop).await?;
                all.feeds.extend(feeds);
                all.bytes += bytes;
            }
            Ok(all)
        }
        .boxed()
    }

    /// Makes the rows of `node`. Those of a single task come cut up for others.
    async fn store(&self, node: usize, pieces: Vec<Piece>) -> Result<Vec<Extent>> {
        let end = End::Store((pieces.len() == 1).then_some(self.sizing));
        extents(self.run_rows(node, pieces, end).await?)
    }

    pub async fn run_rows(&self, top: usize, pieces: Vec<Piece>, end: End) -> Result<Vec<Report>> {
        // A feed that stands for a node comes first, and so counts.
        let benchmarks = lock(&self.benchmarks).clone();
        let tasks = pieces.into_iter().map(|Piece { feeds, bytes, .. }| {
            (Task::Rows { top, feeds: [feeds, benchmarks.clone()].concat(), end }, bytes)
        });
        let activity = progress::pass(self.passes.fetch_add(1, Ordering::Relaxed));
        self.enter(self.errand.run(&activity, tasks.collect()).await?).await
    }

    /// What `tasks` give. The arguments are those of [`Errand::run_over`].
    pub async fn round<T: DeserializeOwned>(
        &self,
        activity: &str,
        tasks: Vec<(Task, u64)>,
        keys_to_match: Vec<(Extent, u64)>,
    ) -> Result<Vec<T>> {
        products(self.enter(self.errand.run_over(activity, tasks, keys_to_match).await?).await?)
    }

    /// Takes the counts and the files of a round into the job.
    pub async fn enter(&self, mut reports: Vec<Report>) -> Result<Vec<Report>> {
        books::enter(&reports, &self.job, &self.tree, &self.depot).await?;
        for report in &mut reports {
            lock(&self.made).append(&mut report.made);
            self.tasks[0].fetch_add(1, Ordering::Relaxed);
            self.tasks[1].fetch_add(report.is_reused.into(), Ordering::Relaxed);
        }
        Ok(reports)
    }
}

/// The rows that tasks have [stored](End::Store).
pub fn extents(reports: Vec<Report>) -> Result<Vec<Extent>> {
    Ok(products::<Vec<Extent>>(reports)?.concat())
}

/// All pieces of the deduplicator at `node` as one.
fn merged(node: usize, pieces: Vec<Piece>) -> Piece {
    let bytes = pieces.iter().map(|piece| piece.bytes).sum();
    let feeds = pieces.into_iter().flat_map(|piece| piece.feeds);
    let parts =
        feeds.flat_map(|(_, feed)| if let Feed::Judged(parts) = feed { parts } else { Vec::new() });
    Piece { feeds: vec![(node, Feed::Judged(parts.collect()))], span: None, bytes }
}
