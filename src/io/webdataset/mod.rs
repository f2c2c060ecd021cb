//! WebDataset's tar shards. A sample's members that are text make a record, as a line of JSONL is
//! one, so they are typed and copied in the same way.

mod chunks;
mod files;
mod pack;
mod read;
mod record;
mod schema;

pub use files::{has_paths, names_files};
pub use pack::{Packed, Packer, Rows};
pub use read::scan;
pub use schema::{SampleSchema, Seen};
