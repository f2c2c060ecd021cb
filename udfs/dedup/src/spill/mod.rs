//! Containers that move to a temporary file when they outgrow their share of memory.

mod buckets;
mod list;
mod scratch;
mod sort;
mod table;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use buckets::{Buckets, Feed};
pub use list::List;
pub use scratch::{Scratch, TempFile, Workspace};
pub use table::Table;

/// A panic on another thread fails the job anyway, and a second one would only hide it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The memory for the next level of a recursion. Halving bounds the sum, and the floor keeps the
/// rare deep levels from writing a few records at a time.
pub fn nested(memory: usize) -> usize {
    (memory / 2).max(memory.min(256 << 10))
}
