//! The model operators in recipes and SQL, on the seeded random checkpoints. Their own crate holds
//! them to the recordings in full; this is about what lies between a recipe and an operator.

use std::os::unix::fs::symlink;
use std::process::Command;
use std::sync::LazyLock;

use dj_sql::datafusion::prelude::SessionContext;
use serde_json::{Value, json};

use crate::models::recorded;
use crate::scratch::{Outcome, Scratch, column, parse_lines, repository};

pub static CHECKPOINTS: LazyLock<String> = LazyLock::new(|| {
    let folder = format!("{}/engine-checkpoints", env!("CARGO_TARGET_TMPDIR"));
    let script =
        r#"source scripts/env.sh && "$DJ_SQL_HOME/venv/bin/python" -B scripts/checkpoints.py "$0""#;
    Outcome::of(Command::new("bash").args(["-c", script, &folder])).ok();
    folder
});

/// A folder with these rows, the test images, and the checkpoints under `models`.
fn scratch_with(rows: &Value) -> Scratch {
    let lines: String = rows.as_array().unwrap().iter().map(|row| format!("{row}\n")).collect();
    let scratch = Scratch::with("in.jsonl", lines);
    for image in repository("tests/reference/images").read_dir().unwrap().flatten() {
        symlink(image.path(), scratch.path("").join(image.file_name())).unwrap();
    }
    symlink(&*CHECKPOINTS, scratch.path("models")).unwrap();
    scratch
}

fn is_close(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Number(found), Value::Number(expected)) => {
            let (found, expected) = (found.as_f64().unwrap(), expected.as_f64().unwrap());
            (found - expected).abs() < 1e-4 * expected.abs().max(1.0)
        }
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| is_close(a, b))
        }
        (Value::Object(found), Value::Object(expected)) => {
            found.keys().eq(expected.keys())
                && found.iter().all(|(key, it)| is_close(it, &expected[key]))
        }
        _ => found == expected,
    }
}

#[test]
fn recipes_keep_reject_and_record_what_data_juicer_does() {
    let mut cases = recorded("operators.json");
    cases.retain(|case| case["arguments"].to_string().contains("$CHECKPOINTS"));
    assert!(cases.len() > 30);
    for case in cases {
        let scratch = scratch_with(&case["rows"]);
        let step = format!("{}: {}", case["operator"], case["arguments"])
            .replace("$CHECKPOINTS", "models");
        // Beside the input, so that the paths stay as they are.
        scratch.recipe(&format!("export_path: o.jsonl\nprocess: [{step}]"), &[]).ok();
        let outcomes =
            case["rows"].as_array().unwrap().iter().zip(case["expected"].as_array().unwrap());
        let (rejected, mut kept): (Vec<_>, Vec<_>) =
            outcomes.partition(|(_, it)| it.get("rejected").is_some());
        kept.retain(|(_, expected)| expected["kept"] != false);
        assert_eq!(scratch.totals()[3], rejected.len() as u64, "{step}");
        assert_eq!(
            scratch.rows("o.jsonl"),
            Vec::from_iter(kept.iter().map(|it| it.0.clone())),
            "{step}"
        );
        let record = |(_, expected): &(_, &Value)| match case["stat"].as_str() {
            Some(key) => json!({"__dj__stats__": {key: expected["value"]}}),
            None => json!({"__dj__meta__": expected["value"]}),
        };
        let (found, expected) =
            (scratch.rows("o_stats.jsonl").into(), kept.iter().map(record).collect());
        assert!(is_close(&found, &expected), "{step}: {found} is not {expected}");
    }
}

#[test]
fn labels_join_those_of_the_input_and_the_printed_sql_gives_the_same() {
    let rows = json!([
        {"text": "one two", "query": "a", "__dj__meta__": {"source": "x"}},
        {"text": "", "query": "b"},
        {"text": "no query"},
    ]);
    let scratch = scratch_with(&rows);
    let recipe = "keep_stats_in_res_ds: true\nprocess:
- query_topic_detection_mapper: {hf_model: models/bert, zh_to_en_hf_model: null, label_key: \"it's\"}
- text_length_filter: {min_len: 1}";
    scratch.recipe(recipe, &[]).ok();
    assert_eq!(scratch.steps(), ["text_length_filter 2>1", "query_topic_detection_mapper 1>1"]);
    let (output, records) = (scratch.rows("out/o.jsonl"), scratch.rows("out/o_stats.jsonl"));
    let labels = records[0]["__dj__meta__"].as_object().unwrap();
    assert_eq!(Vec::from_iter(labels.keys()), ["source", "it's", "query_topic_label_score"]);
    assert_eq!(output[0]["__dj__meta__"], records[0]["__dj__meta__"]);
    assert_eq!(
        (scratch.totals(), &records[0]["__dj__stats__"]),
        ([3, 1, 1, 1], &json!({"text_len": 7}))
    );

    let sql = scratch.recipe(recipe, &["--print-sql"]).ok().stdout;
    scratch.write("out/o.jsonl", "");
    scratch.sql(&sql).ok();
    assert_eq!(scratch.rows("out/o.jsonl"), output);
    scratch
        .recipe("process: [query_topic_detection_mapper: ]", &[])
        .fails(1, &["zh_to_en_hf_model"]);
}

#[test]
fn a_row_without_its_pair_of_images_is_rejected() {
    let scratch =
        scratch_with(&json!([{"text": ""}, {"text": "", "images": ["photo.jpg", "grey.jpg"]}]));
    scratch.recipe("process: [image_pair_similarity_filter: {hf_clip: models/clip}]", &[]).ok();
    assert_eq!(scratch.totals(), [2, 1, 0, 1]);
}

#[test]
fn in_sql_a_second_input_is_a_value_and_one_image_gives_one_result() {
    let rows = json!([{"a": "one", "b": "two", "image": "photo.jpg"}, {"a": "one", "b": null, "image": null}]);
    let scratch = scratch_with(&rows);
    let rows = scratch.query(
        "SELECT text_pair_similarity(a, b, hf_clip => 'models/clip') AS pair,
                text_pair_similarity(a, text_second => a, hf_clip => 'models/clip')[1] > 0.9999 AS same,
                llm_perplexity('a b c d', b, hf_model => 'models/llama') AS asked,
                llm_perplexity('a b c d', hf_model => 'models/llama') AS alone,
                classify_image(image, model => 'models/vit') AS one,
                classify_image(['photo.jpg'], model => 'models/vit') AS several
         FROM 'in.jsonl'",
    );
    assert_eq!(column(&rows, "same"), json!([true, true]));
    assert!(rows[0]["pair"].is_array() && rows[1]["pair"].is_null() && rows[1]["one"].is_null());
    assert!(
        !is_close(&rows[0]["asked"], &rows[0]["alone"])
            && is_close(&rows[1]["asked"], &rows[1]["alone"])
    );
    assert!(rows[0]["one"].is_object() && is_close(&rows[0]["one"], &rows[0]["several"][0]));

    scratch.sql("SELECT text_pair_similarity('a')").fails(1, &["(text, text_second)"]);
    scratch
        .sql("SELECT llm_perplexity('a', query_template => '{b}')")
        .fails(1, &["for recipes", "`query`"]);
}

#[test]
fn a_relative_path_starts_at_its_own_file_after_a_join_or_an_aggregate() {
    let scratch = scratch_with(&json!([{"id": 1, "text": "the larger side of the join"}]));
    scratch.write("sub/in.jsonl", "{\"id\": 1, \"images\": [\"photo.jpg\"]}\n");
    symlink(scratch.path("grey.jpg"), scratch.path("sub/photo.jpg")).unwrap();
    let score = |image: &str, from: &str| {
        scratch.query(&format!(
            "SELECT embed_image({image}, model => 'models/clip')[1] AS v FROM {from}"
        ))
    };
    let expected = score("'grey.jpg'", "'sub/in.jsonl'");
    assert_ne!(score("'photo.jpg'", "'sub/in.jsonl'"), expected);
    for (image, from) in [
        ("a.images[1]", "'sub/in.jsonl' AS a JOIN 'in.jsonl' AS b USING (id)"),
        ("image", "(SELECT unnest(images) AS image FROM 'sub/in.jsonl')"),
        ("image", "(SELECT max(images[1]) AS image FROM 'sub/in.jsonl' GROUP BY id)"),
    ] {
        assert_eq!(score(image, from), expected, "{from}");
    }
}

#[test]
fn a_model_that_refuses_every_batch_fails_the_job_at_once() {
    let scratch = scratch_with(&json!([{"text": "a"}, {"text": "b"}]));
    let sql = "SELECT torchscript(text, model => 'models/image-scorer.pt', tokenizer => 'models/bert') FROM 'in.jsonl'";
    let outcome = scratch.sql(sql);
    assert!(outcome.code == Some(1) && !outcome.stderr.contains("rejected"), "{}", outcome.stderr);
}

#[test]
fn labels_that_no_step_adds_to_are_copied_as_they_are() {
    let meta = r#""__dj__meta__":{"big":123456789012345678901234,"k":1}"#;
    let rows =
        format!("{{\"text\":\"a\",{meta}}}\n{{\"text\":\"b\",\"__dj__meta__\":{{\"k\":\"s\"}}}}\n");
    let scratch = Scratch::with("in.jsonl", rows);
    scratch.recipe("process: [clean_links_mapper: ]", &[]).ok();
    assert_eq!(scratch.read("out/o.jsonl"), "{\"text\":\"a\"}\n{\"text\":\"b\"}\n");
    assert!(scratch.read("out/o_stats.jsonl").starts_with(&format!("{{{meta}}}\n")));
}

#[tokio::test]
async fn a_stock_session_takes_two_inputs_and_unwraps_one_image() {
    let (session, models) = (SessionContext::new(), &*CHECKPOINTS);
    dj_sql::register_operators(&session).unwrap();
    let sql = format!(
        "SELECT text_pair_similarity_filter(text, 'a', {{hf_clip: '{models}/clip', min_score: 0.9999}}),
                classify_image('tests/reference/images/photo.jpg', '{models}/vit')['label']
         FROM (VALUES ('a'), ('other')) AS t(text)"
    );
    let rows = session.sql(&sql).await.unwrap().collect().await.unwrap();
    let cell = |(row, column)| {
        arrow::util::display::array_value_to_string(rows[0].column(column), row).unwrap()
    };
    assert_eq!([(0, 0), (1, 0), (1, 1)].map(cell), ["true", "false", "nsfw"]);
}

#[test]
fn a_model_s_scores_are_in_the_ledger_the_analysis_and_a_row_s_way() {
    let mut cases = recorded("operators.json");
    let is_dropped = |expected: &Value| expected["kept"] == false;
    cases.retain(|case| {
        case["arguments"].to_string().contains("$CHECKPOINTS")
            && case["expected"].as_array().unwrap().iter().any(is_dropped)
    });
    cases.dedup_by_key(|case| case["operator"].clone());
    assert!(cases.len() > 3);
    for case in cases.iter().take(4) {
        let (scratch, expected) =
            (scratch_with(&case["rows"]), case["expected"].as_array().unwrap());
        let step = format!("{}: {}", case["operator"], case["arguments"])
            .replace("$CHECKPOINTS", "models");
        let recipe = format!("export_path: o.jsonl\nprocess: [{step}]");
        let foreseen =
            parse_lines(&scratch.recipe(&recipe, &["--dry-run", "--format", "jsonl"]).ok().stdout);
        scratch.recipe(&recipe, &[]).ok();
        assert_eq!(foreseen[0]["kept"], scratch.totals()[1], "{step}");

        let dropped: Vec<usize> =
            (1..=expected.len()).filter(|line| is_dropped(&expected[line - 1])).collect();
        let ledger = scratch.query("FROM '_o.run/dropped.parquet'");
        assert_eq!(column(&ledger, "line"), json!(dropped), "{step}");
        assert!(
            ledger[0]["value"].is_f64() && ledger[0]["bound"].is_f64(),
            "{step}: {}",
            ledger[0]
        );

        let (key, value) = (case["stat"].as_str().unwrap(), &expected[dropped[0] - 1]["value"]);
        let way = parse_lines(
            &scratch
                .run(&["why", "o.jsonl", "--format", "jsonl", "--line", &dropped[0].to_string()])
                .ok()
                .stdout,
        );
        assert!(is_close(&way[0]["steps"][0]["values"][key], value), "{step}: {}", way[0]);
        scratch.run(&["analyze", "--config", "recipe.yaml"]).ok();
        let measured = scratch.rows("_o.run/analysis/o_stats.jsonl");
        assert!(measured.iter().any(|row| is_close(&row["__dj__stats__"][key], value)), "{step}");
    }
}
