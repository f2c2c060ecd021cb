//! What the stages of one plan share.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::common::{Result, exec_datafusion_err};
use dj_sql_core::{Access, Destination};
use dj_sql_dedup::Workspace;
use xxhash_rust::xxh3::xxh3_64;

use super::accounts::Looseness;
use super::dispatch::{Consignment, Role};
use super::host::{self, Promised};
use super::probe::{Mode, Probe, Serial};
use super::resume::{Journal, Trail};
use super::script::Script;
use crate::io::input_file::InputFile;
use crate::io::output::{Claim, Output, Shelf, Staged};
use crate::io::picks::is_picked;
use crate::io::row_id::RowId;
use crate::io::storage::address;
use crate::lock;
use crate::operators::Call;
use crate::report::LlmSummary;
use crate::resources::Resources;
use crate::settings::Settings;

/// What the planner's caller says of one job, beside its settings. It is an extension of the session.
#[derive(Debug, Clone, Default)]
pub struct Brief {
    /// The statement, as the run folder keeps it.
    pub script: Option<Script>,
    /// All that the user has written, without secrets, and in a form that no release changes.
    /// `None` if the same words can mean another job.
    pub wording: Option<String>,
    /// How many changed or dropped rows of each step are to be traced.
    pub traced_rows: u64,
    pub probe: Option<Arc<Probe>>,
}

pub struct Job {
    pub resources: Arc<Resources>,
    pub settings: Settings,
    pub role: Role,
    /// These four are from its [`Brief`].
    pub script: Option<Script>,
    pub wording: Option<String>,
    pub traced_rows: u64,
    pub probe: Option<Arc<Probe>>,
    /// Whether its stages make a note of each row that they drop.
    pub notes_drops: bool,
    /// Known once it is planned.
    pub looseness: OnceLock<Looseness>,
    /// Its output and its run folder, if it writes one.
    pub output: OnceLock<(Output, PathBuf)>,
    /// The files that are to be written on the side, and have not been.
    pub awaited: Mutex<Vec<Output>>,
    /// Its checkpoint, if it can be resumed, and the trail of its output, if that can.
    pub journal: OnceLock<Arc<Journal>>,
    pub trail: OnceLock<Trail>,
    /// How many of its operators decode media. Known once it is planned.
    pub decoders: AtomicUsize,
    /// Known once its models are loaded.
    pub promised: OnceLock<Promised>,
    /// Set while its stages run on a cluster.
    pub consignment: Mutex<Option<Arc<dyn Consignment>>>,
    access: Arc<OnceLock<Access>>,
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
    /// `brief` is `None` for a job that writes no output.
    pub fn new(
        resources: Arc<Resources>,
        settings: Settings,
        brief: Option<Brief>,
        role: Role,
    ) -> Arc<Self> {
        let (looseness, output, awaited, journal, trail, files, claims, finished) =
            Default::default();
        let notes_drops = brief.is_some() && settings.ledger;
        let Brief { script, wording, traced_rows, probe } = brief.unwrap_or_default();
        let access =
            if let Role::Task { access, .. } = &role { access.clone() } else { Arc::default() };
        Arc::new(Self {
            resources,
            settings,
            role,
            script,
            wording,
            traced_rows,
            probe,
            notes_drops,
            looseness,
            output,
            awaited,
            journal,
            trail,
            decoders: AtomicUsize::new(0),
            promised: OnceLock::new(),
            consignment: Mutex::default(),
            access,
            files,
            claims,
            finished,
        })
    }

    /// Whether it notes each row that is read, and each that is written, for lack of other notes.
    pub fn follows_every_row(&self) -> bool {
        self.notes_drops
            && self.probe.is_none()
            && self.looseness.get().is_some_and(|it| it.loses_ids)
    }

    /// Whether it is a probe that wants to see what steps do to rows.
    pub fn is_watched(&self) -> bool {
        self.probe.as_ref().is_some_and(|probe| !matches!(probe.mode, Mode::Rehearse))
    }

    pub fn is_survey(&self) -> bool {
        self.probe.as_ref().is_some_and(|probe| probe.is_survey())
    }

    pub fn watches(&self, call: &Call) -> bool {
        self.is_watched() || (self.traced_rows > 0 && call.rewrites())
    }

    /// Whether a probe wants this row's texts.
    pub fn shows(&self, id: RowId) -> bool {
        self.probe.as_ref().is_some_and(|probe| match &probe.mode {
            Mode::Rehearse => false,
            Mode::Follow => {
                self.file(id.file).is_some_and(|it| is_picked(probe.picks.of(&it), id.position))
            }
            Mode::Survey { shown, .. } => shown.contains(&Serial::of(id)),
        })
    }

    /// What its media operators share. Ask only once it runs.
    pub fn access(&self) -> &Access {
        self.access.get_or_init(|| {
            let promised = self.promised.get().cloned().unwrap_or_default();
            let mut base = super::media::access(&self.resources, &self.settings, promised);
            // A rehearsal is to show what replies cost.
            if self.probe.is_some() && !self.is_watched() {
                base.host.llm.cache = None;
            }
            let destination = match (&self.probe, self.output.get()) {
                (Some(probe), _) => Destination::Scratch(probe.side_path("media".as_ref())),
                _ if self.resources.produced_dir.is_some() => base.destination,
                (_, Some((output, _))) if address(&output.path).is_some() => Destination::Named,
                (_, Some((output, _))) => {
                    Destination::Beside(output.path.parent().unwrap_or(".".as_ref()).into())
                }
                _ => base.destination,
            };
            Access { destination, shares_pixels: self.decoders.load(Ordering::Relaxed) > 1, ..base }
        })
    }

    pub fn llm_summary(&self) -> Option<LlmSummary> {
        host::summary(&self.access.get()?.host.usage)
    }

    /// For work that would like to hold `wanted` bytes, and spills the rest.
    pub fn workspace(&self, wanted: usize, cancelled: &Arc<AtomicBool>) -> Workspace {
        Workspace {
            folder: self.resources.storage.temp_dir.0.clone(),
            memory: self.resources.budget(wanted, 3),
            threads: self.resources.pool.threads(),
            cancelled: cancelled.clone(),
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

    /// By their ordinals.
    pub fn files(&self) -> Vec<PathBuf> {
        lock(&self.files).iter().flat_map(|files| files.iter().map(|it| it.path.clone())).collect()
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
        let folder = match &self.role {
            // The outputs of a task share one folder.
            Role::Task { folder, .. } => {
                let stage = xxh3_64(output.path.as_os_str().as_encoded_bytes()) as usize;
                return Ok(Shelf { folder: folder.clone(), stage, series });
            }
            _ => lock(&self.claims).get(&output.path).map(|claim| claim.folder.clone()),
        };
        let folder = folder.ok_or_else(|| exec_datafusion_err!("the job has already ended"))?;
        Ok(Shelf { folder, stage: 0, series })
    }

    /// A file that is written on the side.
    pub fn create(&self, path: &Path) -> Result<(Staged, File)> {
        let path = &self.probe.as_ref().map_or_else(|| path.to_owned(), |it| it.side_path(path));
        match (&self.role, self.output.get()) {
            (Role::Task { folder, .. }, _) => Staged::create_in(folder, path),
            (_, Some((output, _))) => Staged::create_in(&self.shelf(output, 0)?.folder, path),
            (_, None) => Staged::create(path, &self.resources.storage),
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
        let consignment = lock(&self.consignment).take();
        consignment.inspect(|consignment| consignment.close(false));
        self.access.get().inspect(|access| host::release(access));
        self.take_finished();
        lock(&self.claims).clear();
    }
}
