//! What the Python package takes from the program, so that a job runs and fails alike in both.

pub use dj_sql_core::drop_aside;
pub use dj_sql_python::set_default_python;

pub use super::args::memory_limit;
pub use super::failure::message;
pub use super::runtime::{GRACE, abort_uploads};
pub use crate::limits::{planning_stack_bytes, stack_bytes};
pub use crate::pool::fault_of;
pub use crate::resources::available_threads;
