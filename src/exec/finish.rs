//! The top of every plan: it checks the accounts, and only then lets the output appear.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::{Result, exec_err};
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, stream};

use super::accounts::{Accounts, for_each_ledger};
use super::job::{Cancel, Job};
use super::ledger::Ledger;
use super::resume;
use super::stage::{Input, Stage};
use crate::io::output::{Output, Staged, publish, shards};
use crate::io::storage::Identity;
use crate::lock::lock;
use crate::pool::Flow;
use crate::report::{Event, Summary};

/// The files of a run folder.
pub const RECORDS: [&str; 2] = ["rejected.jsonl", "summary.json"];
/// The version of their formats.
const RECORDS_VERSION: u32 = 1;

/// What every summary starts with.
pub const SUMMARY_START: &str = "{\n  \"read\":";

pub fn write_summary(summary: &Summary, out: &mut dyn io::Write) -> io::Result<()> {
    #[derive(serde::Serialize)]
    struct Stored<'a> {
        #[serde(flatten)]
        summary: &'a Summary,
        version: u32,
    }
    let text = serde_json::to_string_pretty(&Stored { summary, version: RECORDS_VERSION })?;
    writeln!(out, "{text}")
}

pub struct Finish(Ledger);

/// A job under way. However it ends, its stages are dropped, and then it is released.
struct Running {
    batches: Flow<RecordBatch>,
    plan: Arc<dyn ExecutionPlan>,
    top: Arc<Finish>,
    _progress: crate::board::Posting,
}

impl Running {
    async fn next(mut self) -> Result<Option<(RecordBatch, Self)>> {
        if let Some(batch) = self.batches.next().await {
            return Ok(Some((self.top.0.pass(batch?)?, self)));
        }
        self.batches = stream::empty().boxed();
        let (top, plan) = (self.top.clone(), self.plan.clone());
        top.finish(&plan).await.map(|()| None)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.batches = stream::empty().boxed();
        self.top.0.job.release();
    }
}

impl Finish {
    pub fn new(job: &Arc<Job>) -> Self {
        Self(Ledger::new(job, Vec::new()))
    }

    async fn finish(&self, plan: &Arc<dyn ExecutionPlan>) -> Result<()> {
        let (job, cancel) = (&self.0.job, Cancel::default());
        let storage = &job.resources.storage;
        if let Some(output) = lock(&job.awaited).first() {
            let path = output.path.display();
            return exec_err!("{path} has not been written: the query needed none of its rows");
        }
        let delivered = self.0.entries().rows_in;
        let Accounts { mut summary, rejects_all } = Accounts::of(plan, delivered)?;
        summary.run_folder = job.output.get().map(|it| it.1.clone());
        let mut files = match &summary.run_folder {
            Some(folder) => self.records(folder, plan, &summary)?,
            None => Vec::new(),
        };
        if let Some(refusal) = self.refusal(&summary, rejects_all) {
            publish(files, storage, &cancel.0).await?;
            return match job.journal.get() {
                Some(journal) if !rejects_all => exec_err!(
                    "{refusal}\nThe checkpoint keeps them rejected. To try them again, remove {}.",
                    journal.folder.display()
                ),
                journal => {
                    journal.inspect(|useless| useless.close(true));
                    exec_err!("{refusal}")
                }
            };
        }
        // The summary comes last, so that it never tells of an output that is not there.
        files.splice(..0, job.take_finished());
        let written: HashSet<PathBuf> = files.iter().map(|file| file.path().to_owned()).collect();
        publish(files, storage, &cancel.0).await?;
        if let Some((output, run_folder)) = job.output.get() {
            match job.journal.get() {
                Some(journal) => journal.close(true),
                None => resume::discard(&output.path, run_folder, storage),
            }
            let list = self.remove_old_parts(output, run_folder, &written)?;
            publish(Vec::from_iter(list), storage, &cancel.0).await?;
        }
        job.release();
        job.resources.listener.tell(Event::Finished(&summary));
        *lock(&job.resources.last_summary) = Some(summary);
        Ok(())
    }

    /// Why the job fails for its rejected rows, if it does.
    fn refusal(&self, summary: &Summary, rejects_all: bool) -> Option<String> {
        let (first, rejected) = (summary.first_rejections.first()?, summary.rejected);
        let (percent, most) = (100.0 * summary.rejected_share(), self.0.job.settings.max_rejected);
        if rejects_all {
            return Some(format!(
                "every row was rejected ({rejected} of them). The first: {first}"
            ));
        }
        (summary.rejected_share() > most).then(|| {
            format!("{percent:.2}% of the rows were rejected ({rejected} of them), which is more than max_rejected allows. The first: {first}")
        })
    }

    fn records(
        &self,
        folder: &Path,
        plan: &Arc<dyn ExecutionPlan>,
        summary: &Summary,
    ) -> Result<Vec<Staged>> {
        let ([rejected, totals], storage) =
            (RECORDS.map(|name| folder.join(name)), &self.0.job.resources.storage);
        let rejected = Staged::filled(&rejected, storage, |out| {
            let mut result = Ok(());
            for_each_ledger(plan, &mut |ledger| {
                if result.is_ok() {
                    result = ledger.entries().copy_rejections(out);
                }
            });
            result
        })?;
        Ok(vec![rejected, Staged::filled(&totals, storage, |out| write_summary(summary, out))?])
    }

    /// Gives the new list of parts.
    fn remove_old_parts(
        &self,
        output: &Output,
        run_folder: &Path,
        written: &HashSet<PathBuf>,
    ) -> Result<Option<Staged>> {
        let job = &self.0.job;
        let inputs = LazyCell::new(|| {
            let scans = job.scans();
            let files = scans.iter().flat_map(|files| files.iter());
            files.filter_map(|file| Identity::of(&file.path)).collect::<HashSet<_>>()
        });
        let is_input = |path: &Path| Identity::of(path).is_some_and(|it| inputs.contains(&it));
        let (list, left) =
            shards::replace(output, written, run_folder, &job.resources.storage, is_input)?;
        if let [first, more @ ..] = &left[..] {
            let more =
                if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
            let notice =
                format!("beside the output, and not part of it: {}{more}", first.display());
            job.resources.listener.notice(&notice);
        }
        Ok(list)
    }
}

impl Stage for Finish {
    fn name(&self) -> &'static str {
        "JobExec"
    }

    fn ledger(&self) -> &Ledger {
        &self.0
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        let (batches, plan) = (input.batches()?, input.plan()?.clone());
        let _progress = super::progress::post(&self.0.job.resources.board, plan.clone());
        let running = Running { batches, plan, top: self, _progress };
        Ok(stream::try_unfold(running, Running::next).boxed())
    }
}

impl fmt::Display for Finish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "threads={}", self.0.job.resources.pool.threads())
    }
}
