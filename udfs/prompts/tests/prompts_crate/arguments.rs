//! The arguments, and what is said of wrong ones.

use serde_json::{Value, json};

use crate::harness::{definition, kernel, repository};

#[test]
fn every_argument_of_data_juicer_is_there_with_its_default() {
    let recorded = std::fs::read_to_string(repository().join("tests/llm/arguments.json")).unwrap();
    let recorded: Value = serde_json::from_str(&recorded).unwrap();
    let is_blank = |value: &Value| [json!(null), json!(""), json!([]), json!({})].contains(value);
    for operator in dj_sql_prompts::operators() {
        for (name, theirs) in recorded[operator.name].as_object().unwrap() {
            let ours = operator.arguments.iter().find(|it| it.name == *name);
            let ours = &ours.unwrap_or_else(|| panic!("{} lacks {name}", operator.name)).default;
            // A recipe fills in `text_key`.
            let is_same =
                ours == theirs || (is_blank(ours) && is_blank(theirs)) || name == "text_key";
            assert!(is_same, "{}: {name} is {ours}, not {theirs}", operator.name);
        }
    }
}

#[test]
fn every_operator_and_argument_has_help() {
    for operator in dj_sql_prompts::operators() {
        assert!(operator.help.contains("model"), "{}: {}", operator.name, operator.help);
        for argument in operator.arguments {
            assert!(argument.help.ends_with('.'), "{}: {}", operator.name, argument.name);
        }
    }
    assert!(definition("dialog_topic_detection_mapper").help.contains("talks about"));
}

#[test]
fn a_wrong_argument_is_refused_by_name() {
    let event = "extract_event_mapper";
    for (name, arguments, message) in [
        (
            event,
            json!({"input_template": "{txt}"}),
            "`input_template`: there is no value for `{txt}`. It may use {text}",
        ),
        (event, json!({"input_template": "{text} }"}), "`input_template`: a `}` has no partner"),
        (event, json!({"input_template": "{text"}), "`input_template`: a `{` has no partner"),
        (
            event,
            json!({"output_pattern": "(a)(b)"}),
            "`output_pattern`: it needs 3 groups, and has 2",
        ),
        (event, json!({"output_pattern": "(a"}), "argument `output_pattern`"),
        (event, json!({"try_num": 0}), "`try_num`: expected a positive integer"),
        (event, json!({"api_endpoint": "/responses"}), "`api_endpoint`: only chat completions"),
        (event, json!({"model_params": {"api_key": 1}}), "`api_key` must be a string"),
        (event, json!({"model_params": {"timeout": 0}}), "`timeout` must be positive"),
        (
            event,
            json!({"model_params": {"api_backend": "litellm"}}),
            "`api_backend` is not supported",
        ),
        ("optimize_qa_mapper", json!({"input_template": "{} {}"}), "there is no value for `{}`"),
        ("llm_analysis_filter", json!({"input_keys": ["a", "b"]}), "`field_names`"),
        ("llm_task_relevance_filter", json!({}), "`task_desc` or `valid_dataset`"),
        ("llm_condition_filter", json!({"strategy": "guess"}), "`strategy`"),
        ("llm_extract_mapper", json!({"input_keys": ["a"]}), "`output_schema`"),
        ("generate_qa_from_examples_mapper", json!({}), "`seed_file`"),
        ("relation_identity_mapper", json!({"source_entity": "a"}), "`target_entity`"),
        ("entity_attribute_aggregator", json!({"entity": "a"}), "`attribute`"),
        ("sentence_augmentation_mapper", json!({"task_sentence": "a"}), "`text_key_second`"),
        (
            "llm_ray_vllm_engine_pipeline",
            json!({"is_hf_model": false, "api_url": "http://127.0.0.1:1"}),
            "`api_url`",
        ),
    ] {
        let error = kernel(name, &arguments).err().expect(message).to_string();
        assert!(error.contains(message), "{error}");
    }
}
