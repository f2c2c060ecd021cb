//! The top of every plan: it checks the accounts, and only then lets the output appear.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow::array::RecordBatch;
use datafusion::common::{Result, exec_err};
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, stream};

use super::accounts::Accounts;
use super::dropped;
use super::job::{Cancel, Job};
use super::ledger::Ledger;
use super::probe::Findings;
use super::stage::{Input, Stage};
use super::{resume, script};
use crate::io::output::{Output, Staged, publish, shards};
use crate::io::storage::Identity;
use crate::io::write_error;
use crate::lock;
use crate::pool::{self, Flow};
use crate::report::{Event, Summary};

/// The files of a run folder.
pub const RECORDS: [&str; 4] = [REJECTED, dropped::NAME, script::NAME, SUMMARY];
pub const REJECTED: &str = "rejected.jsonl";
pub const SUMMARY: &str = "summary.json";
/// The version of the formats of those two.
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
        let delivered = self.0.entries().rows_in;
        if let Some(probe) = &job.probe {
            *lock(&probe.findings) = Some(Findings::of(plan, delivered, job, probe)?);
            return publish(job.take_finished(), storage, &cancel.0).await;
        }
        if let Some(output) = lock(&job.awaited).first() {
            let path = output.path.display();
            return exec_err!("{path} has not been written: the query needed none of its rows");
        }
        let mut accounts = Accounts::of(plan, delivered)?;
        accounts.summary.llm = job.llm_summary();
        accounts.summary.run_folder = job.output.get().map(|it| it.1.clone());
        let (summary, rejects_all) = (accounts.summary.clone(), accounts.rejects_all);
        let mut files = match summary.run_folder.clone() {
            Some(folder) => {
                let (owned, cancelled) = (job.clone(), cancel.0.clone());
                job.resources
                    .pool
                    .run(move || records(&owned, &folder, &accounts, &cancelled))
                    .await?
            }
            None => Vec::new(),
        };
        let consignment = lock(&job.consignment).clone();
        if let Some(refusal) = self.refusal(&summary, rejects_all) {
            publish(files, storage, &cancel.0).await?;
            let (journal, elsewhere) = (job.journal.get(), consignment.as_ref());
            let checkpoint =
                journal.map(|it| it.folder.clone()).or_else(|| elsewhere?.checkpoint());
            return match checkpoint.filter(|_| !rejects_all) {
                Some(folder) => exec_err!(
                    "{refusal}\nThe checkpoint keeps them rejected. To try them again, remove {}.",
                    folder.display()
                ),
                None => {
                    journal.inspect(|useless| useless.close(true));
                    elsewhere.inspect(|useless| useless.close(rejects_all));
                    exec_err!("{refusal}")
                }
            };
        }
        let mut written = HashSet::new();
        if let Some(consignment) = consignment.clone() {
            written.extend(consignment.deliver().await?);
        }
        // The summary comes last, so that it never tells of an output that is not there.
        files.splice(..0, job.take_finished());
        written.extend(files.iter().map(|file| file.path().to_owned()));
        publish(files, storage, &cancel.0).await?;
        if let Some((output, run_folder)) = job.output.get() {
            let unwritten =
                RECORDS.iter().map(|name| run_folder.join(name)).filter(|it| !written.contains(it));
            // They would be taken for this job's.
            for stale in unwritten.collect::<Vec<_>>() {
                let storage = storage.clone();
                pool::wait_on(move || Ok(storage.remove(&stale).ok())).await?;
            }
            match job.journal.get() {
                Some(journal) => journal.close(true),
                None => resume::discard(&output.path, run_folder, storage),
            }
            let list = self.remove_old_parts(output, run_folder, &written)?;
            publish(Vec::from_iter(list), storage, &cancel.0).await?;
        }
        consignment.inspect(|consignment| consignment.close(true));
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

/// The files of the run folder, with the summary last.
fn records(
    job: &Job,
    folder: &Path,
    accounts: &Accounts,
    cancelled: &Arc<AtomicBool>,
) -> Result<Vec<Staged>> {
    let storage = &job.resources.storage;
    let mut files = vec![Staged::filled(&folder.join(REJECTED), storage, |out| {
        let mut tapes =
            accounts.stages.iter().map(|it| it.stage.ledger().entries().rejections.take());
        tapes.try_for_each(|tape| io::copy(&mut tape?, out).map(drop))
    })?];
    if job.notes_drops {
        let (staged, file) = job.create(&folder.join(dropped::NAME))?;
        let examples = dropped::write(job, accounts, file, cancelled);
        *lock(&job.resources.last_examples) =
            examples.map_err(|it| write_error(staged.path(), it))?;
        files.push(staged);
    }
    if let Some(script) = job.script.as_ref().filter(|_| job.notes_drops) {
        files.push(Staged::filled(&folder.join(script::NAME), storage, |out| script.write(out))?);
    }
    files.push(Staged::filled(&folder.join(SUMMARY), storage, |out| {
        write_summary(&accounts.summary, out)
    })?);
    Ok(files)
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
