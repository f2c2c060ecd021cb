//! Data-Juicer's operators that ask a language model.

use dj_sql_core::Definition;

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    Vec::new()
}
