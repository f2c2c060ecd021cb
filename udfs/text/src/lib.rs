//! The text operators of dj-sql.
//!
//! They give the results of Data-Juicer 1.6.1 (Apache-2.0), and take their names, arguments,
//! defaults, built-in patterns and character lists from it.

mod census;
mod char_set;
mod chinese;
mod deduplicators;
mod entities;
mod fasttext_classify;
mod fields;
mod filters;
mod html;
mod language_models;
mod lines;
mod listed;
mod mappers;
mod ngrams;
#[doc(hidden)]
pub mod pattern;
mod punkt;
#[doc(hidden)]
pub mod python;
#[doc(hidden)]
pub mod python_values;
mod repair;
mod scan;
mod sieve;
mod signing;
mod splice;
mod splitting;
mod squeeze;
mod strings;
mod tables;
#[cfg(test)]
mod testing;
mod web;
mod words;

use dj_sql_core::Definition;
pub use fields::object::python_float;

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    let families = [
        mappers::operators(),
        filters::operators(),
        fields::operators(),
        web::operators(),
        vec![Definition::analyzer::<fasttext_classify::FastTextClassify>()],
        deduplicators::operators(),
    ];
    families.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use dj_sql_core::{Kind, Values};

    use super::*;

    #[test]
    fn every_operator_has_help_and_accepts_the_defaults_that_it_lists() {
        for operator in operators() {
            let arguments = || operator.arguments.iter();
            assert!(!operator.help.is_empty(), "{}", operator.name);
            assert!(arguments().all(|argument| !argument.help.is_empty()), "{}", operator.name);
            let bounds = arguments().filter(|argument| argument.is_bound).count();
            if operator.kind != Kind::Deduplicator && operator.effect.is_none() {
                assert_eq!(bounds, if operator.kind == Kind::Filter { 2 } else { 0 });
            }
            let defaults: Values = arguments()
                .map(|argument| (argument.name.clone(), argument.default.clone()))
                .collect();
            assert!(operator.instantiate(&defaults).is_ok(), "{}", operator.name);
        }
    }
}
