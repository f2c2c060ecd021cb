//! The sorted lists of promised names.

use std::collections::BTreeSet;
use std::fs;

const UPDATE: &str = "UPDATE_PROMISES";

pub type Names = BTreeSet<String>;

fn path(list: &str) -> String {
    format!("tests/promises/{list}.txt")
}

#[track_caller]
pub fn promised(list: &str) -> Vec<String> {
    let text = fs::read_to_string(path(list)).unwrap();
    let lines = Vec::from_iter(text.lines().map(str::to_owned));
    assert!(lines.is_sorted(), "sort {} by its bytes", path(list));
    lines
}

/// Fails if a name of `list` is not `offered`, or an offered one is not in it.
#[track_caller]
pub fn assert_lists(list: &str, offered: Names) {
    let (promised, path) = (Names::from_iter(promised(list)), path(list));
    let gone = Vec::from_iter(promised.difference(&offered));
    assert!(gone.is_empty(), "{path} promises {gone:?}. Bring them back, if only as aliases.");
    let new = Vec::from_iter(offered.difference(&promised));
    if std::env::var_os(UPDATE).is_some() {
        fs::write(path, String::from_iter(offered.iter().map(|it| format!("{it}\n")))).unwrap();
    } else {
        assert!(
            new.is_empty(),
            "{new:?} are not in {path}. If they are to stay for good, run \
             `{UPDATE}=1 cargo test --test integration promises::`."
        );
    }
}
