//! `llm` with a schema.

use arrow_schema::DataType::{self, Boolean, Float64, Int64, Struct, Utf8View};
use arrow_schema::Field;
use dj_sql_core::json_field;
use dj_sql_llm::testing::Server;
use serde_json::{Value, json};

use crate::job::*;

fn review() -> Value {
    json!({
        "type": "object",
        "properties": {
            "stars": {"type": "integer"},
            "mood": {"enum": ["glad", "sad"]},
            "weight": {"anyOf": [{"type": "number"}, {"type": "null"}]},
            "parts": {"type": "array", "items": {"$ref": "#/$defs/part"}},
            "either": {"type": ["string", "integer"]},
        },
        "required": ["stars", "mood"],
        "$defs": {"part": {"properties": {"ok": {"type": "boolean"}, "inner": {"$ref": "#/$defs/part"}}}},
    })
}

#[test]
fn the_result_has_the_schemas_type_and_nothing_else() {
    let server = Server::start(echo);
    let operator = llm(&server, json!({"schema": review().to_string()}));
    let field = |name, data_type| Field::new(name, data_type, true);
    let part = Struct(vec![field("ok", Boolean), json_field("inner")].into());
    let parts = field("parts", DataType::new_list(part, true));
    let fields = vec![
        field("stars", Int64),
        field("mood", Utf8View),
        field("weight", Float64),
        parts,
        json_field("either"),
    ];
    assert_eq!(operator.output_type(), Struct(fields.into()));

    let reply = json!({"extra": 1, "mood": "sad", "stars": 3.0, "weight": 2, "parts": [{"inner": {"a": 1}, "b": 2}]});
    let parts = json!([{"ok": null, "inner": {"a": 1}}]);
    let fitted = json!({"stars": 3, "mood": "sad", "weight": 2.0, "parts": parts, "either": null});
    assert_eq!(Job::new().run(&operator, &format!("```json\n{reply}\n```")), Ok(fitted));
    let format = json!({"name": "reply", "strict": false, "schema": review()});
    assert_eq!(
        server.requests()[0].body["response_format"],
        json!({"type": "json_schema", "json_schema": format})
    );
}

#[test]
fn a_reply_that_breaks_the_schema_rejects_its_row() {
    let server = Server::start(echo);
    let operator = llm(&server, json!({"schema": review()}));
    for (change, words) in [
        (json!({"stars": 2.5}), "`reply.stars` has the type number, not integer"),
        (json!({"stars": u64::MAX}), "`reply.stars` has the type number"),
        (json!({"stars": null}), "`reply.stars` has the type null"),
        (json!({"mood": "cross"}), "`reply.mood` is none of the values"),
        (json!({"weight": "2"}), "`reply.weight` has the type string"),
        (json!({"parts": [{}, {"ok": 1}]}), "`reply.parts[1].ok`"),
        (json!({"either": []}), "not integer or string"),
    ] {
        let reply = merged(json!({"stars": 1, "mood": "glad"}), change);
        assert_rejected(Job::new().run(&operator, &reply.to_string()), words);
    }
    assert_rejected(Job::new().run(&operator, r#"{"stars": 1}"#), "`reply.mood` is missing");
    assert_rejected(Job::new().run(&operator, "Sure!"), "the reply is not JSON");
}

#[test]
fn any_kind_of_value_can_be_the_result() {
    let server = Server::start(echo);
    let closed = json!({"type": "object", "properties": {}, "additionalProperties": false});
    for (schema, reply, data_type, result) in [
        (closed, "{ }", Utf8View, json!("{}")),
        (json!({"type": "number"}), "4", Float64, json!(4.0)),
        (json!({"enum": ["a"]}), "\"a\"", Utf8View, json!("a")),
        (json!({"items": {"type": "integer"}}), "[1]", DataType::new_list(Int64, true), json!([1])),
        (json!({"type": "array"}), "[1, \"a\"]", Utf8View, json!("[1,\"a\"]")),
    ] {
        let operator = llm(&server, json!({"schema": schema}));
        assert_eq!(
            (operator.output_type(), Job::new().run(&operator, reply)),
            (data_type, Ok(result))
        );
    }
    assert_eq!(server.requests()[0].body["response_format"]["json_schema"]["strict"], true);
}

#[test]
fn a_bad_schema_is_refused_before_any_row() {
    let server = Server::start(echo);
    let doubling = (0..15).map(|level| {
        let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
        (level.to_string(), json!({"properties": {"a": next, "b": next}}))
    });
    let vast = json!({"$ref": "#/$defs/0", "$defs": merged(doubling.collect(), json!({"15": {}}))});
    for (schema, words) in [
        (json!("{"), "it is not JSON"),
        (json!({"type": "text"}), "\"text\" is not one of the types"),
        (json!({"properties": {"a": "string"}}), "\"string\" is not a schema"),
        (json!({"$ref": "#/none"}), "it has no `#/none`"),
        (vast, "it is too large"),
    ] {
        let error = try_llm(&server.url(), json!({"schema": schema})).err().unwrap().to_string();
        assert!(error.starts_with("argument `schema`") && error.contains(words), "{error}");
    }
}
