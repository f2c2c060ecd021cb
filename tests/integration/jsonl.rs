//! Reading and writing JSON Lines.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::scratch::{Scratch, column};

const AWKWARD: &str = concat!(
    r#"{"id": 9007199254740993, "text": "caf\u00e9 \ud842\udfb7", "w": 1.50, "day": "2023-01-02", "n": null}"#,
    "\n",
    r#"{"w":1e-12,"text":"mail a@b.org","id":12345678901234567890123,"meta":{"z":1,"a":[]}}"#,
    "\n",
    r#"{ "text" : "third", "id": "x", "w": NaN, "na\u00efve \"key\"": {} }"#,
    "\n",
);

#[test]
fn untouched_fields_come_out_as_they_went_in() {
    let scratch = Scratch::with("in.jsonl", AWKWARD);
    let cleaned = AWKWARD.replace("a@b.org", "");
    scratch.recipe("process: [clean_email_mapper: , document_deduplicator: ]", &[]).ok();
    assert_eq!(scratch.read("out/o.jsonl"), cleaned);
    assert_eq!(
        scratch.sql("SELECT * REPLACE (clean_email(text) AS text) FROM 'in.jsonl'").ok().stdout,
        cleaned
    );
    assert_eq!(
        scratch.sql("SELECT * FROM 'in.jsonl' UNION ALL SELECT * FROM 'in.jsonl'").ok().stdout,
        AWKWARD.repeat(2)
    );
    let joined = "SELECT d.* FROM (VALUES ('third')) v(t) JOIN 'in.jsonl' d ON d.text = v.t";
    assert_eq!(scratch.sql(joined).ok().stdout.trim_end(), AWKWARD.lines().last().unwrap());
}

#[test]
fn columns_can_be_chosen_renamed_and_added() {
    let scratch = Scratch::with("in.jsonl", AWKWARD);
    let first = |sql: &str| scratch.sql(&format!("{sql} FROM 'in.jsonl' LIMIT 1")).ok().stdout;
    assert_eq!(first("SELECT w, id, meta"), "{\"w\": 1.50, \"id\": 9007199254740993}\n");
    assert_eq!(first("SELECT w AS weight, meta AS m"), "{\"weight\": 1.50, \"m\": null}\n");
    assert_eq!(
        first("SELECT * EXCEPT (text, day), text_len(text) AS n2"),
        "{\"id\": 9007199254740993, \"w\": 1.50, \"n\": null, \"n2\": 6}\n"
    );
}

#[test]
fn a_late_field_or_type_is_not_lost() {
    let rows = format!(
        "{}{}\n",
        r#"{"text": "an early row", "n": 1}
"#
        .repeat(100_000),
        r#"{"text": "last", "n": 1.9, "licence": "cc"}"#
    );
    let scratch = Scratch::with("in.jsonl", &rows);
    scratch.recipe("process: [whitespace_normalization_mapper: ]", &[]).ok();
    assert!(scratch.read("out/o.jsonl") == rows);

    let sampled = "SET dj.schema_sample = '1KB';";
    scratch.sql(&format!("{sampled} COPY 'in.jsonl' TO 'o.parquet'")).ok();
    let last = scratch.query("SELECT * FROM 'o.parquet' WHERE text = 'last'");
    assert_eq!(last, [json!({"text": "last", "n": 1.9, "licence": "cc"})]);
    assert_eq!(
        scratch.query(&format!("{sampled} SELECT * FROM 'in.jsonl' WHERE text = 'last'")),
        last
    );
    assert_eq!(
        scratch.query(&format!("{sampled} FROM 'in.jsonl' |> WHERE text = 'last' |> SELECT text")),
        [json!({"text": "last"})]
    );
    let sum = scratch.sql(&format!("{sampled} SELECT sum(n) FROM 'in.jsonl'"));
    sum.fails(1, &["in.jsonl, line 100001", "`n`", "dj.schema_sample"]);
}

#[test]
fn a_bad_line_costs_only_itself() {
    let lines: [&[u8]; 9] = [
        b"\xef\xbb\xbf{\"text\": \"first\"}\r",
        b"",
        b"{\"text\": \"cut",
        b"{\"text\": \"\xff\"}",
        b"[1]",
        b"{\"text\": 7}",
        b"{\"text\": null}",
        b"{\"title\": \"no text\"}",
        b"{\"text\": \"lone \\ud83d\"}",
    ];
    let scratch = Scratch::with("in.jsonl", lines.join(&b'\n'));
    let outcome = scratch.recipe("process: [text_length_filter: {min_len: 0}]", &[]).ok();
    assert!(
        outcome.stderr.contains("6 rows were rejected, and listed in out/_o.run/rejected.jsonl")
    );
    assert_eq!(column(&scratch.rows("out/o.jsonl"), "text"), json!(["first", "lone \u{fffd}"]));
    assert_eq!(
        (scratch.totals(), scratch.steps()),
        ([8, 2, 0, 6], vec!["text_length_filter 2>2".to_owned()])
    );

    let rejected = scratch.rows("out/_o.run/rejected.jsonl");
    assert_eq!(column(&rejected, "line"), json!([3, 4, 5, 6, 7, 8]));
    let reason = "invalid JSON at byte 13 of the line: it ends too early";
    assert_eq!(
        rejected[0],
        json!({"file": "in.jsonl", "position": 23, "line": 3, "op": null, "reason": reason})
    );
    assert_eq!(rejected[3]["reason"], "`text` is a number, not text");
    assert_eq!(rejected[5]["reason"], "`text` is null or missing");
}

#[test]
fn a_stray_value_in_a_field_that_an_operator_reads_costs_its_row() {
    let scratch = Scratch::with(
        "in.jsonl",
        "{\"title\": \"A\\nB\", \"l\": [1, \"x\"]}\n{\"title\": 1984, \"l\": []}\n",
    );
    assert_eq!(
        scratch.query("SELECT text_len(trim(lower(title))) AS n FROM 'in.jsonl'"),
        [json!({"n": 3})]
    );
    assert_eq!(scratch.totals(), [2, 1, 0, 1]);

    let distinct = scratch.sql("SELECT DISTINCT * FROM 'in.jsonl' ORDER BY title").ok();
    assert!(distinct.stderr.contains("`title` in in.jsonl, so they are read as JSON text"));
    assert_eq!(crate::scratch::parse_lines(&distinct.stdout), scratch.rows("in.jsonl"));
}

#[test]
fn the_accounts_hold_past_joins_limits_and_aggregates() {
    let scratch = Scratch::with(
        "in.jsonl",
        "{\"text\": \"a\"}\n{\"text\": \"a\"}\n{\"text\": \"b\"}\n{\"text\": null}\n",
    );
    for (sql, totals) in [
        ("SELECT * FROM 'in.jsonl' LIMIT 1", [4, 1, 3, 0]),
        ("SELECT count(*) FROM dedup_exact('in.jsonl') WHERE require_text(text)", [4, 2, 1, 1]),
        ("SELECT * FROM 'in.jsonl' JOIN (VALUES ('a'), ('z')) v(text) USING (text)", [4, 2, 2, 0]),
        ("WITH c AS (FROM dedup_exact('in.jsonl')) FROM c UNION ALL FROM c", [4, 3, 1, 0]),
        (
            "SELECT t FROM (SELECT unnest([text, text, NULL]) AS t FROM 'in.jsonl') WHERE require_text(t)",
            [6, 0, 0, 6],
        ),
    ] {
        scratch.query(sql);
        assert_eq!(scratch.totals(), totals, "{sql}");
    }
}

#[test]
fn files_come_from_folders_and_globs_in_the_order_of_their_paths() {
    let scratch = Scratch::new();
    for name in [
        "o_stats.jsonl",
        "b.jsonl",
        "a.JSONL",
        "sub [1]/c.ndjson",
        "_o.run/rejected.jsonl",
        "notes.md",
    ] {
        scratch.write(&format!("in/{name}"), format!("{}\n", json!({"text": name})));
    }
    let outcome = scratch.sql("SELECT * FROM 'in'").ok();
    assert_eq!(outcome.stderr, "note: not read: in/notes.md, in/o_stats.jsonl\n");
    let texts =
        |location: &str| column(&scratch.query(&format!("SELECT text FROM '{location}'")), "text");
    assert_eq!(texts("in"), json!(["a.JSONL", "b.jsonl", "sub [1]/c.ndjson"]));
    assert_eq!(texts("in/**/*.jsonl"), json!(["b.jsonl"]));
    assert_eq!(texts("in/sub [1]/c.ndjson"), json!(["sub [1]/c.ndjson"]));
}

#[test]
fn a_damaged_archive_is_not_taken_for_a_short_one() {
    let mut gzip =
        Command::new("gzip").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    gzip.stdin.take().unwrap().write_all(AWKWARD.as_bytes()).unwrap();
    let member = gzip.wait_with_output().unwrap().stdout;
    let scratch = Scratch::with("two.jsonl.gz", member.repeat(2));
    assert_eq!(scratch.sql("SELECT * FROM 'two.jsonl.gz'").ok().stdout, AWKWARD.repeat(2));
    scratch.write("cut.jsonl.gz", &member[..member.len() - 20]);
    scratch.sql("SELECT * FROM 'cut.jsonl.gz'").fails(1, &["cannot read cut.jsonl.gz"]);
}
