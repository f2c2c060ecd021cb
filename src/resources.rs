//! What all the jobs of one engine share.

use std::sync::{Arc, Mutex};

use datafusion::common::Result;

use crate::device::Devices;
use crate::pool::Pool;
use crate::report::{Listener, Summary};

#[derive(Debug)]
pub struct Resources {
    pub pool: Arc<Pool>,
    pub devices: Devices,
    pub memory_limit: Option<usize>,
    pub listener: Listener,
    pub last_summary: Mutex<Option<Summary>>,
}

impl Resources {
    pub fn new(
        threads: usize,
        memory_limit: Option<usize>,
        listener: Listener,
    ) -> Result<Arc<Self>> {
        let pool = Arc::new(Pool::new(threads, memory_limit)?);
        let (devices, last_summary) = (Devices::default(), Mutex::default());
        Ok(Arc::new(Self { pool, devices, memory_limit, listener, last_summary }))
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
