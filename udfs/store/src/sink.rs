//! A file that a download fills, within limits of size and time.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::failure::{Failure, Result};

/// A download gains a second for so many bytes, so that a large file is not taken for a stuck one.
const SLOWEST_RATE: u64 = 100_000;

pub(crate) struct Sink {
    file: Arc<File>,
    most_bytes: u64,
    written: AtomicU64,
}

fn local(error: io::Error) -> Failure {
    Failure::new(error.kind(), format!("cannot write a temporary file: {error}"))
}

impl Sink {
    pub fn new(file: Arc<File>, most_bytes: u64) -> Self {
        Self { file, most_bytes, written: AtomicU64::new(0) }
    }

    /// Begins a try, for which the server has announced `length` bytes.
    pub fn start(&self, length: u64) -> Result<()> {
        if length > self.most_bytes {
            return Err(Failure::too_large(self.most_bytes));
        }
        self.written.store(0, Relaxed);
        self.file.set_len(0).map_err(local)
    }

    pub fn write(&self, chunk: &[u8]) -> Result<()> {
        let start = self.written.fetch_add(chunk.len() as u64, Relaxed);
        if start + chunk.len() as u64 > self.most_bytes {
            return Err(Failure::too_large(self.most_bytes));
        }
        self.file.write_all_at(chunk, start).map_err(local)
    }

    /// Runs `download`, which fills this, unless that takes too long.
    pub async fn within(
        &self,
        patience: Duration,
        download: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let (started, mut download) = (Instant::now(), std::pin::pin!(download));
        loop {
            let earned = Duration::from_secs(self.written.load(Relaxed) / SLOWEST_RATE);
            let Some(left) = (patience + earned).checked_sub(started.elapsed()) else {
                let message = format!("it has not arrived in {} s", started.elapsed().as_secs());
                return Err(Failure::new(ErrorKind::TimedOut, message));
            };
            if let Ok(result) = tokio::time::timeout(left, &mut download).await {
                return result;
            }
        }
    }
}
