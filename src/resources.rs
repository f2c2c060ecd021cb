//! What all the jobs of one engine share.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use dj_sql_core::{Destination, Gate};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use crate::board::Board;
use crate::device::Devices;
use crate::io::row_id::RowId;
use crate::io::scout::Scout;
use crate::io::storage::Storage;
use crate::limits;
use crate::pool::Pool;
use crate::report::{Listener, Summary};
use crate::turns::Turns;

/// The rows that may wait for their media at once.
pub const FETCHES: usize = 64;

/// Where what does not fit in memory goes.
#[derive(Debug, Clone)]
pub struct TempDir(pub PathBuf);

impl TempDir {
    /// It has no name, so it is gone however the process ends.
    pub fn file(&self) -> io::Result<File> {
        tempfile::tempfile_in(&self.0)
    }

    pub fn error(&self, error: io::Error) -> DataFusionError {
        let folder = self.0.display();
        exec_datafusion_err!(
            "cannot use a temporary file in {folder}: {error}. --temp-dir sets the folder."
        )
    }
}

/// What an embedding program lets queries and rows do.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rights {
    /// The folder that all media must lie in, without links in its own path.
    pub media_root: Option<PathBuf>,
    pub runs_python: bool,
}

/// What media operators share.
#[derive(Debug)]
pub struct Means {
    pub memory: Arc<Gate>,
    pub turns: Arc<Turns>,
    pub fetches: Semaphore,
}

impl Means {
    pub fn new(threads: usize, memory_limit: Option<usize>) -> Self {
        let memory = Arc::new(Gate::new(memory_limit.map_or(u64::MAX, |limit| limit as u64 / 2)));
        let (turns, fetches) = (Arc::new(Turns::new(threads)), Semaphore::new(FETCHES + threads));
        Self { memory, turns, fetches }
    }
}

/// One of the first rows that a step has changed or dropped.
#[derive(Debug, Clone)]
pub struct Example {
    /// From 1, as in the summary.
    pub step: usize,
    pub row: (PathBuf, RowId),
    pub stayer: Option<(PathBuf, RowId)>,
}

#[derive(Debug)]
pub struct Resources {
    pub rights: Rights,
    pub pool: Arc<Pool>,
    pub board: Arc<Board>,
    pub devices: Arc<Devices>,
    pub media: Arc<Means>,
    /// Set if a cluster is to read the tables.
    pub scout: OnceLock<Arc<dyn Scout>>,
    pub memory_limit: Option<usize>,
    /// Where the user wants new media files.
    pub produced_dir: Option<PathBuf>,
    pub storage: Storage,
    pub listener: Listener,
    pub last_summary: Mutex<Option<Summary>>,
    /// The rows that the last job has set aside to be traced.
    pub last_examples: Mutex<Vec<Example>>,
}

impl Resources {
    pub fn new(
        threads: usize,
        memory_limit: Option<usize>,
        temp_dir: Option<PathBuf>,
        rights: Rights,
        listener: Listener,
    ) -> Result<Self> {
        limits::check()?;
        let (board, devices, scout, last_summary, last_examples) = Default::default();
        Ok(Self {
            rights,
            pool: Arc::new(Pool::new(threads, memory_limit)?),
            board,
            devices,
            media: Arc::new(Means::new(threads, memory_limit)),
            scout,
            memory_limit,
            produced_dir: std::env::var_os(Destination::VARIABLE)
                .filter(|it| !it.is_empty())
                .map(Into::into),
            storage: Storage::new(TempDir(temp_dir.unwrap_or_else(std::env::temp_dir))),
            listener,
            last_summary,
            last_examples,
        })
    }

    /// For another user, who gets the same threads, memory and models, but no keys or accounts.
    pub fn share(&self, rights: Rights, listener: Listener) -> Result<Self> {
        let (pool, devices, media) = (self.pool.clone(), self.devices.clone(), self.media.clone());
        let temp_dir = Some(self.storage.temp_dir.0.clone());
        let own = Self::new(pool.threads(), self.memory_limit, temp_dir, rights, listener)?;
        Ok(Self { pool, devices, media, ..own })
    }

    /// `wanted` bytes, or one part in `parts` of the memory limit if that is less.
    pub fn budget(&self, wanted: usize, parts: usize) -> usize {
        self.memory_limit.map_or(wanted, |limit| wanted.min(limit / parts))
    }
}

/// The cores that this process may use, under its cgroup and affinity.
pub fn available_threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
