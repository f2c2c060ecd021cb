//! `embed` and `text_embd_similarity_filter` on a server.

use arrow_schema::DataType;
use dj_sql_llm::testing::{Answer, Server};
use dj_sql_llm::{embed_variant, similarity_variant};
use serde_json::{Value, json};

use crate::job::*;

/// A text is its own vector, as JSON.
fn server() -> Server {
    Server::start(|request| {
        let vector: Value = serde_json::from_str(request.body["input"].as_str().unwrap()).unwrap();
        Answer::status(200, json!({"data": [{"embedding": vector}]}))
    })
}

fn filter(server: &Server, more: Value) -> Operator {
    let params = json!({"base_url": server.url(), "api_key": KEY, "max_retries": 2});
    let arguments = merged(json!({"model_params": params}), more);
    build(&similarity_variant(arguments.as_object().unwrap()).unwrap(), &arguments).unwrap()
}

#[test]
fn the_arguments_choose_the_variant() {
    let values = |value: Value| value.as_object().unwrap().clone();
    assert!(
        embed_variant(&values(json!({"model": "m", "api": false, "base_url": null}))).is_none()
    );
    assert_eq!(embed_variant(&values(json!({"api": true}))).unwrap().name, "embed");
    assert!(similarity_variant(&values(json!({"is_hf_model": true}))).is_none());
}

#[test]
fn embed_gives_the_servers_vector_and_caches_it() {
    let (server, cache) = (server(), tempfile::tempdir().unwrap());
    let arguments = json!({"model": "e", "base_url": server.url(), "api_key": KEY});
    let embed = build(&embed_variant(arguments.as_object().unwrap()).unwrap(), &arguments).unwrap();
    assert_eq!(embed.output_type(), DataType::new_list(DataType::Float64, true));
    for _ in 0..2 {
        assert_eq!(Job::caching(cache.path()).run(&embed, "[1, 0.1]"), Ok(json!([1.0, 0.1])));
    }
    let [seen] = &server.requests()[..] else { panic!() };
    assert_eq!(seen.path, "/v1/embeddings");
    assert_eq!(seen.body, json!({"model": "e", "input": "[1, 0.1]", "encoding_format": "float"}));
    assert_rejected(Job::new().run(&embed, "[]"), "not a vector");
}

#[test]
fn the_filter_goes_by_the_mean_cosine() {
    let (server, job) = (server(), Job::new());
    let filter =
        filter(&server, json!({"valid_dataset": ["[2, 0]", {"text": "[0, 5]"}], "min_score": 0.6}));
    for (text, score, is_kept) in
        [("[3, 4]", 0.7, true), ("[1, 0]", 0.5, false), ("[0, 0]", 0.0, false)]
    {
        let result = job.run(&filter, text).unwrap();
        assert!((filter.grounds(&result).value.unwrap() - score).abs() < 1e-12, "{result}");
        assert_eq!(filter.keeps(&result), is_kept);
    }
    assert!(filter.keeps(&json!({"text_embd_similarity": null})));
    let seen = server.requests();
    assert_eq!(seen.len(), 5, "the examples are embedded once");
    assert_eq!(
        (&seen[0].body["model"], &seen[0].body["dimensions"]),
        (&json!("text-embedding-v4"), &json!(4096))
    );
    assert_rejected(job.run(&filter, "[1, 2, 3]"), "has 3 numbers");
}

#[test]
fn an_example_without_an_embedding_ends_the_job() {
    let server = server();
    let filter = filter(&server, json!({"valid_dataset": ["[1]", "null"]}));
    assert_fatal(Job::new().run(&filter, "[1]"), "`valid_dataset`: example 2");
}
