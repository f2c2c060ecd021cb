//! A finished job, as its run folder has it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, StructArray};
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::prelude::DataFrame;
use serde::{Deserialize, Serialize};

use super::Origin;
use super::rows::Clues;
use super::sample::{Sample, some_files};
use super::way::Ways;
use crate::exec::dropped;
use crate::exec::finish::{REJECTED, SUMMARY};
use crate::exec::script::{self, Script, Source};
use crate::frontend::{Options, parse_one};
use crate::io::output::run_folder;
use crate::io::picks::Picks;
use crate::io::storage::{address, is_pipe};
use crate::io::{FileTable, Sampling, json, read_error};
use crate::report::Listener;
use crate::{Engine, Rejection, quoting};

/// How much JSONL is read to find its columns, unless that turns out not to be enough.
const SCHEMA_BYTES: u64 = 2 << 20;
/// A mapper's examples come from a sample of so many rows, out of files with so many bytes.
pub const SAMPLE_ROWS: usize = 2000;
const SAMPLED_BYTES: u64 = 256 << 20;

/// A row of the ledger.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    #[serde(skip_serializing)]
    file: Option<PathBuf>,
    #[serde(skip_serializing)]
    position: Option<u64>,
    #[serde(skip_serializing)]
    line: Option<u64>,
    pub step: Option<usize>,
    pub op: String,
    pub statistic: Option<String>,
    pub value: Option<f64>,
    pub bound: Option<f64>,
    pub rule: Option<String>,
    kept_file: Option<PathBuf>,
    kept_position: Option<u64>,
    kept_line: Option<u64>,
}

impl Entry {
    pub fn origin(&self) -> Option<Origin> {
        Some(Origin { file: self.file.clone()?, position: self.position?, line: self.line })
    }

    /// The duplicate that stayed.
    pub fn stayer(&self) -> Option<Origin> {
        Some(Origin {
            file: self.kept_file.clone()?,
            position: self.kept_position?,
            line: self.kept_line,
        })
    }
}

#[derive(Debug, Deserialize)]
pub struct Totals {
    pub read: u64,
    pub kept: u64,
    pub dropped: u64,
    pub rejected: u64,
    pub steps: Vec<StepTotals>,
}

#[derive(Debug, Deserialize)]
pub struct StepTotals {
    pub op: String,
    pub rows_in: u64,
    pub rows_out: u64,
    #[serde(default)]
    pub added: u64,
}

pub struct Run<'a> {
    engine: &'a Engine,
    folder: PathBuf,
    script: Script,
    pub totals: Totals,
}

impl<'a> Run<'a> {
    /// `named` is a job's output, or its run folder.
    pub fn open(engine: &'a Engine, named: &Path) -> Result<Self> {
        let named: PathBuf = address(named)
            .map_or_else(|| named.components().collect(), |it| it.trim_end_matches('/').into());
        // The last is that of partitions.
        let folders =
            [named.clone(), run_folder(&named), run_folder(&named.with_added_extension("folder"))];
        let read = |folder: &Path, name| engine.resources.storage.read(&folder.join(name));
        let Some((summary, folder)) =
            folders.iter().find_map(|it| Some((read(it, SUMMARY).ok()?, it)))
        else {
            let named = dj_sql_store::redact(&named.to_string_lossy()).into_owned();
            return plan_err!(
                "no finished job has written {named}. Name a job's output, or its run folder."
            );
        };
        let totals = serde_json::from_slice(&summary)
            .map_err(|it| read_error(&folder.join(SUMMARY), format!("it is damaged: {it}")))?;
        let script = match read(folder, script::NAME) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                return plan_err!(
                    "the job in {} has kept no ledger. Run it without --no-ledger.",
                    folder.display()
                );
            }
            bytes => bytes.map_err(|it| it.to_string()).and_then(|it| Script::read(&it)),
        };
        let script = script.map_err(|why| read_error(&folder.join(script::NAME), why))?;
        let folder =
            if address(folder).is_some() { folder.clone() } else { std::path::absolute(folder)? };
        Ok(Self { engine, folder, script, totals })
    }

    /// The folder that the job ran in, if its inputs are still there.
    pub fn home(&self) -> Option<&Path> {
        let (home, files) = (Path::new(&self.script.folder), self.script.inputs.first()?.files());
        let is_there =
            |location: &String| crate::io::listing::exists(&home.join(location).to_string_lossy());
        files.locations.iter().any(is_there).then_some(home)
    }

    /// The inputs as they are now, and the names of those that have changed.
    pub async fn inputs(&self, may_sample: bool) -> Result<(Vec<FileTable>, Vec<String>)> {
        let (mut tables, mut changed) = (Vec::new(), Vec::new());
        let sampling =
            Sampling { bytes: may_sample.then_some(SCHEMA_BYTES), ..Sampling::default() };
        for source in &self.script.inputs {
            let files = source.files();
            if files.locations.iter().any(|it| is_pipe(it.as_ref())) {
                return plan_err!("the job has read a pipe, whose rows are gone");
            }
            let table =
                FileTable::open(&files, &sampling, &self.engine.resources, &Listener::default())
                    .await?;
            changed.extend((Source::of(&table) != *source).then(|| table.location.clone()));
            tables.push(table);
        }
        Ok((tables, changed))
    }

    async fn job(&self, may_sample: bool) -> Result<DataFrame> {
        let options =
            || Options { schema_sample: may_sample.then_some(SCHEMA_BYTES), ..Options::default() };
        for view in &self.script.views {
            // One that the query does not read may be among them.
            _ = self.engine.statement(parse_one(view)?, options()).await;
        }
        // A probe writes to a folder of its own instead.
        let output = self.engine.resources.storage.temp_dir.0.join("dj-sql-probe.jsonl");
        let sql = format!(
            "COPY ({}) TO {}",
            self.script.query,
            quoting::string(&output.to_string_lossy())
        );
        self.engine.statement(parse_one(&sql)?, options()).await
    }

    async fn follow_picks(&self, picks: Arc<Picks>) -> Result<Ways> {
        let follow = async |may_sample| {
            Ways::follow(&self.job(may_sample).await?, picks.clone(), &self.engine.resources).await
        };
        match follow(true).await {
            Err(_) => follow(false).await,
            ways => ways,
        }
    }

    /// Takes these rows through the job's steps again.
    pub async fn follow(&self, origins: &[Origin]) -> Result<Ways> {
        self.follow_picks(Origin::picks(origins)).await
    }

    /// The same for a sample of `inputs`.
    pub async fn follow_sample(&self, inputs: &[FileTable]) -> Result<Ways> {
        let sample = Sample::draw(
            &some_files(inputs, SAMPLED_BYTES, 0),
            SAMPLE_ROWS,
            0,
            &self.engine.resources,
        )
        .await?;
        self.follow_picks(sample.picks(SAMPLE_ROWS)).await
    }

    /// `clauses` follow `FROM` the ledger.
    async fn entries(&self, clauses: &str) -> Result<Vec<Entry>> {
        let (path, mut entries) = (self.folder.join(dropped::NAME), Vec::new());
        // JSON has no number for what is not finite.
        let finite =
            |name| format!("CASE WHEN abs({name}) < 'inf'::DOUBLE THEN {name} END AS {name}");
        let (value, bound, ledger) =
            (finite("value"), finite("bound"), quoting::string(&path.to_string_lossy()));
        let sql =
            format!("SELECT * FROM (SELECT * REPLACE ({value}, {bound}) FROM {ledger}) {clauses}");
        let batches = async { self.engine.sql(&sql).await?.collect().await }.await;
        for batch in
            batches.map_err(|error| plan_datafusion_err!("the ledger: {}", error.message()))?
        {
            let rows: ArrayRef = Arc::new(StructArray::from(batch));
            for row in json::parsed(&json::as_json(&json::field_of(&rows), &rows)?) {
                entries.push(
                    serde_json::from_value(row)
                        .map_err(|it| read_error(&path, format!("it is damaged: {it}")))?,
                );
            }
        }
        Ok(entries)
    }

    /// The ledger's rows for these.
    pub async fn drops_of(&self, origins: &[Origin]) -> Result<Vec<Entry>> {
        let positions: String = origins.iter().map(|it| format!(", {}", it.position)).collect();
        let mut entries = self.entries(&format!("WHERE position IN (-1{positions})")).await?;
        entries.retain(|entry| entry.origin().is_some_and(|it| origins.contains(&it)));
        Ok(entries)
    }

    /// Some rows that a step has dropped: first those nearest to their bound, and then any.
    pub async fn drops_at(&self, step: usize, most: usize) -> Result<Vec<Entry>> {
        let order = "abs(value - bound) NULLS LAST, md5(concat(file, position))";
        self.entries(&format!(
            "WHERE step = {step} AND file IS NOT NULL ORDER BY {order} LIMIT {most}"
        ))
        .await
    }

    /// The rejections that `is_wanted` takes, each with its row.
    pub fn rejections(
        &self,
        is_wanted: impl Fn(&Origin, &Rejection) -> bool,
    ) -> Result<Vec<(Origin, Rejection)>> {
        let (path, mut found) = (self.folder.join(REJECTED), Vec::new());
        let bytes =
            self.engine.resources.storage.read(&path).map_err(|it| read_error(&path, it))?;
        for rejection in serde_json::Deserializer::from_slice(&bytes).into_iter::<Rejection>() {
            let rejection =
                rejection.map_err(|it| read_error(&path, format!("it is damaged: {it}")))?;
            let origin = rejection.file.as_ref().zip(rejection.position);
            let origin = origin.map(|(file, position)| Origin {
                file: file.into(),
                position,
                line: rejection.line,
            });
            found.extend(origin.filter(|it| is_wanted(it, &rejection)).map(|it| (it, rejection)));
        }
        Ok(found)
    }

    /// Fails unless the inputs have the file that `clues` name.
    pub fn check(clues: &Clues, inputs: &[FileTable]) -> Result<()> {
        let mut files = inputs.iter().flat_map(|table| table.files.iter());
        match &clues.file {
            _ if inputs.is_empty() => {
                plan_err!("the job has read no files by their paths, so its rows cannot be traced")
            }
            Some((file, _)) if !files.any(|it| clues.fits_file(&it.path)) => {
                plan_err!("the job has not read {}", file.display())
            }
            _ => Ok(()),
        }
    }
}
