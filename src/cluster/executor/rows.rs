//! Runs some stages of a plan on one task's rows.

use std::fmt;
use std::io;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use datafusion::common::{Result, exec_err, internal_datafusion_err, internal_err};
use datafusion::execution::TaskContext;
use futures::{StreamExt, TryStreamExt};

use super::site::product;
use crate::cluster::depot::{Attempt, Depot, Extent};
use crate::cluster::task::{Book, End, Feed, Made, Report, Sizing, Task, Ticket, runs};
use crate::cluster::tree::Tree;
use crate::exec::decontaminate::Decontaminate;
use crate::exec::job::{Cancel, Job};
use crate::exec::ledger::Ledger;
use crate::exec::scan::Scan;
use crate::exec::stage::{Input, Plan, Stage, over, stage_of};
use crate::exec::{StageExec, progress};
use crate::lock;
use crate::pool::{self, Flow};

/// The names of an attempt's files.
pub const STORED: &str = "rows";
const TAPES: &str = "ledger";

/// All that one attempt at a task works with.
pub struct Bench<'a> {
    pub job: Arc<Job>,
    pub tree: Tree,
    pub depot: &'a Depot,
    pub attempt: &'a Attempt,
    pub cancel: &'a Cancel,
    pub context: Arc<TaskContext>,
}

/// A source of rows that earlier tasks have made.
struct Given {
    rows: Mutex<Option<Flow<RecordBatch>>>,
    ledger: Ledger,
}

impl Stage for Given {
    fn name(&self) -> &'static str {
        "GivenExec"
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn run(self: Arc<Self>, _: Input) -> Result<Flow<RecordBatch>> {
        let rows =
            lock(&self.rows).take().ok_or_else(|| internal_datafusion_err!("{self} twice"))?;
        Ok(rows.map(move |batch| self.ledger.pass(batch?)).boxed())
    }
}

impl fmt::Display for Given {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("stored rows")
    }
}

impl Bench<'_> {
    pub async fn run(mut self, ticket: &Ticket, task: &Task) -> Result<Report> {
        let mut kept = 0;
        let product = match task {
            Task::Rows { top, feeds, end } => {
                let product = self.rows(*top, feeds, *end).await?;
                kept = self.kept(*top);
                product
            }
            Task::DealSaved { dedup, index } => product(self.deal_saved(*dedup, *index).await?)?,
            Task::Match { dedup, shares, rows } => product(
                self.find_matches(*dedup, &ticket.keys_to_match, shares.clone(), *rows).await?,
            )?,
            Task::Decide { dedup, found, old, parts } => {
                product(self.decide(*dedup, found.clone(), *old, parts.clone()).await?)?
            }
            Task::Benchmark(node) => {
                let items = self.tree.get::<Decontaminate>(*node)?.items(self.context.clone())?;
                product(self.store(items, None).await?)?
            }
            Task::Count { .. } | Task::Look(_) | Task::Join(_) => {
                return internal_err!("the task needs no plan");
            }
        };
        Ok(Report {
            product,
            kept,
            books: self.books().await?,
            made: self.made()?,
            ..Report::default()
        })
    }

    async fn rows(
        &mut self,
        top: usize,
        feeds: &[(usize, Feed)],
        end: End,
    ) -> Result<serde_json::Value> {
        // A scan that reads a span is a stage of its own, whose ledger is the one to report.
        for (node, feed) in feeds {
            if let Feed::Scanned(span) = feed {
                let (scan, schema) = (
                    self.tree.get::<Scan>(*node)?.within(span)?,
                    self.tree.node(*node)?.plan.schema(),
                );
                self.tree.0[*node].plan = StageExec::plan(scan, None, schema);
            }
        }
        let plan = self.fed(top, feeds)?;
        let plan = if let End::Deal = end { plan.children()[0].clone() } else { plan };
        let _progress = progress::post(&self.job.resources.board, plan.clone());
        let batches = Input::of(plan, self.context.clone()).small_batches()?;
        let product = match end {
            End::Store(sizing) => product(self.store(batches, sizing).await?),
            End::Deal => product(self.deal(top, batches).await?),
            End::Write => product(batches.try_for_each(|_| async { Ok(()) }).await?),
        };
        let scans = feeds.iter().filter_map(|(node, _)| self.tree.stage(*node)?.reading());
        match scans.flat_map(|it| it.table.files.iter()).find(|file| file.blob.has_changed()) {
            Some(file) => exec_err!("{} has changed while the job ran", file.path.display()),
            None => product,
        }
    }

    /// The plan of `node`, with the `feeds` in their places.
    #[recursive::recursive]
    fn fed(&self, node: usize, feeds: &[(usize, Feed)]) -> Result<Plan> {
        let (own, pool) = (self.tree.node(node)?, &self.job.resources.pool);
        let rows = match feeds.iter().find(|(fed, _)| *fed == node).map(|(_, feed)| feed) {
            Some(Feed::Stored(extents)) => self.depot.rows(extents.clone(), pool),
            Some(Feed::Judged(parts)) => self.judged(node, parts.clone())?,
            Some(Feed::Scanned(_)) => return Ok(own.plan.clone()),
            feed => {
                if let Some(Feed::Benchmark(extents)) = feed {
                    let items = self.depot.rows(extents.clone(), pool);
                    self.tree.get::<Decontaminate>(node)?.give(format!("benchmark {node}"), items);
                }
                let children = own.children.iter().map(|child| self.fed(*child, feeds));
                let children: Vec<Plan> = children.collect::<Result<_>>()?;
                let is_same =
                    own.plan.children().into_iter().zip(&children).all(|(a, b)| Arc::ptr_eq(a, b));
                return if is_same {
                    Ok(own.plan.clone())
                } else {
                    over(own.plan.clone(), children)
                };
            }
        };
        let given =
            Given { rows: Mutex::new(Some(rows)), ledger: Ledger::new(&self.job, Vec::new()) };
        Ok(StageExec::plan(given, None, own.plan.schema()))
    }

    async fn store(
        &self,
        batches: Flow<RecordBatch>,
        sizing: Option<Sizing>,
    ) -> Result<Vec<Extent>> {
        let sizes = self.attempt.store(STORED, batches, &self.job.resources.pool).await?;
        let (all, mut start) = (self.attempt.extent(STORED)?, (0, 0));
        let wanted = sizing.map_or(u64::MAX, |sizing| sizing.bytes(all.len()));
        let extent = |end: usize| {
            let (first, offset) = start;
            start = (end, offset + sizes[first..end].iter().sum::<u64>());
            all.part(offset..start.1)
        };
        Ok(runs(sizes.iter().copied(), wanted).into_iter().map(extent).collect())
    }

    /// The rows that have left the last stage at or below `top` to give any count.
    fn kept(&self, top: usize) -> u64 {
        let mut stages = (0..=top).rev().filter_map(|node| self.tree.stage(node));
        let passed = stages.find_map(|it| {
            Some(it.ledger().entries()).filter(|it| it.started).map(|it| it.rows_out)
        });
        passed.unwrap_or(0)
    }

    /// What its stages have counted. Their rejections and notes go into one file.
    async fn books(&self) -> Result<Vec<Book>> {
        // From the top, so that after a limit no stage counts a row which the one below it does not.
        let stages = self.tree.0.iter().enumerate().rev();
        let stages: Vec<_> =
            stages.filter_map(|(node, it)| Some((node, stage_of(&it.plan)?.clone()))).collect();
        stages.iter().for_each(|(_, stage)| stage.ledger().entries().is_closed = true);
        let (mut file, all, depot) =
            (self.attempt.create(TAPES)?, self.attempt.extent(TAPES)?, self.depot.clone());
        let write = move || {
            let (mut books, mut offset) = (Vec::new(), 0);
            for (node, stage) in stages {
                let mut entries = stage.ledger().entries();
                let [rejections, notes] =
                    [entries.rejections.take(), entries.notes.take()].map(|tape| {
                        let start = offset;
                        offset += io::copy(&mut tape?, &mut file)?;
                        io::Result::Ok(all.part(start..offset))
                    });
                let (mark, devices) = (entries.mark(), entries.devices.clone());
                if mark.started || mark.steps.iter().any(|step| !step.time.is_zero()) {
                    books.push(Book {
                        node,
                        mark,
                        devices,
                        rejections: rejections?,
                        notes: notes?,
                    });
                }
            }
            io::Result::Ok(books)
        };
        pool::wait_on(move || write().map_err(|error| depot.error(error))).await
    }

    fn made(&self) -> Result<Vec<Made>> {
        let made = |staged: crate::io::output::Staged| {
            let (path, plain_bytes) = (staged.path().to_owned(), staged.plain_bytes);
            let file = self.attempt.extent(staged.keep().map_err(|it| self.depot.error(it))?)?;
            Ok(Made { file, path, plain_bytes })
        };
        self.job.take_finished().into_iter().map(made).collect()
    }
}
