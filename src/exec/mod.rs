//! The physical plan nodes.
//!
//! Each is a [`Stage`] with one ordered partition. Parallelism lies inside the stages, which hand
//! batches to the pool and take the results back in order.

pub mod accounts;
pub mod arrange;
pub mod chain;
mod checkpoint;
pub mod decontaminate;
pub mod dedup;
pub mod device;
pub mod dropped;
mod entries;
pub mod export;
pub mod finish;
pub mod host;
pub mod job;
pub mod ledger;
pub mod media;
pub mod operands;
pub mod probe;
mod progress;
pub mod resume;
pub mod scan;
pub mod script;
pub mod shared;
mod source;
mod stage;
mod tape;
mod turns;

pub use stage::StageExec;
