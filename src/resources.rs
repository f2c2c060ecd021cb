//! What all the jobs of one engine share.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use datafusion::common::{DataFusionError, Result, exec_datafusion_err};

use crate::board::Board;
use crate::device::Devices;
use crate::exec::dropped::Example;
use crate::exec::media::Means;
use crate::io::storage::Storage;
use crate::limits;
use crate::pool::Pool;
use crate::report::{Listener, Summary};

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
#[derive(Debug, Clone, Default)]
pub struct Rights {
    /// The folder that all media must lie in, without links in its own path.
    pub media_root: Option<PathBuf>,
    pub runs_python: bool,
}

#[derive(Debug)]
pub struct Resources {
    pub rights: Rights,
    pub pool: Arc<Pool>,
    pub board: Board,
    pub devices: Devices,
    pub media: Means,
    pub memory_limit: Option<usize>,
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
    ) -> Result<Arc<Self>> {
        limits::check()?;
        let pool = Arc::new(Pool::new(threads, memory_limit)?);
        let (devices, last_summary, last_examples) = Default::default();
        let storage = Storage::new(TempDir(temp_dir.unwrap_or_else(std::env::temp_dir)));
        Ok(Arc::new(Self {
            rights,
            pool,
            board: Board::default(),
            devices,
            media: Means::new(threads, memory_limit),
            memory_limit,
            storage,
            listener,
            last_summary,
            last_examples,
        }))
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
