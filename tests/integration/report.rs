//! Tunes a recipe on the page of `analyze`, in Chromium. Run `scripts/install-browser` first.

use std::process::Command;

use crate::scratch::Outcome;

#[test]
fn the_page_counts_what_a_run_with_its_lines_keeps() {
    let script = r#"source scripts/env.sh &&
        "$DJ_SQL_HOME/browser/bin/python" -B tests/browser/end_to_end.py "$0""#;
    Outcome::of(Command::new("bash").args(["-c", script, env!("CARGO_BIN_EXE_dj-sql")])).ok();
}
