//! Containers that move to a temporary file when they outgrow their share of memory.

mod buckets;
mod list;
mod scratch;
mod sort;
mod table;

pub use buckets::{Buckets, Feed};
pub use dj_sql_core::lock;
pub use list::List;
pub use scratch::{Scratch, TempFile, Workspace};
pub use table::Table;

/// The memory for the next level of a recursion. Halving bounds the sum, and the floor keeps the
/// rare deep levels from writing a few records at a time.
pub fn nested(memory: usize) -> usize {
    (memory / 2).max(memory.min(256 << 10))
}
