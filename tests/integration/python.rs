//! Users' own functions, and the bridge to Data-Juicer, in the Python that `scripts/install-bridge` makes.

use std::process::Command;

use dj_sql::Engine;
use serde_json::json;

use crate::media::reasons;
use crate::scratch::{Outcome, Scratch, column, installed, lines, parse_lines};

fn texts(texts: &[&str]) -> Scratch {
    Scratch::with(
        "in.jsonl",
        lines(texts.iter().zip(0..).map(|(text, id)| json!({"id": id, "text": text}))),
    )
}

#[test]
fn a_macro_needs_no_python_and_can_hold_operators() {
    let scratch = texts(&["one two  three", "four"]);
    let sql = "CREATE FUNCTION tidy(t) AS whitespace_normalization(upper(t));
               CREATE FUNCTION is_long(t, least INT DEFAULT 2) RETURNS BOOLEAN RETURN words_num_filter(tidy(t), min_num => least);
               CREATE FUNCTION half(DOUBLE) RETURNS DOUBLE LANGUAGE SQL AS '$1 / 2';
               CREATE MACRO first(s) AS s.a;
               SELECT tidy(text), half(id + 1) AS half, first({a: id}) AS a, is_long(text, least => 9) AS very FROM 'in.jsonl' WHERE is_long(text)";
    let outcome = Outcome::of(
        scratch.command(&["--format", "jsonl", "-c", sql]).env("DJ_SQL_PYTHON", "absent"),
    );
    assert_eq!(
        parse_lines(&outcome.ok().stdout),
        [json!({"tidy(text)": "ONE TWO  THREE", "half": 0.5, "a": 0, "very": false})]
    );
    for (sql, words) in [
        ("CREATE FUNCTION lower(x) AS x", "built-in"),
        ("CREATE FUNCTION f(x) AS x; CREATE FUNCTION f(x) AS x", "OR REPLACE"),
        ("CREATE FUNCTION f(x) AS x; SELECT f()", "`x` is missing"),
        ("CREATE FUNCTION f(x) AS x; DROP FUNCTION f; SELECT f(1)", "f"),
        (
            "CREATE FUNCTION f(x) AS x + x + x + x; SELECT f(f(f(f(f(f(f(f(f(f(f(1)))))))))))",
            "too large",
        ),
    ] {
        scratch.sql(sql).fails(1, &[words]);
    }
}

#[test]
fn an_exception_costs_one_row_and_shows_the_user_s_line() {
    let scratch = texts(&["4", "x", "0", "8"]);
    let sql = "CREATE FUNCTION share(text TEXT, whole INT) RETURNS DOUBLE LANGUAGE PYTHON AS $$
number = int(text)
return whole / number
$$;
COPY (SELECT id, share(text, 2) AS share FROM 'in.jsonl') TO 'out/o.jsonl'";
    scratch.run(&["-c", sql]).ok();
    assert_eq!(column(&scratch.rows("out/o.jsonl"), "share"), json!([0.5, 0.25]));
    assert_eq!(scratch.steps(), ["share 4>2"]);
    let reasons = reasons(&scratch);
    assert!(
        reasons[0].contains("number = int(text)") && reasons[1].contains("ZeroDivisionError"),
        "{reasons:?}"
    );
    let why = scratch.run(&["why", "out/o.jsonl", "--field", "id=0"]).ok();
    assert!(why.stdout.contains("share"), "{}", why.stdout);
}

#[test]
fn a_cuda_tagged_function_gets_batches_from_the_device_executor() {
    let scratch = texts(&["a", "b", "c"]);
    let sql = "CREATE FUNCTION place(text TEXT) RETURNS TEXT LANGUAGE PYTHON
               SET cuda = true SET batched = true SET memory = '100MB' SET batch_size = 2
               AS $$return [f'{DEVICE} {len(text)}'] * len(text)$$;
               SELECT place(text) AS it FROM 'in.jsonl'";
    let outcome = Outcome::of(
        scratch.command(&["--format", "jsonl", "-c", sql]).env("CUDA_VISIBLE_DEVICES", ""),
    )
    .ok();
    assert!(outcome.stderr.contains("run on the CPU"), "{}", outcome.stderr);
    let mut sizes =
        Vec::from_iter(parse_lines(&outcome.stdout).iter().map(|it| it["it"].to_string()));
    sizes.sort();
    assert_eq!(sizes, [r#""cpu 1""#, r#""cpu 2""#, r#""cpu 2""#]);
}

#[test]
fn a_mapper_can_add_and_retype_fields_and_leaves_the_rest_as_it_was() {
    let rows = "{\"text\": \"caf\\u00e9\", \"price\": 1.50, \"n\": 1, \"meta\": {\"a\": 1}}\n{\"text\": \"tea\", \"n\": 2, \"meta\": {\"a\": 2}}\n";
    let scratch = Scratch::with("in.jsonl", rows);
    let lambda = |body: &str| format!("python_lambda_mapper: {{lambda_str: \"lambda r: {body}\"}}");
    scratch.recipe_and_its_sql(&format!("process: [{}]", lambda("r")));
    assert_eq!(scratch.read("out/o.jsonl"), rows);

    let steps = [
        lambda(
            "{**r, 'n': r['n'] / 2, 'title': r['text'] * 2, 'meta': {**r['meta'], 'b': len(r['text'])}, 'tags': [1, 'x']}",
        ),
        "text_length_filter: {text_key: title, min_len: 1}".to_owned(),
        "specified_numeric_field_filter: {field_key: meta.b, min_value: 4}".to_owned(),
        lambda("{**r, 'both': [r['n'], r['tags'][1]]}"),
    ];
    let rows = scratch.recipe_and_its_sql(&format!("process: [{}]", steps.join(", ")));
    let expected = json!({"text": "café", "price": 1.5, "n": 0.5, "meta": {"a": 1, "b": 4}, "title": "cafécafé", "tags": [1, "x"], "both": [0.5, "x"]});
    assert_eq!((rows, scratch.totals()), (vec![expected], [2, 1, 1, 0]));
    assert!(scratch.read("out/o.jsonl").contains("1.50"));

    scratch.query(
        "COPY (FROM python_lambda_mapper('in.jsonl', lambda_str => 'lambda r: {**r, \"size\": 3, \"more\": 4}', columns => {size: 'integer'})) TO 'o.parquet'",
    );
    let rows = scratch.query(
        "SELECT size + 1 AS size, CAST(__dj__fields__ AS TEXT) AS rest FROM 'o.parquet' LIMIT 1",
    );
    assert!(rows[0]["size"] == 4 && rows[0]["rest"].to_string().contains("more"), "{rows:?}");
}

#[test]
fn bytes_that_a_mapper_changes_stay_bytes() {
    let sql = "SELECT encode(raw, 'hex') AS raw, encode(photo['bytes'], 'hex') AS photo, __dj__fields__ IS NULL AS fits
        FROM python_lambda_mapper((SELECT X'00ff' AS raw, {bytes: X'01', path: 'p'} AS photo),
             lambda_str => 'lambda r: {\"raw\": r[\"raw\"] * 2, \"photo\": {\"bytes\": r[\"raw\"], \"path\": None}}')";
    assert_eq!(
        Scratch::new().query(sql),
        [json!({"raw": "00ff00ff", "photo": "00ff", "fits": true})]
    );
}

#[test]
fn a_batched_mapper_accounts_for_the_rows_that_it_adds_and_drops() {
    let scratch = texts(&["a b c", "", "d"]);
    scratch.write(
        "split.py",
        "def words(rows):\n    pairs = [(i, w) for i, t in zip(rows['id'], rows['text']) for w in t.split()]\n    return {'id': [i for i, _ in pairs], 'text': [w for _, w in pairs]}\n",
    );
    let step = "python_file_mapper: {file_path: split.py, function_name: words, batched: true}";
    let rows = scratch
        .recipe_and_its_sql(&format!("process: [general_fused_op: {{fused_op_list: [{step}]}}]"));
    assert_eq!(
        (column(&rows, "text"), column(&rows, "id")),
        (json!(["a", "b", "c", "d"]), json!([0, 0, 0, 2]))
    );
    assert_eq!(
        (scratch.steps(), scratch.totals()),
        (vec!["python_file_mapper 3>4".to_owned()], [3, 4, 1, 0])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_embedding_program_must_allow_python() {
    let scratch = Scratch::new();
    let code = format!("open(\"{}\", \"w\")", scratch.path("ran").display());
    let engine = Engine::builder().build().unwrap();
    for call in [
        "llm('a', model => 'm', enable_vllm => true)",
        "python({a: 1}, code => 'CODE; return \"\"')",
        "* FROM python_lambda_mapper((SELECT 1 AS a), lambda_str => 'lambda r: CODE')",
    ] {
        let sql = format!("SELECT {}", call.replace("CODE", &code));
        let error = engine.sql(&sql).await.unwrap().collect().await.unwrap_err();
        assert!(error.to_string().contains("allow_python"), "{error}");
    }
    assert!(!scratch.path("ran").exists());
}

#[test]
fn printed_sql_shows_what_is_bridged_and_needs_no_python() {
    let scratch = texts(&["a"]);
    scratch
        .recipe(
            "process: [clean_html_mapper, image_text_matching_filter: {min_score: 0.4}]",
            &["--print-sql"],
        )
        .ok();
    let mut command = scratch.command(&["process", "--config", "recipe.yaml", "--print-sql"]);
    let sql = Outcome::of(command.env("DJ_SQL_PYTHON", "absent")).ok().stdout;
    let bridged = Vec::from_iter(sql.lines().filter(|line| line.contains("bridged")));
    assert!(
        matches!(bridged[..], [line] if line.contains("op => 'image_text_matching_filter'")),
        "{sql}"
    );
    scratch.recipe("process: [image_ohem_selector]", &[]).fails(1, &["cannot run here"]);
}

#[test]
fn bridged_operators_give_data_juicer_s_own_results() {
    let python = installed("bridge/bin/python");
    let arguments = ["-B", "tests/bridge/compare.py", env!("CARGO_BIN_EXE_dj-sql")];
    Outcome::of(Command::new(&python).env("DJ_SQL_PYTHON", &python).args(arguments)).ok();
}
