use std::sync::Arc;

use dj_sql_core::{Deduplicator, OperatorError, Signer};
use schemars::JsonSchema;
use serde::Deserialize;

use super::minhash::MinHashDeduplicator;

/// Of the texts that share most of their shingles, keeps the one with the least `__dj__uid`.
#[derive(Deserialize, JsonSchema)]
pub struct MinHashWithUid {
    #[serde(flatten)]
    minhash: MinHashDeduplicator,
}

impl Deduplicator for MinHashWithUid {
    const NAME: &str = "document_minhash_deduplicator_with_uid";
    const BOUNDS: &[&str] = MinHashDeduplicator::BOUNDS;
    const KEEP_MIN: Option<&str> = Some("__dj__uid");

    fn signer(self) -> Result<Arc<dyn Signer>, OperatorError> {
        self.minhash.signer()
    }
}
