//! Output appears whole or not at all, and results print in each format.

use std::os::unix::fs::symlink;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::scratch::{Scratch, column};

pub fn signal(child: &Child, number: i32) {
    // SAFETY: a plain system call, on a process that this test started and has not yet reaped.
    assert_eq!(unsafe { libc::kill(child.id() as i32, number) }, 0);
}

#[test]
fn a_failed_job_leaves_the_old_output() {
    let scratch = Scratch::with("in.jsonl", crate::scratch::corpus(600));
    scratch.write("out/o.jsonl", "old");
    let outcome = scratch.recipe("skip_op_error: false\nprocess: [text_length_filter: ]", &[]);
    outcome.fails(1, &["in.jsonl, line 501", "invalid JSON", "skip_op_error"]);
    assert_eq!(
        (scratch.read("out/o.jsonl"), scratch.names_in("out")),
        ("old".to_owned(), vec!["o.jsonl".to_owned()])
    );
}

#[test]
fn a_job_that_rejects_every_row_fails() {
    let scratch = Scratch::with("in.jsonl", "{\"text\": null}\n{oops}\n");
    scratch
        .recipe("process: [text_length_filter: ]", &[])
        .fails(1, &["every row was rejected", "in.jsonl"]);
    assert_eq!(scratch.names_in("out"), ["_o.run"]);
}

#[test]
fn no_rows_give_empty_files() {
    for input in ["", "{\"text\": \"short\"}\n"] {
        let scratch = Scratch::with("in.jsonl", input);
        scratch.recipe("process: [text_length_filter: , document_deduplicator: ]", &[]).ok();
        assert_eq!(scratch.read("out/o.jsonl") + &scratch.read("out/o_stats.jsonl"), "");
    }
}

#[test]
fn an_interrupted_job_leaves_nothing() {
    let scratch = Scratch::new();
    let endless =
        "COPY (SELECT text_len(CAST(value AS VARCHAR)) FROM range(1000000000000)) TO 'out/o.jsonl'";
    let mut child = scratch.command(&["-c", endless]).stderr(Stdio::null()).spawn().unwrap();
    while scratch.names_in("out").is_empty() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(10));
    }
    signal(&child, libc::SIGINT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(scratch.names_in("out"), [""; 0]);
}

#[test]
fn the_output_cannot_replace_an_input() {
    let scratch = Scratch::with("in.jsonl", "{\"text\": \"kept\"}\n");
    symlink(scratch.path("in.jsonl"), scratch.path("link.jsonl")).unwrap();
    for output in ["./in.jsonl", "link.jsonl"] {
        scratch
            .recipe("", &["--export_path", output])
            .fails(1, &["would overwrite the input in.jsonl"]);
    }
    let through_a_view = "CREATE VIEW v AS FROM 'in.jsonl'; COPY v TO 'in.jsonl'";
    scratch.sql(through_a_view).fails(1, &["would overwrite the input"]);
    scratch.recipe("", &["--summary", "in.jsonl"]).fails(2, &["in.jsonl", "summary"]);
    assert_eq!(scratch.read("in.jsonl"), "{\"text\": \"kept\"}\n");
}

#[test]
fn results_print_as_a_table_csv_or_jsonl() {
    let scratch = Scratch::with(
        "q.sql",
        "SELECT 'a,\"b\"\n' AS t, [1, 2] AS l, 10 AS n UNION ALL SELECT NULL, NULL, 7;",
    );
    let printed = |format| scratch.run(&["-f", "q.sql", "--format", format]).ok().stdout;
    assert_eq!(
        printed("table"),
        "t        l        n\n-------  ------  --\na,\"b\"\\n  [1, 2]  10\nNULL     NULL     7\n"
    );
    assert_eq!(printed("csv"), "t,l,n\n\"a,\"\"b\"\"\n\",\"[1,2]\",10\n,,7\n");
    assert_eq!(
        printed("jsonl"),
        "{\"t\":\"a,\\\"b\\\"\\n\",\"l\":[1,2],\"n\":10}\n{\"t\":null,\"l\":null,\"n\":7}\n"
    );
}

#[test]
fn ops_lists_each_operator_with_its_defaults() {
    let scratch = Scratch::new();
    let rows = crate::scratch::parse_lines(&scratch.run(&["ops", "--format", "jsonl"]).ok().stdout);
    let arguments = json!({"min_len": 10, "max_len": i64::MAX});
    let expected = json!({"name": "text_length_filter", "kind": "filter", "accelerator": "cpu", "native": true, "arguments": arguments});
    assert!(rows.contains(&expected));
    let tagged: Vec<_> = rows.into_iter().filter(|row| row["accelerator"] == "cuda").collect();
    let mut models: Vec<&str> = dj_sql_models::operators().iter().map(|it| it.name).collect();
    models.sort_unstable();
    assert_eq!(column(&tagged, "name"), json!(models));
    assert!(scratch.run(&["ops", "num_words"]).ok().stdout.contains("The fewest words"));
}
