//! Runs a job on Ballista.
//!
//! The [client] plans a statement as for a local run, and cuts the plan into rounds of [tasks](task).
//! Each round is one job of Ballista's, which hands the tasks out, and again if an executor is lost.
//! An [executor] plans the same [order], and runs the stages that its task names. Rows and keys go
//! from round to round through the [depot], on shared storage. Only counts go to the client, by way
//! of the [scheduler]'s desk, which speaks the [protocol].

mod client;
mod codec;
mod depot;
pub mod executor;
mod order;
mod protocol;
pub mod scheduler;
mod task;
mod tree;

pub use client::{Cluster, was_unsampled};
use order::Order;
pub use protocol::Address;
