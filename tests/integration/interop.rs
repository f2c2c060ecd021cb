//! Exchanges files with pyarrow, DuckDB and `datasets`. Run `scripts/install-readers` first.

use std::process::Command;

use crate::scratch::Outcome;

#[test]
fn other_programs_read_the_output_and_theirs_is_read() {
    let script =
        r#"source scripts/env.sh && "$DJ_SQL_HOME/readers/bin/python" -B tests/interop.py "$0""#;
    Outcome::of(Command::new("bash").args(["-c", script, env!("CARGO_BIN_EXE_dj-sql")])).ok();
}
