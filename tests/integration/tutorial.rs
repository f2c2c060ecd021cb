//! Runs the tutorial's commands, and holds them to what it says they print.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::scratch::{Outcome, Scratch, repository};

/// Whether `printed` has the lines of `shown` in their order. A line can end with `...`.
fn shows(printed: &str, shown: &str) -> bool {
    let mut printed = printed.lines().map(str::trim_end);
    shown.lines().all(|line| match line.strip_suffix("...") {
        Some(start) => start.trim().is_empty() || printed.any(|it| it.starts_with(start)),
        None => printed.any(|it| it == line),
    })
}

#[test]
fn the_tutorial_goes_as_it_says() {
    let (scratch, page) = (Scratch::new(), fs::read_to_string("docs/tutorial.md").unwrap());
    symlink(repository("data"), scratch.path("data")).unwrap();
    let folder = Path::new(env!("CARGO_BIN_EXE_dj-sql")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let (mut printed, mut checked) = (String::new(), 0);
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => {
                let mut shell = Command::new("bash");
                shell
                    .args(["-ec", &format!("exec 2>&1\n{commands}")])
                    .current_dir(scratch.path(""));
                shell.env("PATH", &path).env("DATA_JUICER_CACHE_HOME", scratch.path("cache"));
                let outcome = Outcome::of(shell.env("DJ_SQL_ASSET_MIRROR", "http://127.0.0.1:1"));
                assert_eq!(outcome.code, Some(0), "{commands}{}", outcome.stdout);
                printed = outcome.stdout;
            }
            ("text", shown) => {
                assert!(shows(&printed, shown), "the tutorial shows\n{shown}\nof\n{printed}");
                checked += 1;
            }
            (other, _) => panic!("a block of {other:?} is not run"),
        }
    }
    assert!(checked >= 5);
    assert!(!shows("a\nb", "b\na") && scratch.path("out/final.parquet").exists());
}

#[test]
fn bash_completes_commands_and_options() {
    let scratch = Scratch::new();
    scratch.write("complete.bash", scratch.run(&["completions", "bash"]).ok().stdout);
    let complete = |words: &str| {
        let script = format!(
            r#"source complete.bash; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               $(complete -p dj-sql | grep -o '_dj[^ ]*') dj-sql "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        Outcome::of(Command::new("bash").args(["-c", &script]).current_dir(scratch.path("")))
            .ok()
            .stdout
    };
    assert_eq!(complete("dj-sql ana"), "analyze\n");
    assert_eq!(complete("dj-sql process --dr"), "--dry-run\n");
    for shell in ["zsh", "fish"] {
        assert!(scratch.run(&["completions", shell]).ok().stdout.contains("no-ledger"));
    }
}
