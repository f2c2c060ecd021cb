//! What the deduplicators share: from a text to its shingles or its key, and on to its signature.

pub mod bands;
mod cutter;
mod device;
pub mod keys;
pub mod minhash;
pub mod shingler;
mod unspaced;

use dj_sql_core::Values;
use serde_json::Value;

/// The pairs of a signer's `parameters`.
pub fn parameters<const N: usize>(pairs: [(&str, Value); N]) -> Values {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}
