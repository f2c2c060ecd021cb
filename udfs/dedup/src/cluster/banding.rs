//! How a method cuts a signature into bands.

use dj_sql_core::Method;

use super::signature_bytes;
use crate::key::{self, Key};

#[derive(Clone, Copy)]
pub struct Banding {
    /// Of a whole signature, in bytes.
    pub width: usize,
    pub count: usize,
    pub band_bytes: usize,
    pub min_similarity: Option<f64>,
}

impl Banding {
    /// None if the method has no bands, or they would be empty.
    pub fn of(method: Method) -> Option<Self> {
        let width = signature_bytes(method)?;
        match method {
            Method::Exact => {
                Some(Self { width, count: 1, band_bytes: width, min_similarity: None })
            }
            Method::MinHash { permutations: 1.., bands, rows: rows @ 1.., min_similarity } => {
                Some(Self {
                    width,
                    count: bands,
                    band_bytes: rows.saturating_mul(4),
                    min_similarity,
                })
            }
            _ => None,
        }
    }

    /// One for each band.
    #[inline]
    pub fn keys(self, row: u64, signature: &[u8]) -> impl Iterator<Item = Key> {
        let bands = signature.chunks(self.band_bytes).take(self.count).enumerate();
        bands.map(move |(band, bytes)| key::new(bytes, band, row))
    }
}
