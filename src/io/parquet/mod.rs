//! Parquet: row groups are read and written in parallel, and stay in order.

mod read;
mod schema;
mod write;

pub use read::{Pruning, scan};
pub use schema::{common_type, merged_schema};
pub use write::write;
