//! The selectors and groupers of dj-sql, and the sorting that they rest on.
//!
//! They give the results of Data-Juicer 1.6.1 (Apache-2.0), and take their names, arguments and
//! defaults from it. A row here is opaque bytes, and no result depends on the memory allowed.

#![forbid(unsafe_code)]

mod arranging;
mod key;
mod operators;
mod shuffle;
mod sorter;
#[cfg(test)]
mod tests;

use dj_sql_core::Definition;

pub use arranging::{Arranged, Arranging, Placed};
pub use key::key;
pub use operators::mix::{MIX, SOURCE};
pub use sorter::Sorter;

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    vec![
        Definition::arranger::<operators::frequency::Frequency>(),
        Definition::arranger::<operators::random::Random>(),
        Definition::arranger::<operators::range::Range>(),
        Definition::arranger::<operators::tags::Tags>(),
        Definition::arranger::<operators::topk::Topk>(),
        Definition::arranger::<operators::mix::Mix>(),
        Definition::arranger::<operators::groupers::KeyValue>(),
        Definition::arranger::<operators::groupers::Naive>(),
        Definition::arranger::<operators::groupers::NaiveReverse>(),
    ]
}
