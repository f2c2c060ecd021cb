//! Jobs on a real scheduler and real executors, all on loopback.

mod errors;
mod faults;
mod parity;
mod rig;
mod sharing;
