//! WebDataset: a tar archive in which neighbouring files with one name make a sample.
//!
//! `a/b.left.jpg` is the member `left.jpg` of the sample with the key `a/b`.

mod archive;
mod names;
mod samples;
#[cfg(test)]
mod tests;
mod write;

pub use archive::{Archive, Jump};
pub use names::{Holds, KEY, Naming, file_suffix};
pub use samples::{MOST_SUFFIXES, Member, Sample, Samples};
pub use write::{Draft, END};

/// Headers and contents fill whole blocks of this size.
const BLOCK: usize = 512;
