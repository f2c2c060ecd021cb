//! The kernels that sign texts for dj-sql's deduplicators, with Data-Juicer 1.6.1's results.
//!
//! SHA-1 and MD5 are written out here because no crate hashes many short messages side by side,
//! which is several times faster than hashing them in turn.

mod cuda;
mod digest;
mod lanes;
mod md5;
mod minhash;
mod sha1;
mod shingles;
mod simhash;
#[cfg(test)]
mod testing;
mod twister;

pub use cuda::{CudaError, CudaMinHash};
pub use lanes::Level;
pub use md5::md5_each;
pub use minhash::MinHash;
pub use shingles::{Shingles, Span};
pub use simhash::SimHash;
