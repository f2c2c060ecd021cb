//! JSON Lines. Only the fields in use are parsed, and the line itself is carried to the output.

mod chunks;
mod layout;
mod read;
mod schema;
mod write;

pub use layout::{Layout, OutputColumn, Record, Value};
pub use read::{LateField, scan};
pub use schema::JsonlSchema;
pub use write::{JsonWriters, write};
