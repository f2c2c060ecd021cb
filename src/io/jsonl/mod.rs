//! JSON Lines. Only the fields in use are parsed, and the line itself is carried to the output.

mod chunks;
#[cfg(any(fuzzing, clippy))]
pub mod fuzzing;
mod layout;
mod read;
mod schema;

pub use layout::{Layout, Record, Value};
pub use read::{LateField, scan};
pub use schema::{JsonlSchema, shapes};
