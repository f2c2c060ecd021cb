//! A job's threads and temporary files.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use super::lock;

/// What a job may use.
#[derive(Debug, Clone)]
pub struct Workspace {
    /// Where temporary files go. They have no names, so they vanish however the process ends.
    pub folder: PathBuf,
    /// About the most bytes to hold.
    pub memory: usize,
    /// The most threads that `finish` uses.
    pub threads: usize,
    /// Once set, `finish` soon fails with [`io::ErrorKind::Interrupted`].
    pub cancelled: Arc<AtomicBool>,
}

/// Every busy thread may have a few files open, and a process often gets only 1,024.
const MOST_THREADS: usize = 64;

/// A [`Workspace`] in use.
#[derive(Clone)]
pub struct Scratch(Arc<(Workspace, AtomicU64)>);

impl Scratch {
    /// Takes it into use.
    pub fn new(workspace: Workspace) -> Self {
        Self(Arc::new((workspace, AtomicU64::new(0))))
    }

    fn workspace(&self) -> &Workspace {
        &self.0.0
    }

    /// See [`Workspace::memory`].
    pub fn memory(&self) -> usize {
        self.workspace().memory
    }

    pub(crate) fn threads(&self) -> usize {
        self.workspace().threads.clamp(1, MOST_THREADS)
    }

    pub(crate) fn spilled_bytes(&self) -> u64 {
        self.0.1.load(Relaxed)
    }

    /// Fails if the job is cancelled.
    pub fn proceed(&self) -> io::Result<()> {
        if self.workspace().cancelled.load(Relaxed) {
            return Err(io::Error::new(io::ErrorKind::Interrupted, "The job was cancelled."));
        }
        Ok(())
    }

    /// Runs the tasks `0..count`, until one fails. One thread runs them in order.
    pub(crate) fn run(
        &self,
        threads: usize,
        count: usize,
        task: impl Fn(usize) -> io::Result<()> + Sync,
    ) -> io::Result<()> {
        let (next, failure) = (AtomicUsize::new(0), Mutex::new(None));
        let work = || {
            let mut mine =
                std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&n| n < count);
            if let Err(error) = mine.try_for_each(|n| self.proceed().and_then(|()| task(n))) {
                next.store(count, Relaxed);
                lock(&failure).get_or_insert(error);
            }
        };
        thread::scope(|scope| {
            for _ in 1..threads.min(count) {
                // If the system refuses a thread, the others do its share.
                drop(thread::Builder::new().spawn_scoped(scope, work));
            }
            work();
        });
        lock(&failure).take().map_or(Ok(()), Err)
    }

    /// A new temporary file.
    pub fn file(&self) -> TempFile {
        TempFile { scratch: self.clone(), file: OnceLock::new() }
    }
}

/// A file that is made when it is first used.
pub struct TempFile {
    scratch: Scratch,
    file: OnceLock<File>,
}

impl TempFile {
    /// Writes all of `bytes`.
    pub fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.scratch.0.1.fetch_add(bytes.len() as u64, Relaxed);
        self.with("write", |file| file.write_all_at(bytes, offset))
    }

    /// Fills all of `bytes`.
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.with("read", |file| file.read_exact_at(bytes, offset))
    }

    fn with(&self, verb: &str, act: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let folder = &self.scratch.workspace().folder;
        let file = match self.file.get() {
            Some(file) => Ok(file),
            None => tempfile::tempfile_in(folder).map(|file| self.file.get_or_init(|| file)),
        };
        file.and_then(act).map_err(|error| {
            let message =
                format!("Could not {verb} a temporary file in {}: {error}.", folder.display());
            io::Error::new(error.kind(), message)
        })
    }
}
