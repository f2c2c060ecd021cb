//! Operators that label each of the user's turns in a dialogue.

mod intensity;
mod labels;
mod subjects;
mod turns;

use dj_sql_core::Definition;

use labels::Labels;

pub fn operators() -> Vec<Definition> {
    vec![
        Definition::analyzer::<Labels<subjects::Intent>>(),
        Definition::analyzer::<Labels<subjects::Sentiment>>(),
        Definition::analyzer::<Labels<subjects::Topic>>(),
        Definition::analyzer::<intensity::Intensity>(),
    ]
}
