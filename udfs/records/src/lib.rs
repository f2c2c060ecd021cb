//! Data-Juicer's rules for agents' transcripts and for LaTeX sources.

use dj_sql_core::Definition;

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    Vec::new()
}
