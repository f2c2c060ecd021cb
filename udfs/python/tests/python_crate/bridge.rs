//! Each process here imports Data-Juicer, which takes seconds. tests/bridge/compare.py compares
//! whole recipes with Data-Juicer's own executor.

use std::path::{Path, PathBuf};

use dj_sql_core::{Accelerator, Destination, Kind};
use dj_sql_python::catalogue;
use dj_sql_wire::RunError;
use serde_json::{Value, json};

use crate::driver::*;

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/bridge").canonicalize().unwrap()
}

fn bridged(op: &str, arguments: Value) -> Operator {
    let config = json!({"text_key": "body", "eoc_special_token": "#"}).to_string();
    let paths = [fixtures().join("custom_operators.py")];
    let all =
        json!({"op": op, "arguments": arguments, "config": config, "custom_operator_paths": paths});
    load("data_juicer", all).unwrap()
}

fn texts(texts: &[&str]) -> arrow::array::ArrayRef {
    rows(texts.iter().map(|text| json!({"id": 1, "body": text})).collect())
}

/// A custom mapper with this line as its body.
fn mapper_that(line: &str, folder: &Path) -> Operator {
    let code = format!(
        "import subprocess, sys\nfrom data_juicer.ops import OPERATORS, Mapper\n\
         from data_juicer.utils.lazy_loader import LazyLoader\n\
         @OPERATORS.register_module('own_mapper')\nclass Own(Mapper):\n  \
         def process_single(self, sample):\n    try: {line}\n    except ImportError: pass\n    \
         return sample"
    );
    let path = folder.join("own.py");
    std::fs::write(&path, code).unwrap();
    load("data_juicer", json!({"op": "own_mapper", "custom_operator_paths": path})).unwrap()
}

#[test]
fn a_batched_mapper_may_change_the_number_of_rows() {
    let changes = bridged("split_lines_mapper", json!({})).changes(&texts(&["a\nb", "", "c\nd"]));
    let lines = |a, b| json!([{"body": a}, {"body": b}]);
    assert_eq!(changes, json!([lines("a#", "b#"), [], lines("c#", "d#")]));
}

#[test]
fn a_filter_writes_its_statistic_and_swallows_no_error() {
    let filter = bridged("vowel_ratio_filter", json!({"min_ratio": 0.6, "reversed_range": true}));
    let kept = json!([{"__dj__stats__": {"vowel_ratio": 0.5}}]);
    assert_eq!(filter.changes(&texts(&["ab", "aa"])), json!([kept, []]));
    assert!(matches!(filter.run(&texts(&["ab", ""])), Err(RunError::Batch(_))));
    let why = filter.changes(&texts(&[""]));
    assert_has(why[0].as_str().unwrap(), "ZeroDivisionError");
    assert_has(why[0].as_str().unwrap(), "custom_operators.py, line ");
}

#[test]
fn taggers_and_aggregators_get_their_columns() {
    let tagged = bridged("capitals_tagger_mapper", json!({})).changes(&texts(&["A b C"]));
    assert_eq!(tagged, json!([[{"__dj__meta__": {"capitals": 2}}]]));
    let group = rows(json!([{"body": ["a", "bc"]}]));
    let summed = bridged("longest_text_aggregator", json!({})).changes(&group);
    assert_eq!(summed, json!([[{"__dj__batch_meta__": {"longest": "bc"}}]]));
}

#[test]
fn an_image_operator_reads_relative_paths_and_writes_beside_the_output() {
    let output = tempfile::tempdir().unwrap();
    let mut mapper = bridged("image_face_blur_mapper", json!({}));
    mapper.folder = Some(fixtures().into());
    mapper.access.destination = Destination::Beside(output.path().into());
    let input = rows(json!([{"images": ["stripes.png", "face.png"]}, {"images": ["absent.png"]}]));
    let changes = mapper.changes(&input);
    assert_eq!(changes[0][0]["images"][0], "stripes.png");
    let blurred = Path::new(changes[0][0]["images"][1].as_str().unwrap());
    let folder = output.path().join("__dj__produced_data__/image_face_blur_mapper");
    assert!(blurred.is_file() && blurred.starts_with(folder), "{changes}");
    assert_has(changes[1].as_str().unwrap(), "FileNotFoundError");
}

#[test]
fn a_model_operator_gives_data_juicers_score() {
    let arguments = json!({
        "hf_model": "distilbert/distilgpt2",
        "query_template": "Say something.",
        "valid_dataset": [{"text": "The ferry leaves the harbour at nine."}],
        "min_score": 1.1,
    });
    let input =
        rows(json!([{"text": "The ferry is late again."}, {"text": "Rhythm, myths, crypts."}]));
    let changes = bridged("in_context_influence_filter", arguments).changes(&input);
    let score = changes[0][0]["__dj__stats__"]["in_context_influence"].as_f64().unwrap();
    // Recorded from Data-Juicer's own executor, which drops the second row.
    assert!((score - 1.430_164_5).abs() < 1e-4 && changes[1] == json!([]), "{changes}");
}

#[test]
fn nothing_is_installed_even_if_the_operator_hides_that_it_tried() {
    let folder = tempfile::tempdir().unwrap();
    let line = "LazyLoader(sample['lazy']).x if sample['lazy'] else subprocess.run(\
                [sys.executable, '-m', 'pip', 'install', '--no-index', sample['pip']], check=True)";
    let mapper = mapper_that(line, folder.path());
    let row = |lazy, pip| rows(json!([{"lazy": lazy, "pip": pip}]));
    // pip would fail on this version.
    assert_eq!(mapper.changes(&row("", "pyarrow==0.0.0")), json!([[{}]]));
    assert_has(&mapper.fatal(&row("", "absent-one")), "it needs absent-one");
    assert_has(&mapper.fatal(&row("absent_two", "")), "it needs absent_two");
}

#[test]
fn a_wrong_argument_or_name_is_fatal() {
    let why = bridged("vowel_ratio_filter", json!({"min_ration": 1})).fatal(&texts(&["a"]));
    assert_has(&why, "'min_ration' (did you mean: min_ratio?)");
    let why = bridged("vowel_ration_filter", json!({})).fatal(&texts(&["a"]));
    assert_has(&why, "Did you mean `vowel_ratio_filter`?");
}

#[test]
fn what_cannot_run_says_why_without_importing_data_juicer() {
    let of = |arguments| refusal("data_juicer", arguments);
    assert_has(&of(json!({"op": "image_ohem_selector"})), "the whole data set");
    assert_has(&of(json!({"op": "ray_image_deduplicator"})), "Ray");
    assert_has(&of(json!({"op": "vggt_mapper", "arguments": "[1]"})), "`arguments` is no object");
    assert_has(&of(json!({"op": "vggt_mapper", "arguments": {"index_key": "i"}})), "`index_key`");
    assert_has(&of(json!({"op": "x", "custom_operator_paths": ["no.py"]})), "cannot read no.py");
    assert_has(&of(json!({})), "argument `op`");
    let mapper = bridged("video_camera_pose_megasam_mapper", json!({}));
    assert_has(&mapper.fatal(&texts(&["a"])), "only on a GPU");
}

#[test]
fn the_variant_is_the_operator_itself() {
    let variant = |op| {
        let values = json!({"op": op});
        let it = definition("data_juicer").variant.unwrap()(values.as_object().unwrap()).unwrap();
        assert_has(it.notice.unwrap(), "Data-Juicer");
        assert_eq!(it.name, op);
        (it.kind, it.accelerator)
    };
    assert_eq!(variant("image_text_matching_filter"), (Kind::Filter, Accelerator::Cuda));
    assert_eq!(variant("own_aggregator"), (Kind::Aggregator, Accelerator::Cpu));
    assert_eq!(variant("own"), (Kind::Mapper, Accelerator::Cpu));
}

#[test]
fn the_catalogue_agrees_with_data_juicers_registry() {
    let code = "import os\nos.environ.update(PIP_NO_INDEX='1', UV_OFFLINE='1')\n\
        from data_juicer import ops\nimport data_juicer.ops.op_fusion\n\
        def f(name):\n  op = ops.OPERATORS.modules[name]\n  \
        rowwise = issubclass(op, (ops.Mapper, ops.Filter, ops.Aggregator))\n  \
        local = rowwise and 'default' in op._supported_exec_modes\n  \
        return f'{op._accelerator} {local} {name in ops.TAGGING_OPS.modules}'.lower()";
    let names = rows(catalogue().map(|entry| json!({"name": entry.name})).collect());
    assert_eq!(names.len(), 228);
    for (entry, found) in catalogue().zip(function(code, "Utf8").values(&names)) {
        let start = format!("{} {} ", entry.accelerator, entry.obstacle.is_none());
        assert!(found.starts_with(&start), "{entry:?}: {found}");
        assert!(entry.writes_meta || found.ends_with("false"), "{entry:?}");
    }
}
