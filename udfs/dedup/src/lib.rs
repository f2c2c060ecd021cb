//! Decides which rows and lines are repeats, from their signatures, in bounded memory.
//!
//! No result depends on the threads, the memory, or the order in which rows are added.

#![forbid(unsafe_code)]

mod cluster;
mod key;
mod lines;
mod ngrams;
mod saved;
mod spill;
mod spread;
mod words;

pub use cluster::{Clusterer, Decisions, Rank, signature_bytes};
pub use lines::{LineCounter, Removals};
pub use ngrams::NgramIndex;
pub use saved::{SignatureReader, SignatureWriter, holds_signatures};
pub use spill::{Scratch, Table, TempFile, Workspace};
pub use spread::{Dealer, Decider, Matcher, SHARES};

/// The error for a call that breaks this crate's rules.
fn misuse(message: &str) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidInput, message)
}
