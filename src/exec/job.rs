//! The top of every plan: it checks the accounts, and only then lets the output appear.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::RecordBatch;
use datafusion::common::{Result, exec_err};
use datafusion::physical_plan::ExecutionPlan;
use dj_sql_dedup::Workspace;
use futures::{StreamExt, stream};

use super::accounts::{Accounts, for_each_ledger};
use super::ledger::Ledger;
use super::stage::{Input, Stage};
use crate::io::input_file::InputFile;
use crate::io::listing;
use crate::io::output::Output;
use crate::io::shards;
use crate::io::staged::{self, Staged};
use crate::lock::lock;
use crate::pool::Flow;
use crate::report::{Event, Summary};
use crate::resources::Resources;
use crate::settings::Settings;

/// What the stages of one plan share.
pub struct Job {
    pub resources: Arc<Resources>,
    pub settings: Settings,
    /// Set if the job writes an output.
    pub run_folder: OnceLock<PathBuf>,
    pub output: OnceLock<Output>,
    /// The files of each scan, in the order of their ordinals.
    files: Mutex<Vec<Arc<[InputFile]>>>,
    outputs: Mutex<Vec<Staged>>,
    /// The files that are to be written on the side, and have not been.
    pub awaited: Mutex<Vec<PathBuf>>,
}

/// Tells work that is under way on other threads that nobody waits for it any more.
#[derive(Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Drop for Cancel {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Job {
    pub fn new(resources: Arc<Resources>, settings: Settings) -> Arc<Self> {
        let (run_folder, output, files, outputs, awaited) = Default::default();
        Arc::new(Self { resources, settings, run_folder, output, files, outputs, awaited })
    }

    /// For work that would like to hold `wanted` bytes, and spills the rest.
    pub fn workspace(&self, wanted: usize, cancel: &Cancel) -> Workspace {
        Workspace {
            folder: self.resources.temp_dir.0.clone(),
            memory: self.resources.budget(wanted, 3),
            threads: self.resources.pool.threads(),
            cancelled: cancel.0.clone(),
        }
    }

    /// Gives the files their ordinals, and returns the first.
    pub fn add_files(&self, files: &Arc<[InputFile]>) -> u32 {
        let mut scans = lock(&self.files);
        let first = scans.iter().map(|files| files.len() as u32).sum();
        scans.push(files.clone());
        first
    }

    pub fn file(&self, ordinal: u32) -> Option<PathBuf> {
        let mut index = ordinal as usize;
        for files in lock(&self.files).iter() {
            match files.get(index) {
                Some(file) => return Some(file.path.clone()),
                None => index -= files.len(),
            }
        }
        None
    }

    /// The identities of the files that it reads.
    fn inputs(&self) -> HashSet<(u64, u64)> {
        let scans = lock(&self.files);
        scans
            .iter()
            .flat_map(|it| it.iter())
            .filter_map(|file| listing::identity(&file.path))
            .collect()
    }

    /// Hands over a finished file, to get its name if the whole job succeeds.
    pub fn commit_later(&self, output: Staged) {
        lock(&self.outputs).push(output);
    }
}

pub struct Finish(Ledger);

impl Finish {
    pub fn new(job: &Arc<Job>) -> Self {
        Self(Ledger::new(job, Vec::new()))
    }

    fn finish(&self, plan: &Arc<dyn ExecutionPlan>) -> Result<()> {
        let job = &self.0.job;
        let outputs = std::mem::take(&mut *lock(&job.outputs));
        if let Some(path) = lock(&job.awaited).first() {
            let path = path.display();
            return exec_err!("{path} has not been written: the query needed none of its rows");
        }
        let delivered = self.0.entries().rows_in;
        let Accounts { mut summary, rejects_all } = Accounts::of(plan, delivered)?;
        summary.run_folder = job.run_folder.get().cloned();
        if let Some(folder) = &summary.run_folder {
            write_records(folder, plan, &summary)?;
        }
        if let Some(first) = summary.first_rejections.first().filter(|_| rejects_all) {
            return exec_err!(
                "every row was rejected ({} of them). The first: {first}",
                summary.rejected
            );
        }
        let written: Vec<PathBuf> = outputs.iter().map(|file| file.path().to_owned()).collect();
        outputs.into_iter().try_for_each(Staged::commit)?;
        if let (Some(output), Some(folder)) = (job.output.get(), &summary.run_folder) {
            let inputs = LazyCell::new(|| job.inputs());
            let is_input =
                |path: &Path| listing::identity(path).is_some_and(|it| inputs.contains(&it));
            if let [first, more @ ..] = &shards::replace(output, &written, folder, is_input)?[..] {
                let more = if more.is_empty() {
                    String::new()
                } else {
                    format!(" and {} more", more.len())
                };
                job.resources.listener.notice(&format!(
                    "beside the output, and not part of it: {}{more}",
                    first.display()
                ));
            }
        }
        job.resources.listener.tell(Event::Finished(&summary));
        *lock(&job.resources.last_summary) = Some(summary);
        Ok(())
    }
}

fn write_records(folder: &Path, plan: &Arc<dyn ExecutionPlan>, summary: &Summary) -> Result<()> {
    let [rejected, totals] = RECORDS.map(|name| folder.join(name));
    staged::write(&rejected, |out| {
        let mut result = Ok(());
        for_each_ledger(plan, &mut |ledger| {
            if result.is_ok() {
                result = ledger.copy_rejections(out);
            }
        });
        result
    })?;
    staged::write(&totals, |out| write_summary(summary, out))
}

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

impl Stage for Finish {
    fn name(&self) -> &'static str {
        "JobExec"
    }

    fn ledger(&self) -> &Ledger {
        &self.0
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        let state = (self, input.plan()?.clone(), input.batches()?);
        let batches = stream::try_unfold(state, |(stage, plan, mut batches)| async move {
            if let Some(batch) = batches.next().await {
                return Ok(Some((stage.0.pass(batch?)?, (stage, plan, batches))));
            }
            drop(batches);
            stage.finish(&plan).map(|()| None)
        });
        Ok(batches.boxed())
    }
}

impl fmt::Display for Finish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "threads={}", self.0.job.resources.pool.threads())
    }
}
