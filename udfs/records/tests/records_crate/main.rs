//! The tests of this crate.

mod agents;
mod archives;
mod figures;
mod recorded;
mod step;

use dj_sql_core::Values;

#[test]
fn every_operator_has_help_and_accepts_the_defaults_that_it_lists() {
    for operator in dj_sql_records::operators() {
        let arguments = || operator.arguments.iter();
        assert!(!operator.help.is_empty(), "{}", operator.name);
        assert!(arguments().all(|argument| !argument.help.is_empty()), "{}", operator.name);
        let defaults: Values =
            arguments().map(|it| (it.name.clone(), it.default.clone())).collect();
        assert!(operator.instantiate(&defaults).is_ok(), "{}", operator.name);
    }
}
