//! What media operators get from the engine: their rules, their memory, and threads that can wait.

mod folders;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use datafusion::common::Result;
use dj_sql_core::{Access, Cache, Destination, Fetch};

pub use folders::Folders;

use super::host::{Promised, host};
use super::job::Job;
use crate::limits::{FETCH_SIZE, MEDIA_TIMEOUT, PIXELS};
use crate::pool::{self, Pending};
use crate::resources::Resources;
use crate::settings::Settings;

/// The pixels that are kept for later operators: for each thread, and at least.
const CACHE_BYTES_PER_THREAD: usize = 64 << 20;
const LEAST_CACHE_BYTES: usize = 512 << 20;
const CACHED_HEADERS: u64 = 1 << 14;
/// The fetched files that are kept on the disk. Each holds a descriptor.
const FETCHED_BYTES: u64 = 8 << 30;
const FETCHED_FILES: u64 = 256;

/// For operators that run outside a job, or else as the base of a job's own.
pub fn access(resources: &Resources, settings: &Settings, promised: Promised) -> Access {
    let (means, stores) = (&resources.media, resources.storage.stores.clone());
    let (turns, timeout) = (means.turns.clone(), Duration::from_secs(MEDIA_TIMEOUT.get() as u64));
    let fetch: Fetch = Box::new(move |address, file| {
        let download = || stores.download(address, file, FETCH_SIZE.get() as u64, timeout);
        turns.lend(download).map_err(|error| match error.kind() {
            std::io::ErrorKind::FileTooLarge => {
                std::io::Error::other(format!("{error}. {}", FETCH_SIZE.advice()))
            }
            _ => error,
        })
    });
    let cached = (resources.pool.threads() * CACHE_BYTES_PER_THREAD).max(LEAST_CACHE_BYTES);
    Access {
        root: resources.rights.media_root.clone(),
        allows_urls: settings.fetch_urls,
        fetch,
        max_pixels: PIXELS.get() as u64,
        timeout,
        temp_dir: resources.storage.temp_dir.0.clone(),
        destination: resources
            .produced_dir
            .clone()
            .map_or(Destination::Beside(".".into()), Destination::Chosen),
        memory: means.memory.clone(),
        memory_limit: resources.memory_limit.map(|limit| limit as u64),
        shares_pixels: false,
        decoded: Cache::new(resources.budget(cached, 8) as u64, CACHED_HEADERS),
        fetched: Cache::new(FETCHED_BYTES, FETCHED_FILES),
        cancelled: Arc::<AtomicBool>::default(),
        host: host(resources, settings, promised),
    }
}

/// Starts `work`, which reads media. If that `may_fetch`, it takes a core only while it computes.
pub fn start<T: Send + 'static>(
    job: &Job,
    may_fetch: bool,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Pending<T> {
    if !may_fetch {
        return job.resources.pool.run(work);
    }
    let resources = job.resources.clone();
    pool::spawn(async move {
        let (_place, turns) =
            (resources.media.fetches.acquire().await, resources.media.turns.clone());
        pool::wait_on(move || turns.run(work)).await
    })
}
