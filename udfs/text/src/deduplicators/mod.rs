//! Operators that drop rows or lines that repeat others.

pub mod document;
pub mod line;
pub mod minhash;
pub mod minhash_with_uid;
pub mod ray;
pub mod simhash;
