//! The same bytes for any number of threads, and any memory limit.

use std::fs;

use crate::scratch::{Scratch, column, corpus};

const STEPS: &str = "process:
  - clean_links_mapper:
  - text_length_filter: {min_len: 20}
  - document_deduplicator:";

const SETTINGS: [&[&str]; 4] = [
    &["--threads", "1"],
    &["--threads", "3"],
    &["--threads", "8"],
    &["--threads", "3", "--memory-limit", "1M"],
];

/// Several files, of several batches each.
fn folder() -> Scratch {
    let (scratch, rows) = (Scratch::new(), corpus(4500));
    for (index, lines) in rows.split_inclusive('\n').collect::<Vec<_>>().chunks(1500).enumerate() {
        scratch.write(&format!("in/part-{index}.jsonl"), lines.concat());
    }
    scratch
}

fn assert_same_files(scratch: &Scratch, files: &[&str], run: impl Fn(&[&str])) {
    let outputs = SETTINGS.map(|settings| {
        run(settings);
        files.iter().map(|file| fs::read(scratch.path(file)).unwrap()).collect::<Vec<_>>()
    });
    assert!(outputs[0].iter().all(|bytes| !bytes.is_empty()));
    assert!(outputs.iter().all(|output| *output == outputs[0]));
}

#[test]
fn a_recipe_writes_the_same_bytes() {
    let scratch = folder();
    let files = ["out/o.jsonl", "out/o_stats.jsonl", "out/_o.run/rejected.jsonl"];
    assert_same_files(&scratch, &files, |settings| {
        scratch.recipe(STEPS, &[&["--dataset_path", "in"], settings].concat()).ok();
    });
    let ids: Vec<u64> = serde_json::from_value(column(&scratch.rows("out/o.jsonl"), "id")).unwrap();
    assert!(ids.is_sorted() && ids.starts_with(&[1, 2, 3]));
    assert_eq!(scratch.totals(), [4500, ids.len() as u64, 4492 - ids.len() as u64, 8]);
}

#[test]
fn sql_writes_the_same_parquet() {
    let scratch = folder();
    let sql = "COPY (SELECT * FROM 'in' UNION ALL SELECT * FROM 'in' WHERE id > 10) TO 'twice.parquet';
               COPY (FROM dedup_exact((SELECT * FROM 'in' WHERE id IN (SELECT id + 1 FROM 'in')))) TO 'listed.parquet';
               COPY (SELECT *, text_len(text), row_number() OVER (PARTITION BY meta['k'] ORDER BY id)
                     FROM 'twice.parquet' WHERE text_length_filter(text)) TO 'numbered.parquet'";
    assert_same_files(
        &scratch,
        &["twice.parquet", "listed.parquet", "numbered.parquet"],
        |settings| {
            let threads = &settings[..2];
            scratch.run(&[&["-c", sql], threads].concat()).ok();
        },
    );
}

#[test]
fn an_order_holds_when_its_keys_are_not_selected() {
    let scratch = Scratch::with("in.jsonl", crate::machine::texts(40));
    let joined = "SELECT a.id % 2 AS odd, a.id, a.text FROM 'in.jsonl' AS a JOIN 'in.jsonl' AS b ON a.id = b.id";
    let descending = || (0..40).rev();
    let cases: [(String, Vec<u64>); 4] = [
        (format!("{joined} ORDER BY -b.id"), descending().collect()),
        (
            format!("{joined} ORDER BY odd, -b.id"),
            [0, 1].iter().flat_map(|odd| descending().filter(move |id| id % 2 == *odd)).collect(),
        ),
        (format!("SELECT * FROM dedup_exact(({joined} ORDER BY -b.id))"), descending().collect()),
        (
            "SELECT id FROM 'in.jsonl' GROUP BY id ORDER BY sum(-id)".to_owned(),
            descending().collect(),
        ),
    ];
    for (query, ids) in cases {
        scratch.sql(&format!("COPY ({query}) TO 'out/o.jsonl'")).ok();
        for rows in [scratch.rows("out/o.jsonl"), scratch.query(&query)] {
            assert_eq!(
                Vec::from_iter(rows.iter().map(|row| row["id"].as_u64().unwrap())),
                ids,
                "{query}"
            );
        }
    }
}
