//! Operators that write or rewrite questions and answers.

mod calibrate;
mod from_examples;
mod from_text;
mod optimize;
mod pair;
mod preference;
mod rouge;
mod seeds;

use dj_sql_core::Definition;

use calibrate::Calibrate;
use optimize::Optimize;
pub use pair::Pair;
use pair::{Both, Query, Response};

pub fn operators() -> Vec<Definition> {
    vec![
        Definition::analyzer::<from_text::FromText>(),
        Definition::analyzer::<from_examples::FromExamples>(),
        Definition::analyzer::<Optimize<Both>>(),
        Definition::analyzer::<Optimize<Query>>(),
        Definition::analyzer::<Optimize<Response>>(),
        Definition::analyzer::<Calibrate<Both>>(),
        Definition::analyzer::<Calibrate<Query>>(),
        Definition::analyzer::<Calibrate<Response>>(),
        Definition::analyzer::<preference::Preference>(),
    ]
}
