use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, Date32Array, Float64Array, StringViewArray};
use dj_sql_core::{Kernel, json_field};
use dj_sql_wire::RunError;
use serde_json::json;

use crate::driver::*;

fn lambda(code: &str, batched: bool) -> Operator {
    load("python_lambda_mapper", json!({"lambda_str": code, "batched": batched})).unwrap()
}

#[test]
fn only_what_differs_comes_back() {
    let input = rows(json!([{"text": "a", "n": 1, "meta": {"k": 1}}, {"text": "B", "n": 0}]));
    let edit = lambda("lambda row: {**row, 'text': row['text'].upper(), 'n': row['n'] > 0}", false);
    assert_eq!(edit.changes(&input), json!([[{"text": "A", "n": true}], [{"n": false}]]));
    let why = "AttributeError: 'NoneType' object has no attribute 'update' \
               (<lambda_str>, line 1: lambda row: row['meta'].update(k=2) or {})";
    let in_place = lambda("lambda row: row['meta'].update(k=2) or {}", false);
    assert_eq!(in_place.changes(&input), json!([[{"meta": {"k": 2}}], why]));
    assert_eq!(lambda("", false).changes(&input), json!([[{}], [{}]]));
    assert_eq!(
        lambda("lambda row: None", false).changes(&numbers(&[1])),
        json!(["the function must return a dictionary, not NoneType"])
    );
}

#[test]
fn as_in_data_juicer_only_a_batch_can_lose_a_column() {
    let (input, code) = (rows(json!([{"a": 1, "b": 2}])), "lambda it: {'c': it.pop('b')}");
    assert_eq!(lambda(code, false).changes(&input), json!([[{"c": 2}]]));
    assert_eq!(lambda(code, true).changes(&input), json!([[{"c": 2, "__dj__removed__": ["b"]}]]));
}

#[test]
fn values_that_json_lacks_come_out_sensibly() {
    let input = members([
        member("nan", Arc::new(Float64Array::from(vec![f64::NAN]))),
        member("day", Arc::new(Date32Array::from(vec![1]))),
        member("raw", Arc::new(BinaryViewArray::from_iter_values([b"ab"]))),
    ]);
    assert_eq!(lambda("lambda row: row", false).changes(&input), json!([[{}]]));
    let code = "lambda row: (lambda np: {'nan': None, 'raw': row['raw'] + b'c', 'new': \
                (row['day'], row['nan'], np.eye(1), np.int8(1), {np.int8(2): {10, 9}}, '\\ud800', \
                np.datetime64(0, 'ns'))})(__import__('numpy'))";
    let new =
        json!(["1970-01-02", null, [[1.0]], 1, {"2": [9, 10]}, "\u{fffd}", "1970-01-01T00:00:00"]);
    let expected =
        json!({"nan": null, "raw": "data:application/octet-stream;base64,YWJj", "new": new});
    assert_eq!(lambda(code, false).changes(&input), json!([[expected]]));
    assert_eq!(
        lambda("lambda row: {'x': object()}", false).changes(&input),
        json!(["`x`: a value of type object cannot be stored"])
    );
}

#[test]
fn earlier_steps_fields_are_laid_over_the_row() {
    let text = |text| Arc::new(StringViewArray::from(vec![text])) as ArrayRef;
    let fields = r#"{"a": "data:application/octet-stream;base64,YQ==", "__dj__removed__": ["b"]}"#;
    let input = members([
        member("a", text(Some("old"))),
        member("b", text(Some("gone"))),
        (json_field("__dj__stats__"), text(None)),
        (json_field("__dj__fields__"), text(Some(fields))),
    ]);
    assert_eq!(
        lambda("lambda row: {'seen': repr(row)}", false).changes(&input),
        json!([[{"seen": "{'a': b'a', '__dj__stats__': {}}"}]])
    );
}

#[test]
fn media_paths_are_absolute_for_the_code_and_do_not_count_as_changed() {
    let input = rows(json!([{"images": ["a.png", "/b.png"], "videos": ["c.mp4", "s3://d/e"]}]));
    let code = "lambda row: {'seen': row['videos'], 'images': row['images'] + ['/new.png']}";
    let mapper = Operator { folder: Some(Path::new("/data").into()), ..lambda(code, false) };
    let changes =
        json!({"images": ["a.png", "/b.png", "/new.png"], "seen": ["/data/c.mp4", "s3://d/e"]});
    assert_eq!(mapper.changes(&input), json!([[changes]]));
}

#[test]
fn a_batch_keeps_its_places_until_it_changes_the_number_of_rows() {
    let code = "lambda it: {'a': [len(it['a']) * 10 // (a + 1) for a in it['a'] \
                for _ in range(abs(a))]}";
    let mapper = lambda(code, true);
    assert_eq!(mapper.changes(&numbers(&[1, 1])), json!([[{"a": 10}], [{"a": 10}]]));
    assert!(matches!(mapper.run(&numbers(&[1, -1])), Err(RunError::Batch(_))));
    let expected = json!([[], [{"a": 3}, {"a": 3}], [{"a": 5}], [{"a": 3}, {"a": 3}]]);
    assert_eq!(mapper.changes(&numbers(&[0, 2, 1, 2])), expected);
    // These two counts add up to the batch's.
    assert_eq!(mapper.changes(&numbers(&[0, 2])), json!([[], [{"a": 3}, {"a": 3}]]));
    assert_eq!(
        mapper.changes(&rows(json!([{"a": 2, "b": 0}]))),
        json!(["to change the number of rows, return every column: `a` has 2, `b` has 1"])
    );
}

#[test]
fn a_file_is_an_asset_and_its_lines_are_quoted() {
    let folder = tempfile::tempdir().unwrap();
    // It must not hide the module of the same name.
    let path = folder.path().join("json.py");
    let code = "import json\ndef process_single(row):\n    return {'b': json.dumps(1 // row['a'])}";
    std::fs::write(&path, code).unwrap();
    let arguments = json!({"file_path": path});
    let instance = definition("python_file_mapper").instantiate(arguments.as_object().unwrap());
    let Kernel::Device(kernel) = instance.unwrap().kernel else { panic!() };
    assert_eq!(kernel.assets()[0].path(), path);

    let changes = load("python_file_mapper", arguments).unwrap().changes(&numbers(&[1, 0]));
    assert_eq!(changes[0], json!([{"b": "1"}]));
    assert_has(changes[1].as_str().unwrap(), &format!("({}, line 3: return {{", path.display()));
    let other = load("python_file_mapper", json!({"file_path": path, "function_name": "other"}));
    assert_has(&other.unwrap().fatal(&numbers(&[1])), "has no function `other`");
}

#[test]
fn wrong_code_is_found_before_any_row() {
    let of_lambda = |code| refusal("python_lambda_mapper", json!({"lambda_str": code}));
    assert_has(&of_lambda("lambda a, b: a"), "a lambda with one parameter");
    assert_has(&of_lambda("lambda a: a +"), "SyntaxError");
    let of_file = |path| refusal("python_file_mapper", json!({"file_path": path}));
    assert_has(&of_file("absent.py"), "cannot read absent.py");
    assert_has(&of_file("notes.txt"), "is no .py file");
}
