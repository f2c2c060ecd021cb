//! Outputs in several files, and as one JSON array.

use std::fs;

use serde_json::{Value, json};

use crate::scratch::{Scratch, corpus, lines};

fn shards(scratch: &Scratch) -> Vec<String> {
    scratch.names_in("out").into_iter().filter(|name| name.contains("-of-")).collect()
}

fn ten_rows() -> Scratch {
    Scratch::with("in.jsonl", lines((0..10).map(|id| json!({"id": id, "text": "x".repeat(81)}))))
}

#[test]
fn shards_are_bounded_and_together_are_the_output() {
    let scratch = Scratch::with("in.jsonl", corpus(900));
    scratch.recipe("export_path: whole.jsonl", &[]).ok();
    let whole = scratch.rows("whole.jsonl");
    for suffix in ["jsonl", "json", "parquet"] {
        let recipe = format!("export_path: out/o.v1.{suffix}\nexport_shard_size: 100KB");
        scratch.recipe(&recipe, &[]).ok();
        let names = shards(&scratch);
        assert_eq!(names[0], format!("o-000-of-0{}.{suffix}", names.len()));
        let rows = names.iter().flat_map(|name| -> Vec<Value> {
            let path = format!("out/{name}");
            assert!(fs::metadata(scratch.path(&path)).unwrap().len() <= 100 << 10);
            match suffix {
                "json" => serde_json::from_str(&scratch.read(&path)).unwrap(),
                _ => scratch.query(&format!("FROM '{path}'")),
            }
        });
        assert!(rows.eq(whole.iter().cloned()), "{suffix}");
        fs::remove_dir_all(scratch.path("out")).unwrap();
    }
}

#[test]
fn a_rerun_removes_its_old_shards_and_nothing_else() {
    let scratch = ten_rows();
    scratch.recipe("export_shard_size: 1", &[]).ok();
    assert_eq!(shards(&scratch).len(), 10);
    scratch.write("out/o-003-of-010.jsonl", "changed by someone\n");
    scratch.write("out/o-07-of-09.jsonl", "not ours\n");
    scratch.recipe("export_shard_size: 500", &[]).ok();
    let left = ["o-00-of-02.jsonl", "o-003-of-010.jsonl", "o-01-of-02.jsonl", "o-07-of-09.jsonl"];
    assert_eq!(shards(&scratch), left);

    let again = "dataset_path: out/o-0?-of-02.jsonl";
    scratch.recipe(again, &["--export_shard_size", "300"]).fails(1, &["would overwrite the input"]);
    scratch.recipe(again, &[]).ok();
    assert_eq!(
        (shards(&scratch), scratch.read("out/o.jsonl")),
        (left.map(String::from).to_vec(), scratch.read("in.jsonl"))
    );
    scratch.recipe("", &[]).ok();
    assert_eq!(shards(&scratch), [left[1], left[3]]);
}

#[test]
fn no_shard_appears_unless_all_can() {
    let scratch = ten_rows();
    scratch.write("out/o-01-of-02.jsonl/file", "");
    scratch
        .recipe("export_shard_size: 500", &[])
        .fails(1, &["o-01-of-02.jsonl", "not a regular file"]);
    assert_eq!(shards(&scratch), ["o-01-of-02.jsonl"]);
}

#[test]
fn an_array_has_the_lines_as_they_were_or_is_empty() {
    let scratch = Scratch::with("in.jsonl", "{\"n\": 1.50}\n{\"n\": 2}\n");
    scratch
        .sql("COPY 'in.jsonl' TO 'a.json'; COPY (SELECT * FROM 'in.jsonl' WHERE n > 9) TO 'b.json'")
        .ok();
    assert_eq!(
        [scratch.read("a.json"), scratch.read("b.json")],
        ["[\n{\"n\": 1.50},\n{\"n\": 2}\n]\n", "[]\n"]
    );
    scratch.run(&["-c", "SELECT 1", "--summary", "a.json"]).fails(2, &["must not replace data"]);
}

#[test]
fn shards_replace_no_other_output_and_those_that_stay_are_named() {
    let scratch = ten_rows();
    let copy = |from: &str, name: &str, size| {
        scratch.sql(&format!("COPY (FROM {from}) TO 'out/{name}' OPTIONS (shard_size {size})"))
    };
    copy("'in.jsonl'", "wiki.en.jsonl", 500).ok();
    copy("'in.jsonl'", "wiki.en.jsonl", 500).ok();
    copy("'in.jsonl'", "wiki.de.jsonl", 500).fails(1, &["wiki-00-of-02.jsonl is another output's"]);
    copy("tee('in.jsonl', 'out/o-00-of-01.jsonl')", "o.jsonl", 5000).fails(1, &["two outputs"]);
    let stderr = copy("'in.jsonl'", "wiki.jsonl", 5000).ok().stderr;
    assert!(stderr.contains("not part of it: out/wiki-00-of-02.jsonl and 1 more"), "{stderr}");
}
