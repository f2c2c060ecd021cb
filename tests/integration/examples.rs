//! The programs in `examples/` and the pipelines in `sql/`.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::scratch::{Scratch, column, repository};

#[path = "../../examples/own_operator.rs"]
mod own_operator;
#[path = "../../examples/own_session.rs"]
mod own_session;
#[path = "../../examples/query.rs"]
mod query;

#[test]
fn the_examples_run() {
    for main in [query::main, own_session::main, own_operator::main] {
        main().unwrap();
    }
}

#[test]
fn the_pipelines_run_and_the_recipe_agrees_with_the_sql() {
    let scratch = Scratch::new();
    symlink(repository("data"), scratch.path("data")).unwrap();
    for file in glob::glob("sql/*").unwrap().flatten() {
        let path = file.canonicalize().unwrap().into_os_string().into_string().unwrap();
        let args: &[&str] =
            if path.ends_with(".sql") { &["-f", &path] } else { &["process", "--config", &path] };
        scratch.run(args).ok();
        assert_eq!(scratch.totals()[0], 30, "{path}");
    }
    let curated = scratch.query("SELECT * EXCEPT (vector) FROM 'out/curated.parquet'");
    assert_eq!((curated.len(), &curated), (18, &scratch.rows("out/clean.jsonl")));
    let types =
        scratch.query("SELECT DISTINCT arrow_typeof(vector) AS type FROM 'out/curated.parquet'");
    assert_eq!(column(&types, "type"), json!(["FixedSizeList(384 x Float32, field: 'element')"]));
}
