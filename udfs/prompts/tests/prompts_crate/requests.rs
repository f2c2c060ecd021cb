//! What reaches the server.

use std::collections::BTreeSet;

use dj_sql_core::{Access, Document, Situation};
use dj_sql_llm::testing::{Answer, Server};
use serde_json::{Value, json};

use crate::harness::{Step, kernel};

/// The members of the request besides the model and the messages.
fn sampling(name: &str, arguments: Value) -> Value {
    let step = Step::new(name, arguments, &["Fine."]);
    step.run(&json!({"text": "t", "query": "q", "response": "r"})).unwrap();
    let mut body = step.sent().remove(0);
    body.as_object_mut()
        .unwrap()
        .retain(|key, _| !["model", "messages", "stream"].contains(&&**key));
    body
}

#[test]
fn a_local_model_gets_the_names_of_the_api_and_a_limit() {
    let name = "optimize_query_mapper";
    assert_eq!(sampling(name, json!({})), json!({"max_tokens": 512}));
    let given = json!({"max_new_tokens": 9, "do_sample": false, "temperature": 0.7, "num_beams": 2,
        "repetition_penalty": 1.1, "eos_token_id": 7, "pad_token_id": 0,
        "top_p": null, "top_k": 5});
    let sent = json!({"max_tokens": 9, "temperature": 0, "use_beam_search": true, "n": 2,
        "repetition_penalty": 1.1, "repeat_penalty": 1.1, "stop_token_ids": [7], "top_k": 5});
    assert_eq!(sampling(name, json!({"sampling_params": given})), sent);
    let arguments = json!({"task_sentence": "t", "text_key_second": "s"});
    let sent = json!({"max_tokens": 256, "temperature": 0.2});
    assert_eq!(sampling("sentence_augmentation_mapper", arguments), sent);
}

#[test]
fn a_hosted_model_gets_the_arguments_as_they_are() {
    let given = json!({"n": 2, "repetition_penalty": 1.1});
    assert_eq!(sampling("calibrate_query_mapper", json!({"sampling_params": given})), given);
}

#[test]
fn the_model_the_key_and_both_paths_are_the_users() {
    let arguments = json!({"api_model": "m", "api_endpoint": "/my/chat", "response_path": "out.0"});
    let answers = [Answer::status(200, json!({"out": ["Fine."]}))].into();
    let step = Step::answering("calibrate_query_mapper", arguments, answers);
    let rows = step.run(&json!({"text": "t", "query": "q", "response": "r"})).unwrap();
    let seen = step.server.requests().remove(0);
    assert_eq!((&rows[0]["query"], &seen.body["model"]), (&json!("Fine."), &json!("m")));
    assert_eq!((&*seen.path, &*seen.headers["authorization"]), ("/v1/my/chat", "Bearer dummy"));
}

#[test]
fn a_pipeline_takes_a_whole_url_and_a_bare_value() {
    let server = Server::start(|seen| Answer::text(seen.prompt().to_uppercase()));
    let url = format!("{}/chat/completions", server.url());
    let arguments = json!({"is_hf_model": false, "api_url": url, "api_key": "dummy"});
    let situation = Situation { access: &Access::default(), folder: None, row: 0 };
    let kernel = kernel("llm_ray_vllm_engine_pipeline", &arguments).unwrap();
    let result = kernel.run(&Document::new(r#""why""#).situated(&situation));
    assert_eq!(result.unwrap(), json!({"response": "WHY"}));
    assert_eq!(server.requests()[0].path, "/v1/chat/completions");
}

fn cached(mut step: Step, folder: &tempfile::TempDir) -> Step {
    step.access.host.llm.cache = Some(folder.path().to_owned());
    step
}

#[test]
fn the_cache_repeats_a_run_but_not_a_bad_try() {
    let folder = tempfile::tempdir().unwrap();
    let step = cached(
        Step::new("llm_condition_filter", json!({"condition": "c"}), &["Hm.", "yes"]),
        &folder,
    );
    for _ in 0..2 {
        assert_eq!((step.run(&json!({"text": "t"})).unwrap().len(), step.sent().len()), (1, 2));
    }
}

#[test]
fn equal_rows_get_their_own_replies_and_keep_them() {
    let folder = tempfile::tempdir().unwrap();
    let step = cached(Step::new("llm_ray_vllm_engine_pipeline", json!({}), &["a", "b"]), &folder);
    let answer = |place| step.run_at(place, &json!({"query": "q"})).unwrap()[0]["response"].clone();
    assert_eq!([1, 2, 1].map(answer), ["a", "b", "a"]);
}

#[test]
fn the_examples_depend_on_the_row_alone() {
    let prompts = || {
        let arguments = json!({"seed_file": "tests/llm/seeds.jsonl", "example_num": 2});
        let step =
            Step::new("generate_qa_from_examples_mapper", arguments, &["【问题】q【回答】a"; 60]);
        (0..60).for_each(|place| drop(step.run_at(place, &json!({})).unwrap()));
        step.server.requests().iter().map(|seen| seen.prompt()).collect::<Vec<_>>()
    };
    let first = prompts();
    assert_eq!(first, prompts());
    // Two of three can be drawn in six orders.
    assert_eq!(BTreeSet::from_iter(first).len(), 6);
}

#[test]
fn a_default_prompt_names_the_users_dimensions_and_task() {
    let arguments = json!({"task_desc": "TASK", "valid_dataset": [{"text": "ONE"}, {"text": "TWO"}],
        "n_shot": 1, "dim_required_keys": ["wit"], "preferred_output_lang": "zh_CN"});
    let step =
        Step::new("llm_task_relevance_filter", arguments, &[r#"{"dimension_scores": {"wit": 3}}"#]);
    step.run(&json!({"text": "ROW"})).unwrap();
    let sent = step.sent()[0].to_string();
    let has =
        ["TASK", "ONE", "ROW", "wit", "Chinese", "TWO", "task_match"].map(|it| sent.contains(it));
    assert_eq!(has, [true, true, true, true, true, false, false], "{sent}");
}
