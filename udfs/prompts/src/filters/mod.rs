//! Filters that have a model judge each row, and the mapper that shares their arguments.

mod condition;
mod extract;
mod judge;
mod relevance;
mod rubrics;
mod score;

use dj_sql_core::Definition;

use score::Score;

pub fn operators() -> Vec<Definition> {
    vec![
        Definition::analyzer::<Score<rubrics::Analysis>>(),
        Definition::analyzer::<Score<rubrics::Quality>>(),
        Definition::analyzer::<Score<rubrics::Difficulty>>(),
        Definition::analyzer::<Score<relevance::Relevance>>(),
        Definition::analyzer::<condition::Condition>(),
        Definition::analyzer::<extract::Extract>(),
    ]
}
