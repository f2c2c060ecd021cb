//! Operators that label a text with what a model finds in it.

mod relation;
mod source;

dj_sql_core::operators! {
    mod attribute => analyzer Attributes;
    mod event => analyzer Events;
    mod graph => analyzer Graph;
    mod identity => analyzer Identity;
    mod keyword => analyzer Keywords;
    mod nickname => analyzer Nicknames;
    mod support => analyzer Support;
}
