//! Output appears whole or not at all, and results print in each format.

use std::os::unix::fs::symlink;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::limits::capped;
use crate::scratch::{Outcome, Scratch, column};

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

/// A job that never ends, once it has begun to write `out/o.jsonl`.
fn endless(scratch: &Scratch) -> Child {
    let sql =
        "COPY (SELECT text_len(CAST(value AS VARCHAR)) FROM range(1000000000000)) TO 'out/o.jsonl'";
    let mut child = scratch.command(&["-c", sql]).stderr(Stdio::null()).spawn().unwrap();
    while scratch.names_in("out").iter().all(|it| scratch.names_in(&format!("out/{it}")).len() < 2)
    {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(10));
    }
    child
}

#[test]
fn an_interrupted_job_leaves_nothing() {
    let scratch = Scratch::new();
    for number in [libc::SIGINT, libc::SIGTERM] {
        let mut child = endless(&scratch);
        signal(&child, number);
        assert_eq!(child.wait().unwrap().code(), Some(128 + number));
        assert_eq!(scratch.names_in("out"), [""; 0]);
    }
}

#[test]
fn a_second_job_is_refused_until_the_first_is_gone_and_then_tidies_up() {
    let scratch = Scratch::new();
    let mut child = endless(&scratch);
    symlink("out", scratch.path("link")).unwrap();
    let second = scratch
        .sql("COPY (SELECT 1 AS a) TO 'link/o.jsonl' OPTIONS (run_folder 'other', shard_size 9)");
    child.kill().and_then(|()| child.wait()).unwrap();
    second.fails(1, &["another job is writing it"]);
    scratch.sql("COPY (SELECT 1 AS a) TO 'out/o.jsonl'").ok();
    assert_eq!(scratch.names_in("out"), ["_o.run", "o.jsonl"]);
}

#[test]
fn a_write_that_fails_leaves_the_old_output_in_every_format() {
    let query = "SELECT md5(CAST(value AS VARCHAR)) AS text FROM range(20000)";
    for name in ["o.jsonl", "o.csv.zst", "o.parquet", "o.arrow"] {
        for flags in [&[][..], &["--resume"]] {
            let scratch = Scratch::with(&format!("out/{name}"), "old");
            scratch.sql(&format!("COPY ({query}) TO 'in.jsonl'")).ok();
            let sql = format!("COPY (FROM 'in.jsonl') TO 'out/{name}'");
            let mut command = scratch.command(&[&["-c", &sql], flags].concat());
            Outcome::of(capped(&mut command, libc::RLIMIT_FSIZE, 100_000))
                .fails(1, &[name, "File too large"]);
            let left =
                scratch.names_in("out").into_iter().filter(|it| flags.is_empty() || it != "_o.run");
            assert_eq!(
                (left.collect(), scratch.read(&format!("out/{name}"))),
                (vec![name.to_owned()], "old".into())
            );
        }
    }
}

#[test]
fn many_rejected_rows_are_shouted_and_can_fail_the_job() {
    let scratch = Scratch::with("in.jsonl", "{\"text\": \"a\"}\n".repeat(38) + "bad\nbad\n");
    scratch.recipe("", &["--max-rejected", "4%"]).fails(1, &["5.00%", "line 39"]);
    assert_eq!(
        (scratch.names_in("out"), scratch.rows("out/_o.run/rejected.jsonl").len()),
        (vec!["_o.run".to_owned()], 2)
    );
    assert!(
        scratch.recipe("", &["--max-rejected", "0.05"]).ok().stderr.contains("5.0% OF THE ROWS")
    );
    scratch.recipe("", &["--max-rejected", "1"]).fails(2, &["one row, 1% or all"]);
    scratch.recipe("", &["--max-rejected", "5"]).fails(2, &["such as 0.01 or 1%"]);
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
    let expected = json!({"name": "text_length_filter", "kind": "filter", "accelerator": "cpu", "native": true, "support": "native", "reason": null, "arguments": arguments});
    assert!(rows.contains(&expected));
    let (native, others): (Vec<_>, Vec<_>) = rows.into_iter().partition(|it| it["native"] == true);
    assert!(others.iter().any(|it| it["name"] == "image_text_matching_filter"));
    assert!(others.iter().all(|other| native.iter().all(|it| it["name"] != other["name"])));
    assert!(others.iter().all(|it| it["support"] != "native" && it["reason"].is_string()));
    let listed = |name| native.iter().chain(&others).any(|it| it["name"] == name);
    assert_eq!(dj_sql_python::catalogue().filter(|it| listed(it.name)).count(), 228);
    let tagged = Vec::from_iter(native.into_iter().filter(|row| row["accelerator"] == "cuda"));
    let mut models: Vec<&str> = dj_sql_models::operators().iter().map(|it| it.name).collect();
    models.sort_unstable();
    assert_eq!(column(&tagged, "name"), json!(models));
    assert!(scratch.run(&["ops", "num_words"]).ok().stdout.contains("The fewest words"));
}

#[test]
fn ops_has_a_deduplicators_common_arguments_and_suggests_any_name_that_it_knows() {
    let scratch = Scratch::new();
    let listed = scratch.run(&["ops", "dedup_exact", "--format", "jsonl"]).ok().stdout;
    assert_eq!(crate::scratch::parse_lines(&listed)[0]["arguments"]["flag"], false);
    scratch.run(&["ops", "nlpaug_en_mappr"]).fails(1, &["`nlpaug_en_mapper`"]);
    scratch.run(&["ops", "decontaminat"]).fails(1, &["`decontaminate`"]);
}
