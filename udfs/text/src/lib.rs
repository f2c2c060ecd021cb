//! The text operators of dj-sql.

/// Every operator of this crate.
pub fn operators() -> Vec<dj_sql_core::Definition> {
    vec![]
}
