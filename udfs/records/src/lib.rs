//! Data-Juicer's rules for agents' transcripts and for LaTeX sources.
//!
//! They give the results of Data-Juicer 1.6.1 (Apache-2.0), and take their names, arguments,
//! defaults, built-in patterns and the forms of their labels from it.

mod agent;
mod latex;
mod notice;
mod row;

use dj_sql_core::Definition;
use dj_sql_text::python_values as python;

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    let families = [agent::operators(), latex::operators()];
    families.into_iter().flatten().collect()
}
