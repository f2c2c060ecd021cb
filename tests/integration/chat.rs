//! Text operators on lists of messages.

use serde_json::json;

use crate::scratch::Scratch;

const ROW: &str = r#"{"messages": [{"role": "user", "content": "see http://a.org now"}, {"content": "ok", "role": "assistant", "n": 1}]}"#;

/// The expressions that the error for `function` offers.
fn offered(scratch: &Scratch, sql: &str) -> Vec<String> {
    let outcome = scratch.sql(sql);
    let lines = outcome.error_lines().filter_map(|line| line.strip_prefix("  "));
    let offered = lines.map(str::to_owned).collect();
    outcome.fails(1, &["`messages` is a list"]);
    offered
}

#[test]
fn the_sql_that_the_error_shows_works() {
    let scratch = Scratch::with("in.jsonl", ROW);
    scratch.sql("COPY 'in.jsonl' TO 'in.parquet'").ok();
    for table in ["'in.jsonl'", "'in.parquet'"] {
        let results = |function: &str| {
            let [each, joined] =
                &offered(&scratch, &format!("SELECT {function}(messages) FROM {table}"))[..]
            else {
                panic!()
            };
            scratch
                .query(&format!("SELECT {each} AS each, {joined} AS joined FROM {table}"))
                .remove(0)
        };
        let cleaned = results("clean_links");
        assert_eq!(cleaned["each"][0]["content"], "see  now");
        assert_eq!(
            (&cleaned["each"][1]["n"], &cleaned["joined"]),
            (&json!(1), &json!("see  now\nok"))
        );
        assert_eq!(results("text_len"), json!({"each": [20, 2], "joined": 23}));
        let filtered = results("text_length_filter");
        assert_eq!(
            (filtered["each"].as_array().unwrap().len(), &filtered["joined"]),
            (1, &json!(true))
        );

        let call = offered(&scratch, &format!("FROM dedup_exact({table}, text_key => messages)"));
        assert_eq!(scratch.query(&format!("FROM {}", call[0].replace("...", table))).len(), 1);
    }
    scratch
        .recipe("text_keys: messages\nprocess: [clean_links_mapper: ]", &[])
        .fails(1, &["array_transform(messages"]);
}

#[test]
fn a_rewritten_turn_leaves_the_rest_of_the_line_alone() {
    let scratch = Scratch::with("in.jsonl", ROW);
    let each = &offered(&scratch, "SELECT clean_links(messages) FROM 'in.jsonl'")[0];
    let written =
        scratch.sql(&format!("SELECT * REPLACE ({each} AS messages) FROM 'in.jsonl'")).ok();
    assert_eq!(written.stdout.trim(), ROW.replace("http://a.org", ""));
}

#[test]
fn a_lambda_s_body_can_have_any_operator() {
    let sql = "SELECT array_filter([1, 2, 3, 4], x -> x > 1 AND x < 3 OR x = 4) AS kept";
    assert_eq!(Scratch::new().query(sql), [json!({"kept": [2, 4]})]);
}

#[test]
fn personal_data_is_redacted_in_every_turn() {
    let row = r#"{"text": "t", "n": {"x": 1.0}, "messages": [{"role": "user", "content": "I am a@b.org"}, {"n": 2.50}]}"#;
    let scratch = Scratch::with("in.jsonl", row);
    let rows = scratch
        .recipe_and_its_sql("process: [pii_redaction_mapper: {redact_keys: [text, messages]}]");
    assert_eq!(scratch.read("out/o.jsonl").trim(), row.replace("a@b.org", "[EMAIL_REDACTED]"));
    assert_eq!(scratch.steps(), ["pii_redaction_mapper 1>1"]);
    scratch.sql("COPY 'in.jsonl' TO 'in.parquet'").ok();
    let redacted =
        scratch.query("SELECT pii_redaction(messages)[1]['content'] AS c FROM 'in.parquet'");
    assert_eq!(redacted[0]["c"], rows[0]["messages"][0]["content"]);
}

#[test]
fn redaction_reaches_nested_texts_and_labels_or_says_that_it_cannot() {
    let row = r#"{"m": {"c": "a@b.org"}, "__dj__meta__": {"tags": ["a@b.org"]}}"#;
    let (scratch, recipe) = (
        Scratch::new(),
        "text_keys: m.c\nkeep_stats_in_res_ds: true\nprocess: [pii_redaction_mapper: ]",
    );
    assert!(scratch.recipe(recipe, &["--print-sql"]).ok().stderr.contains("for the text alone"));
    scratch.write("in.jsonl", row);
    scratch.recipe_and_its_sql(recipe);
    assert_eq!(scratch.read("out/o.jsonl").trim(), row.replace("a@b.org", "[EMAIL_REDACTED]"));
}
