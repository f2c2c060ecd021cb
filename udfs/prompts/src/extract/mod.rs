//! Operators that label a text with what a model finds in it.

mod attribute;
mod event;
mod graph;
mod identity;
mod keyword;
mod nickname;
mod relation;
mod source;
mod support;

use dj_sql_core::Definition;

pub fn operators() -> Vec<Definition> {
    vec![
        Definition::analyzer::<attribute::Attributes>(),
        Definition::analyzer::<graph::Graph>(),
        Definition::analyzer::<event::Events>(),
        Definition::analyzer::<keyword::Keywords>(),
        Definition::analyzer::<nickname::Nicknames>(),
        Definition::analyzer::<support::Support>(),
        Definition::analyzer::<identity::Identity>(),
    ]
}
