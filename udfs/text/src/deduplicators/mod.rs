//! Operators that drop rows or lines that repeat others.

dj_sql_core::operators! {
    pub mod document => deduplicator DocumentDeduplicator;
    pub mod line => deduplicator LineDeduplicator;
    pub mod minhash => deduplicator MinHashDeduplicator;
    pub mod minhash_with_uid => deduplicator MinHashWithUid;
    pub mod ray =>
        deduplicator RayDocument,
        deduplicator RayMinHash,
        deduplicator RayMinHashCpp,
        deduplicator RayMinHashWithUid;
    pub mod simhash => deduplicator SimHashDeduplicator;
}
