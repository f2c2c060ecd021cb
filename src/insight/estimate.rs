//! What a job would keep, take and write, from a rehearsal on a sample.

use std::path::Path;
use std::time::Instant;

use datafusion::common::Result;
use datafusion::prelude::DataFrame;
use serde::Serialize;

use super::sample::{Sample, some_files};
use super::{Probed, probe};
use crate::exec::ledger::Nature;
use crate::exec::probe::Mode;
use crate::io::FileTable;
use crate::lock;
use crate::plan::file_tables;
use crate::report::{StepSummary, Summary};
use crate::resources::{Resources, available_threads};

/// No more files are read than it takes to have so many bytes.
const READ_BYTES: u64 = 1 << 30;
/// They load the models and fill the caches, which a job does only once.
const FIRST_ROWS: usize = 16;

/// What a job would ask of language models, if nothing were in the cache.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct LlmEstimate {
    pub requests: u64,
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
}

#[derive(Debug, Serialize)]
pub struct Estimate {
    pub input_files: usize,
    pub input_bytes: u64,
    /// The files that the sample was drawn from. If they are all, `rows` is exact.
    pub sampled_files: usize,
    pub rows: u64,
    pub kept: u64,
    pub rejected: u64,
    /// Those among them that are no rows at all.
    pub unreadable: u64,
    pub seconds: f64,
    /// With the statistics file.
    pub output_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub llm: Option<LlmEstimate>,
    /// The rehearsal's own accounts.
    pub sample: Summary,
    /// The steps that go by all rows, of which a sample shows too little.
    pub uncertain_steps: Vec<usize>,
}

impl Estimate {
    /// `asking` are the operators that wait for a server.
    pub async fn of(
        job: &DataFrame,
        (size, seed): (usize, u64),
        asking: &[&str],
        resources: &Resources,
    ) -> Result<Self> {
        let tables = file_tables(job.logical_plan(), false)?;
        let (read, started) = (some_files(&tables, READ_BYTES, seed), Instant::now());
        let sample = Sample::draw(&read, size, seed, resources).await?;
        let (reading, started) = (started.elapsed().as_secs_f64(), Instant::now());
        // Replies cost too much to be asked for twice.
        let first_rows = if asking.is_empty() { FIRST_ROWS } else { 0 };
        let first = probe(job, sample.picks(first_rows), Mode::Rehearse, resources).await?.findings;
        let starting = first
            .summary
            .steps
            .iter()
            .map(busiest_device)
            .sum::<f64>()
            .min(started.elapsed().as_secs_f64());
        let Probed { findings, probe, _folder } =
            probe(job, sample.picks(size), Mode::Rehearse, resources).await?;

        let bytes = |tables: &[FileTable]| tables.iter().map(FileTable::bytes).sum::<u64>();
        let files = |tables: &[FileTable]| tables.iter().map(|table| table.files.len()).sum();
        let of_files = bytes(&tables).max(1) as f64 / bytes(&read).max(1) as f64;
        let scale = of_files * sample.readable as f64 / sample.len().max(1) as f64;
        let threads = resources.pool.threads().min(available_threads()) as f64;
        let seconds = |step: &StepSummary| {
            match step.devices.is_empty() {
                // All of the sample waits at once.
                _ if asking.contains(&step.op.as_str()) => {
                    step.seconds / step.rows_in.max(1) as f64
                }
                true => step.seconds / threads,
                false => busiest_device(step),
            }
        };
        let working = findings.summary.steps.iter().map(seconds).sum::<f64>()
            + lock(&probe.writing).as_secs_f64();
        let groups =
            |number: usize| findings.summary.steps.get(number - 1).is_some_and(|it| it.merged > 0);
        let uncertain = findings.parts.iter().filter(|part| {
            scale > 1.0 && (part.step.nature == Nature::Chooses || groups(part.number))
        });
        Ok(Self {
            input_files: files(&tables),
            input_bytes: bytes(&tables),
            sampled_files: files(&read),
            rows: (of_files * (sample.readable + sample.unreadable) as f64).round() as u64,
            kept: (scale * findings.summary.kept as f64).round() as u64,
            rejected: (scale * findings.summary.rejected as f64
                + of_files * sample.unreadable as f64)
                .round() as u64,
            unreadable: (of_files * sample.unreadable as f64).round() as u64,
            seconds: starting + of_files * reading + scale * working,
            output_bytes: (scale * folder_bytes(&probe.output_folder()) as f64) as u64,
            llm: findings.summary.llm.map(|it| {
                let [requests, prompt_tokens, completion_tokens] =
                    [it.requests, it.prompt_tokens, it.completion_tokens]
                        .map(|it| (scale * it as f64).round() as u64);
                LlmEstimate { requests, prompt_tokens, completion_tokens }
            }),
            uncertain_steps: uncertain.map(|part| part.number).collect(),
            sample: findings.summary,
        })
    }
}

fn busiest_device(step: &StepSummary) -> f64 {
    step.devices.iter().map(|device| device.busy_seconds).fold(0.0, f64::max)
}

fn folder_bytes(folder: &Path) -> u64 {
    let files =
        folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| entry.metadata().ok());
    files.filter(|it| it.is_file()).map(|file| file.len()).sum()
}
