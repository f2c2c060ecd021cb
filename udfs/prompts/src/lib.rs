//! Data-Juicer's operators that ask a language model.
//!
//! The arguments, output keys and patterns are Data-Juicer's. The default prompts are not, but they
//! ask for the replies that those patterns parse, Chinese markers included.

mod aggregators;
mod dialog;
mod extract;
mod filters;
mod generate;
mod kit;
mod qa;

use dj_sql_core::Definition;

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    let families = [
        filters::operators(),
        qa::operators(),
        extract::operators(),
        aggregators::operators(),
        dialog::operators(),
        generate::operators(),
    ];
    families.into_iter().flatten().collect()
}
