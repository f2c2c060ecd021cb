use dj_sql_core::Definition;
use serde_json::json;

use super::*;
use crate::testing::{analyze, refusal};

fn redact(arguments: Value, value: Value) -> Value {
    analyze::<PiiRedaction>(arguments, &value.to_string()).0
}

#[test]
fn each_kind_is_redacted_until_it_is_turned_off() {
    for [mask, text, redacted] in [
        ["mask_pem", "-----BEGIN KEY-----\nab\n-----END KEY-----", "[PEM_REDACTED]"],
        ["mask_jwt", "eyJa.b.c", "[JWT_REDACTED]"],
        ["mask_urls", "<https://example.org/a>", "<[URL_REDACTED]>"],
        ["mask_ips", "192.0.2.1 [::1]:80 1.2.3.4567", "[IP_REDACTED] [IP_REDACTED] 1.2.3.4567"],
        ["mask_macs", "00:00:5e:00:53:af", "[MAC_REDACTED]"],
        ["mask_paths", r"/tmp/a (C:\b) a/tmp", "[PATH_REDACTED] ([PATH_REDACTED]) a/tmp"],
        ["mask_emails", "_anné@example.org.", "_[EMAIL_REDACTED]."],
        ["mask_secrets", "API-Key = 'abc'", "API-Key = '[REDACTED]'"],
        ["mask_ids", "user_id: 7", "user_id[ID_REDACTED]"],
        ["mask_channel_ids", "当前的channel：飞书", "当前的channel：[CHANNEL_ID_REDACTED]"],
        ["mask_platform_open_ids", "uid_0123456789abcdef", "[CHANNEL_ID_REDACTED]"],
        ["mask_phones", "+1 2025550100 话13800000000", "[PHONE_REDACTED] 话13800000000"],
        ["mask_id_cards", "10000020000101000X", "[ID_CARD_REDACTED]"],
    ] {
        assert_eq!(redact(json!({mask: true}), json!(text)), redacted);
        assert_eq!(redact(json!({mask: false}), json!(text)), text);
    }
}

#[test]
fn a_replacement_may_start_with_a_digit() {
    let arguments = json!({"secret_replacement": "0000", "path_replacement": "1"});
    assert_eq!(redact(arguments, json!("password: abc /tmp/a")), "password: 0000 1");
}

#[test]
fn the_field_decides_what_is_redacted() {
    // Each redaction adds a mark, so this shows how often a string was reached.
    let marked = |field: Value, value| {
        redact(json!({"field": field, "extra_patterns": [["$", "!"]]}), value).to_string()
    };
    assert_eq!(marked(json!("query"), json!("a")), r#""a!""#);
    assert_eq!(marked(json!("path"), json!("a")), r#""a!""#);
    assert_eq!(marked(json!("title"), json!("a")), r#""a""#);
    assert_eq!(marked(json!("query"), json!(["a", "b"])), r#"["a!!","b!!"]"#);
    assert_eq!(marked(json!("dialog_history"), json!([["a", ""]])), r#"[["a!",""]]"#);
    assert_eq!(
        marked(json!("meta"), json!({"z": "a", "file": "b", "tags": ["c", 1, null]})),
        r#"{"z":"a","file":"b!","tags":["c!",1,null]}"#
    );
    let messages = json!([
        {"role": "a", "content": "b"},
        {"content": [{"text": "c"}], "tool_calls": [{"function": {"name": "d", "arguments": "e"}}]},
    ]);
    let expected = json!([
        {"role": "a", "content": "b!"},
        {"content": [{"text": "c!"}], "tool_calls": [{"function": {"name": "d", "arguments": "e!!"}}]},
    ]);
    assert_eq!(marked(json!("messages"), messages), expected.to_string());
    assert_eq!(
        marked(Value::Null, json!([{"from": "a", "value": ["b"]}])),
        r#"[{"from":"a!","value":["b!"]}]"#
    );
}

#[test]
fn a_recipe_gives_it_the_listed_fields_and_the_sensitive_ones() {
    let redact_keys = Some(vec!["body".to_owned(), "path".to_owned()]);
    let names = ["body", "path", "file_path", "file", "arguments", "file_paths"].map(String::from);
    let operator = PiiRedaction { redact_keys, ..PiiRedaction::default() };
    assert_eq!(operator.fields(), Fields::Each(names.into()));
}

#[test]
fn errors_name_the_argument() {
    let refusal = |arguments| refusal(Definition::analyzer::<PiiRedaction>(), arguments);
    assert!(
        refusal(json!({"extra_patterns": [["(", ""]]})).starts_with("argument `extra_patterns`")
    );
    assert!(refusal(json!({"ip_replacement": r"\q"})).starts_with("argument `ip_replacement`"));
}
