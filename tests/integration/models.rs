//! The model operators, end to end, against what `tests/reference/record.py` recorded from
//! transformers. They need `scripts/install-models`, and download the models on first use.

use std::fs;

use dj_sql::datafusion::prelude::SessionContext;
use serde_json::{Value, json};

use crate::scratch::{Outcome, Scratch, column, repository};

pub fn recorded(name: &str) -> Vec<Value> {
    let recording: Value =
        serde_json::from_slice(&fs::read(repository("tests/reference").join(name)).unwrap())
            .unwrap();
    recording["cases"].as_array().unwrap().clone()
}

fn floats(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

/// A folder whose `in.jsonl` has the recorded texts, of mixed lengths.
pub fn recorded_texts() -> Scratch {
    let text = |case: &Value| {
        case["piece"].as_str().unwrap().repeat(case["repeats"].as_u64().unwrap() as usize)
    };
    Scratch::with(
        "in.jsonl",
        recorded("embeddings.json")
            .iter()
            .map(|case| format!("{}\n", json!({"text": text(case)})))
            .collect::<String>(),
    )
}

pub fn assert_recorded_vectors(rows: &[Value]) {
    let cases = recorded("embeddings.json");
    assert_eq!(rows.len(), cases.len());
    for (row, case) in rows.iter().zip(cases) {
        let (found, expected) = (floats(&row["vector"]), floats(&case["vector"]));
        assert_eq!(found.len(), expected.len());
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-4),
            "{}",
            case["piece"]
        );
    }
}

#[test]
fn embed_agrees_with_transformers_in_any_batch_and_keeps_null() {
    let scratch = recorded_texts();
    for batch_size in [100, 3] {
        let sql = format!(
            "SELECT embed(text, batch_size => {batch_size}) AS vector FROM (FROM 'in.jsonl' UNION ALL SELECT NULL)"
        );
        let mut rows = scratch.query(&sql);
        assert_eq!(rows.pop(), Some(json!({"vector": null})));
        assert_recorded_vectors(&rows);
    }
}

#[test]
fn a_broken_image_costs_its_row_and_paths_start_at_the_data_file() {
    let scratch = Scratch::with("set/broken.jpg", "not an image");
    let cases = &recorded("images.json")[..2];
    for name in cases.iter().map(|case| case["file"].as_str().unwrap()) {
        scratch.write(
            &format!("set/{name}"),
            fs::read(repository("tests/reference/images").join(name)).unwrap(),
        );
    }
    let images = [
        json!([cases[0]["file"]]),
        json!(["broken.jpg"]),
        json!([]),
        json!(null),
        json!([cases[1]["file"]]),
    ];
    let rows = images
        .iter()
        .enumerate()
        .map(|(id, images)| format!("{}\n", json!({"id": id, "text": "", "images": images})));
    scratch.write("set/in.jsonl", rows.collect::<String>());
    let scores = floats(&column(cases, "score"));
    assert!(scores[0] < scores[1]);
    let step = json!({"hf_nsfw_model": "google/vit-base-patch16-224", "max_score": (scores[0] + scores[1]) / 2.0});
    scratch
        .recipe(&format!("dataset_path: set/in.jsonl\nprocess: [image_nsfw_filter: {step}]"), &[])
        .ok();

    assert_eq!(column(&scratch.rows("out/o.jsonl"), "id"), json!([0, 2, 3]));
    assert_eq!(
        (scratch.totals(), scratch.steps()),
        ([5, 3, 1, 1], vec!["image_nsfw_filter 5>3".to_owned()])
    );
    let found: Vec<_> = scratch
        .rows("out/o_stats.jsonl")
        .iter()
        .map(|row| floats(&row["__dj__stats__"]["image_nsfw_score"]))
        .collect();
    assert!(
        (found[0][0] / scores[0] - 1.0).abs() < 1e-4 && found[1].is_empty() && found[2].is_empty()
    );
    let rejected = &scratch.rows("out/_o.run/rejected.jsonl")[0];
    assert_eq!((&rejected["line"], &rejected["op"]), (&json!(2), &json!("image_nsfw_filter")));
    assert!(rejected["reason"].as_str().unwrap().contains("broken.jpg"));
}

#[test]
fn without_the_worker_the_error_gives_the_command_and_print_sql_still_works() {
    let scratch = Scratch::with("in.jsonl", "{\"text\": \"\", \"images\": [\"a.jpg\"]}\n");
    scratch.write("r.yaml", "dataset_path: in.jsonl\nprocess: [image_nsfw_filter: ]");
    let run = |args: &[&str]| {
        let mut command = scratch.command(args);
        command.env_remove("DJ_SQL_WORKER").envs(
            ["DJ_SQL_HOME", "HF_HOME", "HF_HUB_CACHE"].map(|name| (name, scratch.path("empty"))),
        );
        Outcome::of(command.env("HF_ENDPOINT", "http://127.0.0.1:1"))
    };
    run(&["process", "--config", "r.yaml"]).fails(1, &["scripts/install-models"]);
    run(&["-c", "SELECT embed('a')"]).fails(1, &["scripts/install-models"]);
    assert!(
        run(&["process", "--config", "r.yaml", "--print-sql"])
            .ok()
            .stdout
            .contains("image_nsfw_filter(images)")
    );
}

#[tokio::test]
async fn embed_works_on_a_stock_session() {
    let session = SessionContext::new();
    dj_sql::register_operators(&session).unwrap();
    let sql = "SELECT text FROM (VALUES ('The stock market fell.'), ('A kitten naps.')) AS t(text)
               ORDER BY array_distance(embed(text), embed('a sleeping cat')) LIMIT 1";
    let rows = session.sql(sql).await.unwrap().collect().await.unwrap();
    assert_eq!(
        arrow::util::display::array_value_to_string(rows[0].column(0), 0).unwrap(),
        "A kitten naps."
    );
}
