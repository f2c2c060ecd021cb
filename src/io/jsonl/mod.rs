//! JSON Lines. Only the fields in use are parsed, and the line itself is carried to the output.

mod chunks;
mod read;
mod schema;
mod write;

pub use read::{LateField, scan};
pub use schema::JsonlSchema;
pub use write::{Layout, OutputColumn, Record, Value};
