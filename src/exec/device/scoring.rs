//! Takes one window through an operator: prepares its rows, runs them, and puts them back in order.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::{concat, take};
use arrow::datatypes::Schema;
use datafusion::common::Result;
use dj_sql_core::{Access, Input, OperatorError, Prepared, Rows};
use futures::channel::mpsc;
use futures::executor::{block_on, block_on_stream};
use futures::{FutureExt, StreamExt, future, stream};

use super::batching;
use super::items::{Items, Outputs, spread};
use super::queue::{Batch, History, News};
use super::runner::Runner;
use super::scheduler::Scheduler;
use super::window::{self, Part, Window};
use crate::exec::job::Job;
use crate::exec::media::{self, Folders};
use crate::exec::operands::Operands;
use crate::io::batch;
use crate::io::row_id::RowId;
use crate::pool::Pending;

/// The items that one thread prepares at a time.
const TEXTS_PER_CHUNK: usize = 128;
const IMAGES_PER_CHUNK: usize = 16;

/// A part, with the operator's value for each of its rows.
pub struct Scored {
    pub part: Part,
    pub values: ArrayRef,
    pub rejected: Vec<(u32, OperatorError)>,
}

#[derive(Clone)]
pub enum Context {
    Job(Arc<Job>),
    /// Outside a job, all work but the batches is done on the calling thread.
    Alone(Arc<Access>),
}

#[derive(Clone)]
pub struct Scorer {
    pub scheduler: Arc<Scheduler>,
    pub context: Context,
    pub folders: Arc<Folders>,
}

impl Scorer {
    /// The window's parts, and the time spent preparing them.
    pub async fn score(self, window: Window) -> Result<(Vec<Scored>, Duration)> {
        let (runner, parts) = (self.scheduler.runner.clone(), window.parts);
        let chunks = parts.iter().flat_map(|part| self.prepare(part)).collect::<Vec<_>>();
        let (chunks, times): (Vec<Prepared>, Vec<Duration>) =
            future::try_join_all(chunks).await?.into_iter().unzip();
        let (items, counts) = Items::join(chunks);
        let (mut outputs, items) = (Outputs::new(&items, counts), Arc::new(items));

        let (sender, mut news) = mpsc::unbounded();
        let batches = batching::cut(&items.tokens, window.batch_rows, runner.limits.tokens);
        self.scheduler.submit(batches.into_iter().map(|picks| Batch {
            items: items.clone(),
            picks,
            history: History::default(),
            window: sender.clone(),
        }));
        drop(sender);
        while let Some(news) = news.next().await {
            let owner = |item: u32| items.owners[item as usize] as usize;
            match news {
                News::Outputs(picks, values) => {
                    for (place, why) in runner.inference.refusals(&values) {
                        outputs.counts[owner(picks[place])] = Err(why);
                    }
                    outputs.add(&picks, values);
                }
                News::Rejected(item, why) => {
                    outputs.counts[owner(item)] = Err(OperatorError::new(why))
                }
                News::Failed(item, why) => {
                    let place = item.and_then(|item| self.place(&parts, owner(item)));
                    return Err(runner.error(format!("{}{why}", place.unwrap_or_default())));
                }
            }
        }
        let owners = items.owners.clone();
        drop(items);
        let scored = self.compute(false, move || finish(parts, &outputs, &owners, &runner)).await?;
        Ok((scored, times.into_iter().sum()))
    }

    fn job(&self) -> Option<&Arc<Job>> {
        if let Context::Job(job) = &self.context { Some(job) } else { None }
    }

    fn compute<T: Send + 'static>(
        &self,
        may_fetch: bool,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        match self.job() {
            Some(job) => media::start(job, may_fetch, work),
            None => async { work() }.boxed(),
        }
    }

    fn prepare(&self, part: &Part) -> Vec<Pending<(Prepared, Duration)>> {
        let kind = self.scheduler.runner.call.function.definition.input.kind;
        let may_fetch = kind.is_media() && self.job().is_some_and(|it| self.folders.may_fetch(it));
        let (mut items, most) = match kind {
            Input::Images if !may_fetch => (0, IMAGES_PER_CHUNK),
            _ if kind.is_media() => (0, 1),
            _ => (0, TEXTS_PER_CHUNK),
        };
        let chunks = part.wanted.chunk_by(|(_, count), _| {
            items = if items + count >= most { 0 } else { items + count.max(&1) };
            items > 0
        });
        let prepare = |chunk: &[(u32, usize)]| {
            let rows = UInt32Array::from_iter_values(chunk.iter().map(|(row, _)| *row));
            let (operands, scorer) = (part.operands.clone(), self.clone());
            self.compute(may_fetch, move || {
                let is_situated = scorer.scheduler.runner.call.is_situated();
                let (started, job) = (Instant::now(), scorer.job().filter(|_| is_situated));
                let id = |row: &u32| RowId::at(operands.row_id.as_ref(), *row as usize);
                let folders = &Vec::from_iter(
                    rows.values().iter().map(|row| scorer.folders.of_row(id(row), job?)),
                );
                let input = &take(&operands.input, &rows, None)?;
                let second =
                    operands.second.as_ref().map(|it| take(it, &rows, None)).transpose()?;
                let access = match &scorer.context {
                    Context::Job(job) => job.access(),
                    Context::Alone(access) => access,
                };
                let rows = Rows { input, second: second.as_ref(), folders, access };
                Ok((scorer.scheduler.runner.inference.prepare(&rows), started.elapsed()))
            })
        };
        chunks.map(prepare).collect()
    }

    /// Where the `index`th wanted row is from, as the start of a message.
    fn place(&self, parts: &[Part], index: usize) -> Option<String> {
        let mut wanted =
            parts.iter().flat_map(|part| part.wanted.iter().map(move |it| (part, it.0)));
        let (part, row) = wanted.nth(index)?;
        let id = RowId::at(part.operands.row_id.as_ref(), row as usize)?;
        let file = self.job()?.file(id.file)?;
        Some(match id.line {
            0 => format!("{}, row {}: ", file.display(), id.position),
            line => format!("{}, line {line}: ", file.display()),
        })
    }
}

fn finish(
    parts: Vec<Part>,
    outputs: &Outputs,
    owners: &[u32],
    runner: &Runner,
) -> Result<Vec<Scored>> {
    let (all, mut counts, mut first) = (outputs.finish(owners, runner)?, outputs.counts.iter(), 0);
    let score = |part: Part| {
        let (mut answered, mut rejected) = (Vec::new(), Vec::new());
        for ((row, _), count) in part.wanted.iter().zip(&mut counts) {
            match count {
                Ok(_) => answered.push(*row),
                Err(why) => rejected.push((*row, why.clone())),
            }
        }
        let (known, rows) = (part.operands.known.as_ref(), part.rows.num_rows());
        let values = spread(&all, first, &answered, known, rows)?;
        first += answered.len();
        Ok(Scored { part, values, rejected })
    };
    parts.into_iter().map(score).collect()
}

/// The operator's values outside any plan, one window at a time. A failing row is an error.
pub fn evaluate(
    runner: &Arc<Runner>,
    operands: Operands<ArrayRef>,
    access: Access,
) -> Result<ArrayRef> {
    let definition = &runner.call.function.definition;
    let rows = batch::assemble(Schema::empty().into(), Vec::new(), operands.input.len())?;
    let part = stream::iter([Ok(Part::new(rows, operands, definition))]).boxed();
    let scorer = Scorer {
        scheduler: Scheduler::new(runner.clone(), None),
        context: Context::Alone(Arc::new(access)),
        folders: Arc::default(),
    };
    let mut columns = Vec::new();
    for window in block_on_stream(window::gather(part, runner)) {
        for Scored { values, rejected, .. } in block_on(scorer.clone().score(window?))?.0 {
            if let Some((_, why)) = rejected.first() {
                return Err(runner.error(why));
            }
            columns.push(values);
        }
    }
    Ok(concat(&columns.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}
