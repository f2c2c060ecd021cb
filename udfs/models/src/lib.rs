//! The model operators of dj-sql: weights, tokenising and scoring.

/// Every operator of this crate.
pub fn operators() -> Vec<dj_sql_core::Definition> {
    vec![]
}
