//! `dropped.parquet`, which has one row for each row that a job has dropped.
//!
//! A stage makes a [`Note`] of each row that it drops, and keeps its notes in a file beside its
//! counts, so that both resume together. The job's end turns all notes into the [table].

mod file;
mod gauge;
mod note;
mod numbered;
mod residue;
mod table;

pub use gauge::{Breach, Gauge, Measured};
pub use note::{Kind, Note};
pub use numbered::Numbered;
pub use table::{NAME, write};
