//! Operators on the rows that a grouper makes, whose `__dj__meta__` is a list.

mod attribute;
mod group;
mod nested;
mod relevant;
mod tags;

use dj_sql_core::Definition;

pub fn operators() -> Vec<Definition> {
    vec![
        Definition::analyzer::<nested::Nested>(),
        Definition::analyzer::<attribute::Attribute>(),
        Definition::analyzer::<relevant::Relevant>(),
        Definition::analyzer::<tags::Tags>(),
    ]
}
