//! Inputs that are too large or too deep, under a cap on memory.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::scratch::{Outcome, Scratch};

/// Sets one of the process's `RLIMIT_` limits.
pub fn capped(
    command: &mut Command,
    resource: libc::__rlimit_resource_t,
    most: u64,
) -> &mut Command {
    let limit = libc::rlimit { rlim_cur: most, rlim_max: most };
    // SAFETY: `setrlimit` is a plain system call, which is allowed between fork and exec.
    unsafe {
        command.pre_exec(move || match libc::setrlimit(resource, &limit) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        })
    }
}

fn run(scratch: &Scratch, args: &[&str], variable: (&str, &str)) -> Outcome {
    let mut command = scratch.command(&[args, &["--threads", "2"]].concat());
    Outcome::of(capped(command.env(variable.0, variable.1), libc::RLIMIT_DATA, 1 << 30))
}

#[test]
fn a_record_that_decompresses_without_end_is_refused() {
    let scratch = Scratch::new();
    let member = zstd::encode_all(&vec![b'a'; 16 << 20][..], 1).unwrap();
    for (name, start) in [
        ("jsonl", "{}\n{\"text\": \""),
        ("json", "[{\"text\": \""),
        ("csv", "text\n\""),
        ("txt", ""),
    ] {
        let bomb = [zstd::encode_all(start.as_bytes(), 1).unwrap(), member.repeat(1000)].concat();
        scratch.write(&format!("in.{name}.zst"), bomb);
        let sql = format!("FROM 'in.{name}.zst'");
        run(&scratch, &["-c", &sql], ("DJ_SQL_MAX_RECORD_SIZE", "2M"))
            .fails(1, &[name, "too long", "2.0 MiB", "DJ_SQL_MAX_RECORD_SIZE"]);
    }
    let args = ["-c", "FROM 'in.jsonl.zst'", "--memory-limit", "2G"];
    run(&scratch, &args, ("DJ_SQL_MAX_RECORD_SIZE", "")).fails(1, &["line 2", "128.0 MiB"]);
    run(&scratch, &args, ("DJ_SQL_MAX_RECORD_SIZE", "lots"))
        .fails(1, &["DJ_SQL_MAX_RECORD_SIZE", "`lots`"]);
}

#[test]
fn deep_json_costs_its_row_unless_the_limit_is_raised() {
    let nested = |depth| format!("{{\"a\": {}{}}}\n", "[".repeat(depth), "]".repeat(depth));
    let scratch = Scratch::with("in.jsonl", [1, 1000, 1_000_000].map(nested).concat());
    for (limit, totals) in [("", [3, 1, 0, 2]), ("1024", [3, 2, 0, 1])] {
        let said = run(
            &scratch,
            &["-c", "COPY (FROM 'in.jsonl') TO 'o.parquet'"],
            ("DJ_SQL_MAX_JSON_DEPTH", limit),
        )
        .ok()
        .stderr;
        assert!(said.contains("DJ_SQL_MAX_JSON_DEPTH") && scratch.totals() == totals, "{said}");
    }
}

#[test]
fn deep_sql_is_refused_however_it_is_deep() {
    let scratch = Scratch::new();
    let shapes = [
        ("SELECT 1", "+1", "", ""),
        ("SELECT true", " OR true", "", ""),
        ("SELECT 1, 2", " UNION ALL SELECT 1, 2", "", ""),
        ("SELECT [1]", "[1]", "", ""),
        ("SELECT 'a'", " SIMILAR TO 'a'", "", ""),
        ("SELECT 1", " MINUS SELECT 1", "", ""),
        ("SELECT 1", " + a.select + when", "", ""),
        ("", "EXPLAIN ", "SELECT 1", ""),
        ("SELECT ", "NOT ", "true", ""),
        ("SELECT 1", "::INT", "", ""),
        ("SELECT ", "(", "1", ")"),
        ("SELECT ", "CASE WHEN true THEN ", "1", " END"),
        ("", "FROM (", "SELECT 1", ")"),
    ];
    for (start, before, middle, after) in shapes {
        scratch.write(
            "q.sql",
            [start, &before.repeat(20_000), middle, &after.repeat(20_000)].concat(),
        );
        run(&scratch, &["-f", "q.sql"], ("DJ_SQL_MAX_SQL_DEPTH", ""))
            .fails(1, &["DJ_SQL_MAX_SQL_DEPTH"]);
    }
    let branches: String = (0..3000).map(|it| format!(" WHEN 1 = {it} THEN {it}")).collect();
    let wide = format!("SELECT {}CASE{branches} END{}", "(".repeat(100), ")".repeat(100));
    run(&scratch, &["-c", &wide], ("DJ_SQL_MAX_SQL_DEPTH", "")).ok();
    run(&scratch, &["-c", &wide], ("DJ_SQL_MAX_SQL_DEPTH", "500")).fails(1, &["too deeply"]);
}

#[test]
fn a_recipe_that_is_large_or_grows_by_aliases_is_refused() {
    let scratch = Scratch::with("in.jsonl", "{\"text\": \"a\"}");
    let refused = |recipe: &str, variable| {
        run(&scratch, &["process", "--config", recipe], (variable, ""))
            .fails(1, &[recipe, variable]);
    };
    refused("/dev/zero", "DJ_SQL_MAX_RECIPE_SIZE");
    let level = |it: usize| format!("a{}: &a{0} [{}]\n", it + 1, format!("*a{it},").repeat(10));
    scratch.write("laughs.yaml", format!("a0: &a0 ha\n{}", (0..12).map(level).collect::<String>()));
    refused("laughs.yaml", "DJ_SQL_MAX_RECIPE_NODES");
    let steps = format!(
        "process:\n  - &step {{text_length_filter: {{min_len: 1}}}}\n{}",
        "  - *step\n".repeat(150)
    );
    scratch.recipe(&steps, &["--print-sql"]).ok();
}
