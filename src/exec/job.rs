//! What the stages of one plan share.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::common::{Result, exec_datafusion_err};
use dj_sql_dedup::Workspace;

use super::resume::{Journal, Trail};
use crate::io::input_file::InputFile;
use crate::io::output::{Claim, Output, Shelf, Staged};
use crate::lock::lock;
use crate::resources::Resources;
use crate::settings::Settings;

pub struct Job {
    pub resources: Arc<Resources>,
    pub settings: Settings,
    /// Its output and its run folder, if it writes one.
    pub output: OnceLock<(Output, PathBuf)>,
    /// The files that are to be written on the side, and have not been.
    pub awaited: Mutex<Vec<Output>>,
    /// Its checkpoint, if it can be resumed, and the trail of its output, if that can.
    pub journal: OnceLock<Arc<Journal>>,
    pub trail: OnceLock<Trail>,
    /// The files of each scan, in the order of their ordinals.
    files: Mutex<Vec<Arc<[InputFile]>>>,
    claims: Mutex<HashMap<PathBuf, Claim>>,
    finished: Mutex<Vec<Staged>>,
}

/// Tells work that is under way on other threads that nobody waits for it any more.
#[derive(Default)]
pub struct Cancel(pub Arc<AtomicBool>);

impl Drop for Cancel {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Job {
    pub fn new(resources: Arc<Resources>, settings: Settings) -> Arc<Self> {
        let (output, awaited, journal, trail, files, claims, finished) = Default::default();
        Arc::new(Self {
            resources,
            settings,
            output,
            awaited,
            journal,
            trail,
            files,
            claims,
            finished,
        })
    }

    /// For work that would like to hold `wanted` bytes, and spills the rest.
    pub fn workspace(&self, wanted: usize, cancel: &Cancel) -> Workspace {
        Workspace {
            folder: self.resources.storage.temp_dir.0.clone(),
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

    pub fn scans(&self) -> Vec<Arc<[InputFile]>> {
        lock(&self.files).clone()
    }

    /// Keeps other jobs from its outputs, until it is [released](Self::release).
    pub fn claim_outputs(&self) -> Result<()> {
        let mut claims = lock(&self.claims);
        for output in self.output.get().map(|it| &it.0).into_iter().chain(&*lock(&self.awaited)) {
            if output.is_one_file() {
                Staged::check(&output.path)?;
            }
            if !claims.contains_key(&output.path) {
                claims.insert(output.path.clone(), Claim::beside(output, &self.resources.storage)?);
            }
        }
        Ok(())
    }

    /// Where a series of files for `output` waits until the job has succeeded.
    pub fn shelf(&self, output: &Output, series: usize) -> Result<Shelf> {
        let folder = lock(&self.claims).get(&output.path).map(|claim| claim.folder.clone());
        let folder = folder.ok_or_else(|| exec_datafusion_err!("the job has already ended"))?;
        Ok(Shelf { folder, stage: 0, series })
    }

    /// A file that is written on the side.
    pub fn create(&self, path: &Path) -> Result<(Staged, File)> {
        match self.output.get() {
            Some((output, _)) => Staged::create_in(&self.shelf(output, 0)?.folder, path),
            None => Staged::create(path, &self.resources.storage),
        }
    }

    /// Hands over a finished file, to get its name if the whole job succeeds.
    pub fn commit_later(&self, output: Staged) {
        lock(&self.finished).push(output);
    }

    pub fn take_finished(&self) -> Vec<Staged> {
        std::mem::take(&mut *lock(&self.finished))
    }

    /// Removes all that is unfinished, but for a checkpoint. Threads may hold the job for longer
    /// than the process lasts, so this cannot wait until it is dropped.
    pub fn release(&self) {
        self.journal.get().inspect(|journal| journal.close(false));
        self.take_finished();
        lock(&self.claims).clear();
    }
}
