//! The programs in `examples/` and the pipelines in `sql/`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::model_recipes::CHECKPOINTS;
use crate::scratch::{Scratch, column, parse_lines, repository};

#[path = "../../examples/own_operator.rs"]
mod own_operator;
#[path = "../../examples/own_session.rs"]
mod own_session;
#[path = "../../examples/query.rs"]
mod query;
#[path = "../../examples/readme.rs"]
mod readme;

#[test]
fn the_examples_run() {
    for main in [readme::main, query::main, own_session::main, own_operator::main] {
        main().unwrap();
    }
}

#[test]
fn the_pipelines_run_and_the_recipe_agrees_with_the_sql() {
    let scratch = Scratch::new();
    symlink(repository("data"), scratch.path("data")).unwrap();
    // A stand-in, which is less sure of a language than the real model.
    scratch.write(
        "cache/models/lid.176.bin",
        fs::read(repository("tests/reference/lm/lid.176.bin")).unwrap(),
    );
    // More stand-ins, with random weights: a folder comes before a name on the Hub.
    for (name, checkpoint) in [
        ("openai/clip-vit-base-patch32", "clip"),
        ("Falconsai/nsfw_image_detection", "vit"),
        (
            "shunk031/aesthetics-predictor-v2-sac-logos-ava1-l14-linearMSE",
            "aesthetics-predictor-v2-linear",
        ),
    ] {
        fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        symlink(format!("{}/{checkpoint}", *CHECKPOINTS), scratch.path(name)).unwrap();
    }
    let mut steps = Vec::new();
    for file in glob::glob("sql/*").unwrap().flatten() {
        let path = file.canonicalize().unwrap().into_os_string().into_string().unwrap();
        let args: &[&str] =
            if path.ends_with(".sql") { &["-f", &path] } else { &["process", "--config", &path] };
        let lenient: &[&str] = if path.contains("fineweb") {
            &["--language_id_score_filter.min_score=0.5"]
        } else {
            &[]
        };
        scratch.run(&[args, lenient].concat()).ok();
        steps.extend(scratch.steps());
    }
    for step in [
        "image_shape_filter 6>4",
        "image_deduplicator 3>2",
        "video_split_by_scene_mapper 2>2",
        "video_motion_score_filter 3>2",
    ] {
        assert!(steps.iter().any(|it| it == step), "{step}: {steps:#?}");
    }
    for (name, kept) in [
        ("c4", json!([1, 2, 4])),
        ("gopher", json!([1, 2])),
        ("fineweb", json!([1, 2])),
        ("code", json!([1, 2])),
        ("chinese", json!([1, 3])),
        ("instructions", json!([1, 2])),
    ] {
        let output = scratch.read(&format!("out/{name}.jsonl"));
        assert_eq!(column(&parse_lines(&output), "id"), kept, "{name}");
        assert!(!output.contains("Copyright") && !output.contains("ann@example.org"), "{output}");
    }
    let curated = scratch.query("SELECT * EXCEPT (vector) FROM 'out/curated.parquet'");
    assert_eq!((curated.len(), &curated), (18, &scratch.rows("out/clean.jsonl")));
    let types =
        scratch.query("SELECT DISTINCT arrow_typeof(vector) AS type FROM 'out/curated.parquet'");
    assert_eq!(column(&types, "type"), json!(["FixedSizeList(384 x Float32, field: 'element')"]));
}
