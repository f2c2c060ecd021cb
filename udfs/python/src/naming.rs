//! Names that a user chooses, for definitions, whose names live for ever.

use std::collections::BTreeSet;
use std::sync::Mutex;

use dj_sql_core::lock;

/// Each distinct name is leaked once.
pub fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = lock(&NAMES);
    let name = names.get(name).copied().unwrap_or_else(|| Box::leak(name.into()));
    names.insert(name);
    name
}
