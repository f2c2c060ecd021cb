//! The folder of a checkpoint: its manifest, the last record of each trail, and their files.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err, internal_datafusion_err};
use serde::{Deserialize, Serialize};

use super::Unfit;
use super::manifest::{Manifest, VERSION};
use crate::exec::entries::Mark;
use crate::exec::job::Job;
use crate::io::output::{Claim, STAGE, Shelf, Written, folder_tag, private_folder};
use crate::io::storage::{Storage, address};
use crate::lock;
use crate::report::Listener;

const MANIFEST: &str = "manifest.json";

/// How far a trail has got.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    /// Each stage's number, and its ledger.
    pub marks: Vec<(usize, Mark)>,
    /// The rows that have been read from files by then.
    pub rows_read: u64,
    pub written: Vec<Written>,
}

pub struct Journal {
    pub folder: PathBuf,
    /// `None` once the job has ended. Nothing is saved after that.
    claim: Mutex<Option<Claim>>,
    /// The records that an earlier job has left.
    found: Mutex<HashMap<usize, Record>>,
}

/// Outputs can share a run folder, so each has a checkpoint under its own name.
fn folder(output: &Path, run_folder: &Path, storage: &Storage) -> io::Result<PathBuf> {
    let folder = run_folder.join(format!(
        "{}{}.checkpoint",
        output.file_name().unwrap_or_default().display(),
        folder_tag(output, run_folder)
    ));
    address(run_folder).map_or_else(|| Ok(folder.clone()), |_| private_folder(&folder, storage))
}

/// Whether the job that has left a checkpoint had read all rows to find the columns.
pub fn was_unsampled(output: &Path, run_folder: &Path, storage: &Storage) -> bool {
    let text = folder(output, run_folder, storage).and_then(|it| fs::read(it.join(MANIFEST)));
    text.is_ok_and(|text| serde_json::from_slice::<Manifest>(&text).is_ok_and(|it| !it.is_sampled))
}

/// Removes a checkpoint that a job has not used, now that its output is written.
pub fn discard(output: &Path, run_folder: &Path, storage: &Storage) {
    let folder = folder(output, run_folder, storage).ok().filter(|it| it.join(MANIFEST).exists());
    if let Some(claim) = folder.and_then(|folder| Claim::take(folder, false).ok()) {
        _ = fs::remove_file(claim.folder.join(MANIFEST));
    }
}

impl Journal {
    pub fn new(job: &Job) -> Result<Self> {
        let (output, run_folder) =
            job.output.get().ok_or_else(|| internal_datafusion_err!("there is no output"))?;
        let folder = folder(&output.path, run_folder, &job.resources.storage)?;
        Ok(Self { folder, claim: Mutex::default(), found: Mutex::default() })
    }

    pub fn shelf(&self, stage: usize, series: usize) -> Shelf {
        Shelf { folder: self.folder.clone(), stage, series }
    }

    /// The files of a stage's rejections and of its notes.
    pub fn tapes(&self, stage: usize) -> [PathBuf; 2] {
        ["rejected", "notes"].map(|suffix| self.folder.join(format!("{STAGE}{stage}.{suffix}")))
    }

    fn record_path(&self, stage: usize) -> PathBuf {
        self.folder.join(format!("{STAGE}{stage}.json"))
    }

    pub fn error(&self, error: impl std::fmt::Display) -> DataFusionError {
        exec_datafusion_err!("cannot use the checkpoint in {}: {error}", self.folder.display())
    }

    /// Takes up what is there if it is of the same job, and otherwise starts afresh.
    pub fn open(&self, manifest: &Manifest, listener: &Listener) -> Result<()> {
        let claim = Claim::take(self.folder.clone(), true).map_err(|it| self.error(it))?;
        let shown = self.folder.display();
        let old = fs::read(self.folder.join(MANIFEST)).ok();
        match old.map(|old| self.load(&old, manifest)) {
            Some(Ok(found)) => {
                let rows: u64 = found.values().map(|record| record.rows_read).sum();
                listener.notice(&format!("resuming from {shown}, after {rows} rows of the input"));
                *lock(&self.found) = found;
                *lock(&self.claim) = Some(claim);
                return Ok(());
            }
            Some(Err(unfit)) => unfit.give_up(shown, listener)?,
            None => {}
        }
        // In this order, so that no crash leaves old records under the new manifest.
        claim
            .clear()
            .and_then(|_| File::open(&self.folder)?.sync_all())
            .map_err(|it| self.error(it))?;
        *lock(&self.claim) = Some(claim);
        self.put(&self.folder.join(MANIFEST), manifest).map_err(|it| self.error(it))
    }

    fn load(&self, old: &[u8], manifest: &Manifest) -> Result<HashMap<usize, Record>, Unfit> {
        manifest.follows(&Unfit::read(old, VERSION)?)?;
        let mut found = HashMap::new();
        for entry in fs::read_dir(&self.folder).map_err(|it| it.to_string())?.flatten() {
            let name = entry.file_name();
            let number = name.to_str().and_then(|it| it.strip_prefix(STAGE)?.strip_suffix(".json"));
            let Some(stage) = number.and_then(|number| number.parse().ok()) else { continue };
            let text = fs::read(entry.path()).map_err(|it| it.to_string())?;
            found.insert(stage, serde_json::from_slice::<Record>(&text).map_err(Unfit::damaged)?);
        }
        for (stage, record) in &found {
            let is_short = |(path, bytes): &(PathBuf, u64)| {
                *bytes > 0 && !fs::metadata(path).is_ok_and(|it| it.len() >= *bytes)
            };
            if let Some((path, _)) = self.files(*stage, record).find(is_short) {
                return Err(format!("{} is missing or cut short", path.display()).into());
            }
        }
        Ok(found)
    }

    /// The files that a record speaks of, and how long each is at least.
    fn files(&self, stage: usize, record: &Record) -> impl Iterator<Item = (PathBuf, u64)> {
        let parts = record.written.iter().enumerate().flat_map(move |(series, written)| {
            let (shelf, sizes) =
                (self.shelf(stage, series), written.closed.iter().chain([&written.bytes]));
            sizes.enumerate().map(move |(index, bytes)| (shelf.path(index), *bytes))
        });
        let tapes = |(stage, mark): &(usize, Mark)| {
            self.tapes(*stage).into_iter().zip([mark.spooled, mark.noted])
        };
        parts.chain(record.marks.iter().flat_map(tapes))
    }

    pub fn take(&self, stage: usize) -> Option<Record> {
        lock(&self.found).remove(&stage)
    }

    /// Makes `record` the one to go on from, once all that it speaks of is on the disk. `synced`
    /// holds how much of each file already is.
    pub fn save(
        &self,
        stage: usize,
        record: &Record,
        synced: &mut HashMap<PathBuf, u64>,
    ) -> io::Result<()> {
        for (path, bytes) in self.files(stage, record).filter(|(_, bytes)| *bytes > 0) {
            if synced.insert(path.clone(), bytes) != Some(bytes) {
                File::open(path)?.sync_data()?;
            }
        }
        self.put(&self.record_path(stage), record)
    }

    fn put(&self, path: &Path, value: &impl Serialize) -> io::Result<()> {
        let name = path.file_name().unwrap_or_default().display();
        let new = self.folder.join(format!("{STAGE}{name}.new"));
        // The end of the job waits for the lock, which is therefore not held while the disk works.
        let Some(file) = lock(&self.claim).as_ref().map(|_| File::create(&new)) else {
            return Ok(());
        };
        let mut file = file?;
        file.write_all(&serde_json::to_vec(value)?)?;
        file.sync_data()?;
        lock(&self.claim).as_ref().map_or(Ok(()), |_| fs::rename(&new, path))
    }

    /// Removes the records and the rows of these stages' trails.
    pub fn forget(&self, stages: impl Iterator<Item = usize> + Clone) {
        let claim = lock(&self.claim);
        if claim.is_none() {
            return;
        }
        // The records go first, and for good, since one without its file would look like damage.
        for stage in stages.clone() {
            _ = fs::remove_file(self.record_path(stage));
        }
        if File::open(&self.folder).and_then(|it| it.sync_all()).is_ok() {
            stages.for_each(|stage| _ = fs::remove_file(self.shelf(stage, 0).path(0)));
        }
    }

    /// Lets go of the folder, and removes it if it `is_spent`.
    pub fn close(&self, is_spent: bool) {
        if let Some(mut claim) = lock(&self.claim).take().filter(|_| is_spent) {
            _ = fs::remove_file(self.folder.join(MANIFEST));
            claim.keeps = false;
        }
    }
}
