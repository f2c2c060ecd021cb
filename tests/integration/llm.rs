//! Language models in SQL and recipes: against a mock, and against a real llama.cpp.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use dj_sql_llm::testing::{Answer, Seen, Server};
use serde_json::{Value, json};

use crate::conformance::agree;
use crate::media::reasons;
use crate::scratch::{Outcome, Scratch, column, installed, lines, parse_lines, repository, until};

fn numbers(count: usize) -> Scratch {
    Scratch::with("in.jsonl", lines((0..count).map(|id| json!({"id": id, "text": id.to_string()}))))
}

fn echo(seen: &Seen) -> Answer {
    Answer::text(format!("<{}>", seen.prompt()))
}

fn run(scratch: &Scratch, server: &Server, args: &[&str]) -> Outcome {
    Outcome::of(scratch.command(args).env("OPENAI_BASE_URL", server.url()))
}

const COPY: &str =
    "COPY (SELECT id, llm(text, model => 'm') AS said FROM 'in.jsonl') TO 'out/o.jsonl'";

#[test]
fn many_rows_wait_on_one_thread_and_keep_their_order() {
    // The first row is answered only once a hundred later ones have been.
    let (answered, changed) = (Mutex::new(0), Condvar::new());
    let server = Server::start(move |seen| {
        let mut count = answered.lock().unwrap();
        *count += 1;
        changed.notify_all();
        let must_wait = |count: &mut i32| seen.prompt() == "0" && *count < 100;
        let waited =
            changed.wait_timeout_while(count, Duration::from_secs(30), must_wait).unwrap().1;
        if waited.timed_out() { Answer::error(401, "too few at once") } else { echo(seen) }
    });
    let scratch = numbers(300);
    run(&scratch, &server, &["--threads", "1", "-c", COPY]).ok();
    let first = scratch.rows("out/o.jsonl");
    assert_eq!(column(&first, "said"), Value::from_iter((0..300).map(|id| format!("<{id}>"))));
    let llm = &scratch.summary()["llm"];
    assert_eq!(
        [&llm["requests"], &llm["prompt_tokens"], &llm["completion_tokens"]],
        [300, 3000, 1500]
    );

    let again = run(&scratch, &server, &["-c", COPY]).ok();
    assert!(again.stderr.contains("0 requests, 300 from the cache"), "{}", again.stderr);
    assert_eq!((server.requests().len(), scratch.rows("out/o.jsonl")), (300, first));
}

#[test]
fn a_job_that_is_killed_pays_only_for_the_replies_that_it_had_not_got() {
    let is_first_run = Arc::new(AtomicBool::new(true));
    let stalls = is_first_run.clone();
    let server = Server::start(move |seen| {
        if seen.prompt() == "150" {
            until(|| !stalls.load(Ordering::SeqCst));
        }
        echo(seen)
    });
    let (scratch, args) = (numbers(300), ["--resume", "--llm-concurrency", "1", "-c", COPY]);
    let mut job = scratch.command(&args).env("OPENAI_BASE_URL", server.url()).spawn().unwrap();
    until(|| server.requests().len() > 150);
    job.kill().and_then(|()| job.wait()).unwrap();
    is_first_run.store(false, Ordering::SeqCst);
    assert!(run(&scratch, &server, &args).ok().stderr.contains("resuming from"));
    let said = column(&scratch.rows("out/o.jsonl"), "said");
    assert_eq!(said, Value::from_iter((0..300).map(|id| format!("<{id}>"))));
    assert_eq!((server.requests().len(), scratch.totals()), (301, [300, 300, 0, 0]));
}

#[test]
fn a_bad_reply_costs_its_row_and_a_passing_fault_nothing() {
    let tries = AtomicUsize::new(0);
    let server = Server::start(move |seen| match &*seen.prompt() {
        "1" => Answer::error(400, "This model's maximum context length is 8 tokens."),
        "2" => Answer::ending("half a", "length"),
        "3" => match tries.fetch_add(1, Ordering::SeqCst) {
            0 => Answer::error(429, "slow down").header("retry-after", "0"),
            1 => Answer::dropped(),
            _ => echo(seen),
        },
        _ => echo(seen),
    });
    let scratch = numbers(5);
    run(&scratch, &server, &["-c", COPY]).ok();
    assert_eq!(column(&scratch.rows("out/o.jsonl"), "id"), json!([0, 3, 4]));
    assert_eq!((scratch.totals(), &scratch.summary()["llm"]["retries"]), ([5, 3, 0, 2], &json!(2)));
    assert!(reasons(&scratch)[0].contains("context length"), "{:?}", reasons(&scratch));
}

#[test]
fn a_wrong_key_fails_the_job_and_no_key_is_shown_or_stored() {
    let server = Server::start(|seen| match &*seen.headers["authorization"] {
        "Bearer sk-right" => Answer::text("yes"),
        other => Answer::error(401, &format!("{other} is not a key")),
    });
    let scratch = numbers(3);
    let call = |key| format!("SELECT llm(text, model => 'm', api_key => '{key}') FROM 'in.jsonl'");
    let refused = run(&scratch, &server, &["-c", &call("sk-wrong")]);
    assert!(!refused.stderr.contains("sk-wrong"), "{}", refused.stderr);
    refused.fails(1, &["401"]);
    let mistyped = scratch.sql("SELECT llm('a', api_key => 'sk-wrong', modle => 'm')");
    assert!(!mistyped.stderr.contains("sk-wrong"), "{}", mistyped.stderr);

    let step = "llm_condition_filter: {condition: c, model_params: {api_key: sk-right}}";
    let (explain, copy) = (
        format!("EXPLAIN {}", call("sk-right")),
        format!("COPY ({}) TO 'out/s.jsonl'", call("sk-right")),
    );
    let mut shown = vec![scratch.recipe(&format!("process: [{step}]"), &["--print-sql"]).ok()];
    for args in [&["-c", &explain][..], &["-c", &copy], &["process", "--config", "recipe.yaml"]] {
        shown.push(run(&scratch, &server, args).ok());
    }
    assert_eq!(scratch.totals(), [3, 3, 0, 0]);
    assert!(
        shown.iter().all(|it| !it.stdout.contains("sk-right") && !it.stderr.contains("sk-right"))
    );
    let files = glob::glob(scratch.path("*/**/*").to_str().unwrap()).unwrap().flatten();
    for (file, bytes) in files.filter_map(|it| Some((it.clone(), fs::read(it).ok()?))) {
        assert!(!String::from_utf8_lossy(&bytes).contains("sk-right"), "{}", file.display());
    }
}

#[test]
fn a_cap_stops_the_job_and_a_rerun_pays_only_for_the_rest() {
    let (scratch, server) = (numbers(20), Server::start(echo));
    let capped = ["--llm-max-requests", "8", "--llm-concurrency", "1", "-c", COPY];
    run(&scratch, &server, &capped).fails(1, &["llm_max_requests"]);
    assert_eq!((server.requests().len(), scratch.path("out/o.jsonl").exists()), (8, false));
    run(&scratch, &server, &["-c", COPY]).ok();
    assert_eq!((server.requests().len(), scratch.totals()), (20, [20, 20, 0, 0]));
}

#[test]
fn a_cheap_filter_goes_first_and_a_dry_run_counts_tokens() {
    let (scratch, server) = (numbers(640), Server::start(|_| Answer::text("yes")));
    let steps = "process: [llm_condition_filter: {condition: c}, text_length_filter: {min_len: 0, max_len: 1}]";
    scratch.recipe(steps, &["--print-sql"]).ok();
    run(&scratch, &server, &["process", "--config", "recipe.yaml"]).ok();
    assert_eq!((server.requests().len(), scratch.totals()), (10, [640, 10, 630, 0]));
    let why = run(&scratch, &server, &["why", "out/o.jsonl", "--field", "id=3"]).ok();
    assert!(
        why.stdout.contains("llm_condition_filter") && server.requests().len() == 10,
        "{}",
        why.stdout
    );

    scratch.recipe("process: [llm_condition_filter: {condition: c}]", &["--print-sql"]).ok();
    let dry = run(&scratch, &server, &["process", "--config", "recipe.yaml", "--dry-run"]).ok();
    assert!(
        dry.stdout.contains("about 640 requests, 6400 tokens in and 3200 out"),
        "{}",
        dry.stdout
    );
    assert_eq!(server.requests().len(), 10 + 64);
}

#[test]
fn the_ledger_has_the_score_that_a_row_has_failed_by() {
    let scores = json!({"dimension_scores": {"tone": 2}, "tags": {"topic": "x"}});
    let (scratch, server) = (numbers(1), Server::start(move |_| Answer::text(scores.to_string())));
    let step = json!({"dim_required_keys": ["tone"], "model_params": {"base_url": server.url()}});
    scratch.recipe(&format!("process: [llm_quality_score_filter: {step}]"), &[]).ok();
    let dropped = scratch.query("SELECT statistic, value, rule FROM 'out/_o.run/dropped.parquet'");
    assert_eq!(
        dropped,
        [json!({"statistic": "llm_quality_score", "value": 0.4, "rule": "min_score"})]
    );
}

#[test]
fn a_prompt_can_have_images_and_an_embedding_can_come_from_a_server() {
    let server = Server::start(|seen| match seen.path.ends_with("embeddings") {
        true => Answer::embedding(&[0.6, 0.8]),
        false => Answer::text(seen.body.to_string().matches("data:image/png").count().to_string()),
    });
    let scratch =
        crate::media::scratch_of([json!(["images/scene.png", "images/banner.png"]), json!(null)]);
    let sql = "SELECT llm('How many?', images, model => 'm') AS count, embed(text, model => 'e', api => true) AS vector FROM 'in.jsonl'";
    let rows = parse_lines(&run(&scratch, &server, &["--format", "jsonl", "-c", sql]).ok().stdout);
    assert_eq!(
        (column(&rows, "count"), &rows[0]["vector"]),
        (json!(["2", "0"]), &json!([0.6, 0.8]))
    );
}

#[test]
fn given_the_same_replies_the_operators_write_data_juicer_s_fields() {
    let cases = parse_lines(&fs::read_to_string("tests/llm/cases.jsonl").unwrap());
    let mut problems = Vec::new();
    for case in &cases {
        let (replies, asked) = (case["replies"].clone(), AtomicUsize::new(0));
        let server =
            Server::start(move |_| match replies[asked.fetch_add(1, Ordering::SeqCst)].as_str() {
                Some(reply) => Answer::text(reply),
                None => Answer::error(401, "one request too many"),
            });
        let (mut arguments, mut row) = (case["arguments"].clone(), case["row"].clone());
        arguments["model_params"]["base_url"] = server.url().into();
        // A recipe needs a text in each row.
        row["key"] = "k".into();
        let text_key = if row["text"].is_string() { "text" } else { "key" };
        let scratch = Scratch::with("in.jsonl", lines([row]));
        std::os::unix::fs::symlink(repository("tests"), scratch.path("tests")).unwrap();
        let steps = json!([{case["op"].as_str().unwrap(): arguments}]);
        let keys =
            format!("export_path: o.jsonl\nkeep_stats_in_res_ds: true\ntext_keys: {text_key}");
        let outcome = scratch.recipe(&format!("{keys}\nprocess: {steps}"), &[]);
        let mut found =
            parse_lines(&fs::read_to_string(scratch.path("o.jsonl")).unwrap_or_default());
        for row in &mut found {
            row["key"] = Value::Null;
            // A step that skips a row still gives it the column.
            if agree(&row["__dj__batch_meta__"], &json!({})) {
                row["__dj__batch_meta__"] = Value::Null;
            }
        }
        if outcome.code != Some(0) || !agree(&case["rows"], &found.clone().into()) {
            problems.push(format!(
                "{steps}: expected {}, found {} {}",
                case["rows"],
                json!(found),
                outcome.stderr
            ));
        }
    }
    assert!(cases.len() > 30 && problems.is_empty(), "{}", problems.join("\n\n"));
}

#[test]
fn a_real_model_answers_keeps_to_a_schema_and_filters() {
    let (scratch, model) = (Scratch::new(), installed("llama/smollm2.gguf"));
    let managed = format!("model => '{model}', enable_vllm => true, temperature => 0");
    let schema = json!({"type": "object", "required": ["city", "large"],
                        "properties": {"city": {"enum": ["Paris", "Rome"]}, "large": {"type": "boolean"}}});
    let rows = scratch.query(&format!(
        "SELECT llm('What is the capital of France?', {managed}, max_tokens => 12, allow_truncated => true) AS plain,
                llm('Name the capital of France, in JSON.', {managed}, schema => '{schema}') AS typed"
    ));
    assert!(rows[0]["plain"].as_str().unwrap().contains("Paris"), "{rows:?}");
    assert!(
        rows[0]["typed"]["city"].is_string() && rows[0]["typed"]["large"].is_boolean(),
        "{rows:?}"
    );

    // So small a model needs a grammar to answer as a filter asks.
    scratch.write("in.jsonl", lines([json!({"text": "Cats purr."})]));
    for (answer, kept) in [("yes", 1), ("no", 0)] {
        let sampling = json!({"grammar": format!("root ::= \"{answer}\"")});
        let arguments = json!({"condition": "It is about cats.", "api_or_hf_model": model, "is_hf_model": true, "sampling_params": sampling});
        scratch.recipe(&format!("process: [llm_condition_filter: {arguments}]"), &[]).ok();
        assert_eq!(scratch.totals(), [1, kept, 1 - kept, 0]);
    }
}
