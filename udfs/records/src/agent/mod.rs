//! Operators for the transcripts of agents.

pub mod bad_case;
pub mod dialog;
mod message;
pub mod tool_success;
pub mod tool_type;
pub mod usage;
