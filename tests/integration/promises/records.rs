//! The keys and columns that users' programs read.

use dj_sql::Engine;
use dj_sql::operator::Operator;
use serde_json::Value;

use super::lists::{Names, assert_lists};
use super::rust::Batch;
use super::samples::{FROM_THE_CACHE, GOOD, LLM, inputs, restore};
use crate::scratch::{Scratch, parse_lines};

/// Adds the path to each key in `value`.
fn add_keys(path: &str, value: &Value, names: &mut Names) {
    match value {
        Value::Array(items) => {
            items.iter().for_each(|it| add_keys(&format!("{path}[]"), it, names))
        }
        Value::Object(members) => {
            for (key, member) in members {
                names.insert(format!("{path}.{key}"));
                // The keys in these are the user's fields and statistics.
                if !["row", "values"].contains(&key.as_str()) {
                    add_keys(&format!("{path}.{key}"), member, names);
                }
            }
        }
        _ => {}
    }
}

fn add_file(scratch: &Scratch, name: &str, names: &mut Names) {
    let text = scratch.read(&format!("out/_o.run/{name}"));
    for value in serde_json::Deserializer::from_str(&text).into_iter() {
        add_keys(&format!("{name} "), &value.unwrap(), names);
    }
}

#[tokio::test]
async fn keys_and_columns_stay() {
    let (scratch, mut names) = (inputs(), Names::new());
    let copy = |query: &str| format!("COPY ({query}) TO 'out/o.jsonl' OPTIONS (shard_size '1MB')");
    scratch.sql(&copy(&format!("FROM dedup_exact(({GOOD}))"))).ok();
    names.extend(scratch.names_in("out/_o.run"));
    for name in ["job.json", "rejected.jsonl", "shards.json", "summary.json"] {
        add_file(&scratch, name, &mut names);
    }
    for row in scratch.query("DESCRIBE 'out/_o.run/dropped.parquet'") {
        let [name, kind] = ["column_name", "data_type"].map(|key| row[key].as_str().unwrap());
        names.insert(format!("dropped.parquet .{name} {kind}"));
    }

    scratch.write("recipe.yaml", "dataset_path: in\nprocess: [words_num_filter]");
    let commands: [&[&str]; 6] = [
        &["devices"],
        &["ops", "clean_html"],
        &["process", "--config", "recipe.yaml", "--dry-run"],
        &["why", "out/o.jsonl"],
        &["why", "out/o.jsonl", "--text", "o"],
        &["why", "out/o.jsonl", "--step", "words_num_filter"],
    ];
    for args in commands {
        let printed = scratch.run(&[args, &["--format", "jsonl"]].concat()).ok().stdout;
        let words = args.iter().filter(|it| **it == args[0] || it.starts_with("--"));
        let path = format!("dj-sql {} ", Vec::from_iter(words.copied()).join(" "));
        parse_lines(&printed).iter().for_each(|row| add_keys(&path, row, &mut names));
    }

    // A summary has the other keys only where they apply.
    restore(&scratch, "v1/llm-cache", "replies");
    for query in [
        format!("SELECT {LLM} AS said FROM (VALUES ('hello'))"),
        "FROM naive_grouper((SELECT * FROM text_chunk('in', max_len => 20)))".to_owned(),
    ] {
        scratch.run(&[&FROM_THE_CACHE[..], &["-c", &copy(&query)]].concat()).ok();
        add_file(&scratch, "summary.json", &mut names);
    }
    let engine = Engine::builder().operator(Operator::batch::<Batch>()).build().unwrap();
    let [input, output] = ["in", "out/o.jsonl"].map(|it| scratch.path(it).display().to_string());
    let sql = format!("COPY (SELECT own_batch(text) AS n FROM '{input}') TO '{output}'");
    engine.sql(&sql).await.unwrap().collect().await.unwrap();
    add_file(&scratch, "summary.json", &mut names);

    assert_lists("records", names);
}
