//! Parquet and Arrow IPC, which store columns with their types.

mod arrow_read;
mod arrow_write;
mod groups;
mod parquet_join;
mod parquet_read;
mod parquet_write;
mod scan;
mod schema;
mod types;

pub use groups::write;
pub use parquet_join::join;
pub use parquet_read::Pruning;
pub use scan::{row_groups, scan};
pub use schema::merged_schema;
pub use types::common_type;
