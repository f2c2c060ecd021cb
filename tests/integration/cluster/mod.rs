//! Jobs on a real scheduler and real executors, all on loopback.

mod errors;
mod faults;
mod parity;
pub mod rig;
mod sharing;
