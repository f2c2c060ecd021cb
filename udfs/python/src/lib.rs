//! Runs users' Python, and Data-Juicer's own operators, in worker processes.

use dj_sql_core::Definition;

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    Vec::new()
}
