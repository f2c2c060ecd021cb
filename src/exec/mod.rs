//! The physical plan nodes.
//!
//! Each is a [`Stage`] with one ordered partition. Parallelism lies inside the stages, which hand
//! batches to the pool and take the results back in order.

pub mod accounts;
pub mod arrange;
pub mod chain;
pub mod checkpoint;
pub mod decontaminate;
pub mod dedup;
pub mod device;
pub mod dispatch;
pub mod dropped;
pub mod entries;
pub mod export;
pub mod finish;
pub mod frames;
pub mod host;
pub mod job;
pub mod ledger;
pub mod media;
pub mod operands;
pub mod probe;
pub mod progress;
pub mod resume;
pub mod scan;
pub mod script;
pub mod shared;
mod source;
pub mod stage;
mod tape;

pub use stage::StageExec;
