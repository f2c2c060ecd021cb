//! What the recordings do not show of the operators for transcripts.

use std::path::Path;

use dj_sql_core::Access;
use serde_json::{Value, json};

use crate::step::{Step, call, listening};

const DIALOG: &str = "agent_dialog_normalize_mapper";

#[test]
fn a_bare_value_stands_for_the_main_field() {
    let messages =
        json!([{"role": "user", "content": "Hi"}, {"role": "tool", "content": "failed"}]);
    let usage = json!([{"usage": {"input_tokens": 2, "output_tokens": 3}}]);
    for (name, input, key, expected) in [
        (DIALOG, messages.clone(), "query", json!("Hi")),
        ("tool_success_tagger_mapper", messages, "tool_fail_count", json!(1)),
        ("agent_tool_type_mapper", json!(["a", "b", "b"]), "primary_tool_type", json!("b")),
        ("usage_counter_mapper", usage, "total_tokens", json!(5)),
    ] {
        assert_eq!(call(name, json!({}), input).unwrap()[key], expected, "{name}");
    }
}

#[test]
fn a_bad_row_is_rejected_with_the_cause() {
    let usage = |count: Value| json!({"usage": {"prompt_tokens": count, "completion_tokens": 1}});
    let stats = json!({"__dj__stats__": {"llm_quality_score": "low"}});
    for (name, row, cause) in [
        (DIALOG, json!([{}, null]), "message 2 of `messages` is not an object"),
        (DIALOG, json!([{"role": 1}]), "message 1 of `messages` has no text as its role"),
        ("usage_counter_mapper", usage(json!(1.5)), "`prompt_tokens` is not a whole number"),
        ("usage_counter_mapper", usage(json!(i64::MAX)), "too large to add up"),
        ("agent_bad_case_signal_mapper", json!({"query": [1]}), "`query` is not text"),
        ("agent_bad_case_signal_mapper", stats, "`llm_quality_score` is not a number"),
    ] {
        let error = call(name, json!({}), row).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_bad_argument_is_refused() {
    let tagger = "tool_success_tagger_mapper";
    for (name, arguments, cause) in [
        (tagger, json!({"error_patterns": ["("]}), "`error_patterns`"),
        (tagger, json!({"success_patterns": ["("]}), "`success_patterns`"),
        (DIALOG, json!({"query_key": "agent_pt"}), "are named `agent_pt`"),
        (DIALOG, json!({"history_max_user_chars": "a"}), "`history_max_user_chars`"),
    ] {
        let error = call(name, arguments, json!([])).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn deep_content_is_read_or_rejected() {
    let run = |depth: usize| {
        let content = format!("{}\"deep\"{}", "{\"text\":".repeat(depth), "}".repeat(depth));
        let input = format!(r#"[{{"role": "user", "content": {content}}}]"#);
        Step::new(DIALOG, &json!({})).call(&input, Path::new(""), &Access::default())
    };
    assert_eq!(run(120).unwrap()["query"], "deep");
    assert!(run(100_000).unwrap_err().to_string().contains("recursion limit"));
}

#[test]
fn a_long_result_keeps_both_ends() {
    let content = format!("{}{}", "é".repeat(6000), "z".repeat(6000));
    let messages = json!([{"role": "user"}, {"role": "tool", "content": content}]);
    let marker = "[··· 2128 chars omitted from middle; head+tail preserved — \
                  agent_dialog_normalize_mapper]";
    let (front, back) = ("é".repeat(6000) + &"z".repeat(120), "z".repeat(3752));
    let result = call(DIALOG, json!({}), messages).unwrap();
    assert_eq!(result["response"], format!("[Tool result]\n{front}\n\n{marker}\n\n{back}"));
    assert_eq!(result["agent_dialog_history_compressed"], true);
}

#[test]
fn a_missing_calibration_is_told_once() {
    let arguments = json!({
        "auto_calibrate_thresholds": true,
        "calibration_json_path": "absent.json",
        "max_total_tokens": 1,
    });
    let step = Step::new("agent_bad_case_signal_mapper", &arguments);
    let (access, notices) = listening();
    for _ in 0..2 {
        let result = step.call(r#"{"__dj__meta__": {"total_tokens": 2}}"#, Path::new(""), &access);
        assert_eq!(result.unwrap()["agent_bad_case_tier"], "watchlist");
    }
    let notices: Vec<String> = notices.try_iter().collect();
    assert!(matches!(&notices[..], [it] if it.contains("absent.json")), "{notices:?}");
}
