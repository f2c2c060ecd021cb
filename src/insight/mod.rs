//! Shows what a pipeline does to its rows: `why`, `analyze`, the dry run and the tracer.
//!
//! Each takes some rows through the job's own plan, as a [probe](crate::exec::probe). So none has a
//! second idea of what a step does.

pub mod analysis;
pub mod estimate;
pub mod rows;
pub mod run;
mod sample;
pub mod story;
pub mod trace;
pub mod way;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use datafusion::common::{Result, internal_datafusion_err};
use datafusion::prelude::DataFrame;
use futures::{StreamExt, TryStreamExt};
use tempfile::TempDir;

use crate::board::Standing;
use crate::exec::job::Brief;
use crate::exec::probe::{Findings, Mode, Probe};
use crate::exec::scan::Reading;
use crate::io::picks::Picks;
use crate::io::row_id::RowId;
use crate::io::{Place, Scanned};
use crate::lock;
use crate::pool::Flow;
use crate::resources::Resources;
use crate::settings::Settings;

/// Where a row came from, as the ledger has it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    pub file: PathBuf,
    pub position: u64,
    pub line: Option<u64>,
}

impl Origin {
    pub fn new(file: &Path, id: RowId) -> Self {
        Self {
            file: file.to_owned(),
            position: id.position,
            line: (id.line > 0).then_some(id.line),
        }
    }

    /// For a row that a probe has seen.
    fn among(files: &[PathBuf], id: RowId) -> Option<Self> {
        Some(Self::new(files.get(id.file as usize)?, id))
    }

    fn picks<'a>(all: impl IntoIterator<Item = &'a Self>) -> Arc<Picks> {
        Arc::new(Picks::new(
            all.into_iter().map(|it| (&*it.file, it.position, it.line.unwrap_or(0))),
        ))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, line {line}", self.file.display()),
            None => write!(f, "{}, row {}", self.file.display(), self.position),
        }
    }
}

/// Starts `reading`, whose progress is shown as this `activity`.
fn read(reading: &Reading, activity: &'static str, resources: &Resources) -> Flow<Scanned> {
    let (table, place) = (reading.table.clone(), Arc::new(Mutex::new(Place::default())));
    let seen = place.clone();
    let posting = resources.board.post(move || {
        let done = Some(table.bytes_before(*lock(&seen)));
        Standing {
            activity: activity.to_owned(),
            done,
            total: Some(table.bytes()),
            ..Standing::default()
        }
    });
    let note = move |scanned: &Scanned| {
        let _for_as_long_as_it_runs = &posting;
        *lock(&place) = scanned.next;
    };
    reading.start(Place::default(), &resources.pool).inspect_ok(note).boxed()
}

/// What a probe has left.
struct Probed {
    findings: Findings,
    probe: Arc<Probe>,
    /// It is removed here, and not with the probe, which threads may hold past the process's end.
    _folder: TempDir,
}

/// Runs `job`, which would write an output, on the rows in `picks`.
async fn probe(
    job: &DataFrame,
    picks: Arc<Picks>,
    mode: Mode,
    resources: &Resources,
) -> Result<Probed> {
    let parent = &resources.storage.temp_dir;
    let folder = tempfile::tempdir_in(&parent.0).map_err(|error| parent.error(error))?;
    let ((mut state, plan), probe) =
        (job.clone().into_parts(), Arc::new(Probe::new(picks, mode, folder.path().to_owned())));
    let (settings, brief) = (
        Settings::of(state.config_options()).with_ledger(),
        Brief { probe: Some(probe.clone()), ..Brief::default() },
    );
    state.config_mut().options_mut().extensions.insert(settings);
    state.config_mut().set_extension(Arc::new(brief));
    DataFrame::new(state, plan).collect().await?;
    let findings = lock(&probe.findings)
        .take()
        .ok_or_else(|| internal_datafusion_err!("a probe has not come to its end"))?;
    Ok(Probed { findings, probe, _folder: folder })
}
