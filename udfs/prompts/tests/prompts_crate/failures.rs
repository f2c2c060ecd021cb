//! Where dj-sql does not do as Data-Juicer does with a reply.

use std::sync::{Arc, Mutex};

use dj_sql_llm::testing::Answer;
use serde_json::json;

use crate::harness::Step;
use crate::parity::cases;

#[test]
fn no_operator_makes_up_a_result_from_blank_replies() {
    // These three write whatever they are told.
    let verbatim = |name: &str| name == "mllm_mapper" || name.ends_with("_pipeline");
    for case in cases().into_iter().filter(|case| case["replies"] != json!([])) {
        let name = case["op"].as_str().unwrap();
        if !verbatim(name) {
            let step = Step::new(name, case["arguments"].clone(), &[" "; 20]);
            let error = step.run(&case["row"]).expect_err(name);
            assert!(!error.is_fatal() && error.to_string().contains("reply"), "{name}: {error}");
        }
    }
}

#[test]
fn a_rejection_gives_the_reason_and_the_start_of_the_last_reply() {
    let last = format!(r#"{{"dimension_scores": {{"accuracy": 5}}}}{}"#, "é".repeat(500));
    let step = Step::new("llm_quality_score_filter", json!({"try_num": 2}), &["Hm.", &last]);
    let error = step.run(&json!({"text": "a"})).unwrap_err().to_string();
    let start = "after 2 tries, the reply cannot be used: it has no number for `grammar`. \
        It starts \"{\\\"dim";
    assert!(error.starts_with(start) && error.chars().count() < 300, "{error}");
}

#[test]
fn a_wrong_key_is_not_tried_again() {
    let step = Step::answering(
        "extract_keyword_mapper",
        json!({}),
        [Answer::error(401, "bad key")].into(),
    );
    assert!(step.run(&json!({"text": "a"})).unwrap_err().is_fatal());
    assert_eq!(step.sent().len(), 1);
}

#[test]
fn a_reply_that_is_cut_off_is_tried_again_unless_it_will_do() {
    let answers = || [Answer::ending("yes, beca", "length"), Answer::text("Whole.")].into();
    let row = json!({"text": "t", "query": "q", "response": "r"});
    let step = Step::answering("optimize_response_mapper", json!({}), answers());
    assert_eq!(step.run(&row).unwrap()[0]["response"], "Whole.");
    let step =
        Step::answering("optimize_response_mapper", json!({"allow_truncated": true}), answers());
    assert_eq!(step.run(&row).unwrap()[0]["response"], "yes, beca");
    let step = Step::answering("llm_condition_filter", json!({"condition": "c"}), answers());
    assert_eq!((step.run(&row).unwrap().len(), step.sent().len()), (1, 1));
}

#[test]
fn a_row_without_its_input_is_rejected_before_anything_is_sent() {
    for name in ["llm_analysis_filter", "extract_event_mapper", "calibrate_qa_mapper"] {
        let step = Step::new(name, json!({}), &[]);
        let error = step.run(&json!({"text": null})).unwrap_err();
        assert!(error.to_string().contains("missing or null") && step.sent().is_empty(), "{error}");
    }
}

#[test]
fn a_text_without_events_gives_no_row() {
    let step = Step::new("extract_event_mapper", json!({}), &["Hm.", "NONE", "Hm."]);
    assert!(step.run(&json!({"text": "a"})).unwrap().is_empty());
}

#[test]
fn a_row_that_is_no_group_passes_with_one_notice() {
    let (mut step, notices) =
        (Step::new("nested_aggregator", json!({}), &[]), Arc::new(Mutex::new(Vec::new())));
    let heard = notices.clone();
    step.access.host.notice = Box::new(move |notice| heard.lock().unwrap().push(notice.to_owned()));
    for row in [json!({"__dj__meta__": {"event_description": "a"}}), json!({"__dj__meta__": [1]})] {
        assert_eq!(step.run(&row).unwrap(), [row]);
    }
    assert_eq!(notices.lock().unwrap().len(), 1);
}

#[test]
fn a_name_with_spaces_or_signs_matches_itself() {
    let arguments = json!({"entity": "Ada Lovelace", "attribute": "work (C++ #1)"});
    let step = Step::new(
        "entity_attribute_aggregator",
        arguments,
        &["# Ada Lovelace\n## work (C++ #1)\nNotes."],
    );
    let rows = step.run(&json!({"__dj__meta__": [{"event_description": "a"}]})).unwrap();
    assert_eq!(rows[0]["__dj__batch_meta__"], json!({"entity_attribute": "Notes."}));
}

#[test]
fn a_reasoned_verdict_is_read_from_the_end() {
    let arguments = json!({"condition": "c", "strategy": "cot_shot", "examples": "EXAMPLE",
        "knowledge_grounding_key": "k"});
    let step = Step::new(
        "llm_condition_filter",
        arguments,
        &["Note the date. So: **Yes**.", "Reasoning: old. No"],
    );
    let row = json!({"text": "t", "k": "KNOWN"});
    assert_eq!([step.run(&row).unwrap().len(), step.run(&row).unwrap().len()], [1, 0]);
    let prompt = step.server.requests()[0].prompt();
    assert!(prompt.contains("EXAMPLE") && prompt.contains("KNOWN"), "{prompt}");
}

#[test]
fn a_seed_file_that_will_not_do_ends_the_job() {
    for (file, message) in [
        ("tests/llm/absent.jsonl", "No such file"),
        ("tests/llm/cases.jsonl", "line 1 is not a dialogue"),
        ("tests/llm/one_seed.jsonl", "it has 1 dialogues, and `example_num` is 3"),
    ] {
        let step = Step::new("generate_qa_from_examples_mapper", json!({"seed_file": file}), &[]);
        let error = step.run(&json!({})).unwrap_err();
        assert!(error.is_fatal() && error.to_string().contains(message), "{error}");
    }
}
