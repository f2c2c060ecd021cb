//! What the engine does for the operators of one job that call a server or start a program.

use std::any::Any;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, PoisonError};

use crate::Access;

/// Where a row is, and the job that it is in.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    /// The job's rules and means.
    pub access: &'a Access,
    /// Where a relative path in the row starts. `None` is the working folder.
    pub folder: Option<&'a Path>,
    /// Tells it from the job's other rows, and is the same in every run. The parts of a row that
    /// was split have the same, and a row that is from no file has 0.
    pub row: u128,
}

/// A GPU, and what a server may have of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gpu {
    /// As `CUDA_VISIBLE_DEVICES` names it.
    pub id: String,
    /// What is free, less what the job's models will take.
    pub spare_bytes: u64,
    /// All its memory.
    pub total_bytes: u64,
}

/// The user's settings for language models.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LlmRules {
    /// The folder that keeps the replies, if any.
    pub cache: Option<PathBuf>,
    /// The most rows that wait for a reply at once.
    pub concurrency: usize,
    /// The job fails before it sends more requests than this.
    pub max_requests: Option<u64>,
    /// Or once it has spent this many tokens.
    pub max_tokens: Option<u64>,
}

/// What a job has asked of language models.
#[derive(Debug, Default)]
pub struct LlmUsage {
    /// The requests that a server has answered, however many tries each took.
    pub requests: AtomicU64,
    /// Those that the cache has answered.
    pub cached: AtomicU64,
    /// The tries that failed, and were repeated.
    pub retries: AtomicU64,
    /// The tokens in `requests`.
    pub prompt_tokens: AtomicU64,
    /// The tokens in their replies.
    pub completion_tokens: AtomicU64,
    /// The requests for which the server gave no counts, whose tokens are estimated.
    pub estimated: AtomicU64,
}

/// Runs some work that only waits, while other rows have the caller's core.
pub type Wait = Box<dyn Fn(&mut dyn FnMut()) + Send + Sync>;

type Slot = Arc<Mutex<Option<Arc<dyn Any + Send + Sync>>>>;

/// The engine, as such operators see it.
pub struct Host {
    /// See [`Self::wait`].
    pub lend: Wait,
    /// Tells the user something.
    pub notice: Box<dyn Fn(&str) + Send + Sync>,
    /// The visible GPUs.
    pub gpus: Box<dyn Fn() -> Vec<Gpu> + Send + Sync>,
    /// The cores that the job may use.
    pub threads: usize,
    /// Whether a server may be started. Its options can make it run any code.
    pub starts_servers: bool,
    /// Whether this is one of a cluster's executors.
    pub is_executor: bool,
    /// The user's settings.
    pub llm: LlmRules,
    /// The counts for the summary.
    pub usage: LlmUsage,
    /// See [`Self::shared`].
    pub slots: Mutex<HashMap<String, Slot>>,
}

impl Host {
    /// Runs `work`, which waits for the network or for another thread. Whatever may block must go
    /// through this, or rows would wait for a core that is idle. Calls must not nest.
    pub fn wait<T>(&self, work: impl FnOnce() -> T) -> T {
        let (mut work, mut result) = (Some(work), None);
        (self.lend)(&mut || result = work.take().map(|work| work()));
        result.expect("the engine runs the work once")
    }

    /// The job's one value under `key`. Others wait while the first caller `make`s it.
    pub fn shared<T: Any + Send + Sync>(&self, key: &str, make: impl FnOnce() -> T) -> Arc<T> {
        let key = format!("{}/{key}", std::any::type_name::<T>());
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = slots.entry(key).or_default().clone();
        drop(slots);
        let mut value = slot.lock().unwrap_or_else(PoisonError::into_inner);
        let value = value.get_or_insert_with(|| Arc::new(make())).clone();
        value.downcast().expect("the key has the type's name")
    }

    /// Drops the shared values, once the job has ended. Each goes when its last user lets it go.
    pub fn release(&self) {
        let slots = std::mem::take(&mut *self.slots.lock().unwrap_or_else(PoisonError::into_inner));
        drop(slots);
    }
}

/// One core, no GPU and no cache.
impl Default for Host {
    fn default() -> Self {
        Self {
            lend: Box::new(|work| work()),
            notice: Box::new(|_| {}),
            gpus: Box::new(Vec::new),
            threads: 1,
            starts_servers: true,
            is_executor: false,
            llm: LlmRules { cache: None, concurrency: 512, max_requests: None, max_tokens: None },
            usage: LlmUsage::default(),
            slots: Mutex::default(),
        }
    }
}
