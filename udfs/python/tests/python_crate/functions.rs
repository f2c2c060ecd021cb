use std::sync::Arc;

use arrow::array::{
    ArrayRef, Date32Array, DictionaryArray, ListArray, StringViewArray, StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Int8Type;
use dj_sql_core::{Accelerator, json_field};
use dj_sql_wire::RunError;
use serde_json::json;

use crate::driver::*;

#[test]
fn a_body_gets_the_members_and_is_not_called_for_all_nulls() {
    let input = rows(json!([{"a": 2, "b": "x"}, {"a": null, "b": null}, {"a": null, "b": "y"}]));
    let body = function("\n    count = a or 1\n    return b * count\n  ", "Utf8View");
    assert_eq!(body.values(&input), ["xx", "", "y"]);
    let nothing: ArrayRef = Arc::new(StructArray::new_empty_fields(2, None));
    assert_eq!(function(" return DEVICE ", "Utf8").values(&nothing), ["cpu", "cpu"]);
    let shadow = load("python", json!({"name": "abs", "code": "return str(abs(a))"})).unwrap();
    assert_eq!(shadow.values(&numbers(&[-1])), ["1"]);
}

#[test]
fn an_exception_costs_its_row_and_shows_the_users_line() {
    let code = "import statistics\ncalls = []\ndef F(a):\n    calls.append(a)\n    \
                statistics.mean([1] * a)\n    return len(calls)";
    let function = function(code, "Int64");
    let why = "StatisticsError: mean requires at least one data point \
               (<f>, line 5: statistics.mean([1] * a))";
    let expected = [Ok("1".into()), Err(why.into()), Ok("3".into())];
    assert_eq!(function.run(&numbers(&[1, 0, 1])).unwrap(), expected);
    // The same process, in which the code has run once.
    assert_eq!(function.values(&numbers(&[1])), ["4"]);
}

#[test]
fn printing_reading_and_exiting_do_not_reach_the_stream() {
    let code = "import os, sys\nprint('hello')\nos.write(1, b'bytes\\n')\n\
                if a: sys.exit(3)\nreturn len(sys.stdin.read())";
    let expected = [Err("SystemExit: 3 (<f>, line 4: if a: sys.exit(3))".into()), Ok("0".into())];
    assert_eq!(function(code, "Int64").run(&numbers(&[1, 0])).unwrap(), expected);
}

#[test]
fn a_value_that_does_not_fit_rejects_its_row() {
    for (returns, good, shown, bad) in [
        ("Int8", "numpy.float32(2)", "2", "1.5, 300, 'x', float('nan')"),
        ("Utf8View", "'x'", "x", "1, '\\ud800', b'\\xff'"),
        ("List(Utf8View)", "('a', None)", "[a, ]", "'ab', [1]"),
        ("FixedSizeList(2 x Float32)", "numpy.ones(2)", "[1.0, 1.0]", "[1], [1, 2, 3]"),
        ("List(non-null Int64)", "[1]", "[1]", "[None]"),
        (r#"Struct("x": Int64, "y": Utf8View)"#, "{'y': 'z'}", "{x: , y: z}", "{'w': 1}, 5"),
        ("Decimal128(5, 2)", "1.25", "1.25", "1e9, 'x'"),
        ("Date32", "datetime.date(2020, 1, 2)", "2020-01-02", "'x', []"),
    ] {
        let code = format!("import datetime, numpy\nreturn [{good}, {bad}][a]");
        let count = bad.replace("1, 2, 3", "").split(", ").count() as i64;
        let results = function(&code, returns).run(&numbers(&Vec::from_iter(0..=count))).unwrap();
        assert_eq!(results[0], Ok(shown.into()), "{returns}");
        for result in &results[1..] {
            assert_has(result.as_ref().expect_err(returns), "the result ");
        }
    }
}

#[test]
fn views_dictionaries_and_json_at_any_depth_arrive_as_values() {
    let texts = |values: [&str; 2]| Arc::new(StringViewArray::from_iter_values(values)) as ArrayRef;
    let inner = members([(json_field("j"), texts(["[1, 12345678901234567890123]", "null"]))]);
    let item = Arc::new(member("item", inner.clone()).0);
    let list = ListArray::new(item, OffsetBuffer::from_lengths([1, 1]), inner, None);
    let input = members([
        member("a", texts(["a text that is too long to be inlined", "b"])),
        member("b", Arc::new(DictionaryArray::<Int8Type>::from_iter(["k", "k"]))),
        member("c", Arc::new(list)),
        (json_field("d"), texts([r#"{"x": true}"#, "2"])),
    ]);
    let function = function("return repr([a[-3:], b, c, d])", "Utf8View");
    let first = "['ned', 'k', [{'j': [1, 12345678901234567890123]}], {'x': True}]";
    assert_eq!(function.values(&input), [first, "['b', 'k', [{'j': None}], 2]"]);
    assert_eq!(function.values(&input.slice(1, 1)), ["['b', 'k', [{'j': None}], 2]"]);
}

#[test]
fn an_argument_that_python_cannot_hold_costs_its_row() {
    let input = members([member("day", Arc::new(Date32Array::from(vec![0, i32::MAX])))]);
    let results = function("return day.year", "Int64").run(&input).unwrap();
    assert_eq!(results[0], Ok("1970".into()));
    assert_has(results[1].as_ref().unwrap_err(), "Python cannot hold the value of `day`");
}

#[test]
fn a_batched_function_gets_lists_and_fails_as_a_batch() {
    let code = "def f(a):\n    return [len(a) // it for it in a if it < 9]";
    let arguments = json!({"name": "f", "code": code, "returns": "Int64", "batched": true});
    let function = load("python", arguments).unwrap();
    assert_eq!(function.values(&rows(json!([{"a": 1}, {"a": null}, {"a": 2}]))), ["2", "", "1"]);
    let Err(RunError::Batch(why)) = function.run(&numbers(&[1, 0])) else { panic!() };
    assert_has(&why, "ZeroDivisionError");
    let short = RunError::Batch("it returned 1 values for 2 rows".into());
    assert_eq!(function.run(&numbers(&[1, 9])), Err(short));
}

#[test]
fn running_out_of_memory_is_no_fault_of_the_row() {
    for code in ["return bytes(1 << 60)", "raise RuntimeError('CUDA out of memory.')\nreturn"] {
        let result = function(code, "Binary").run(&numbers(&[1]));
        assert!(matches!(result, Err(RunError::OutOfMemory(_))), "{result:?}");
    }
}

#[test]
fn what_no_row_could_escape_is_fatal() {
    let loading = |code| refusal("python", json!({"name": "f", "code": code}));
    assert_eq!(
        loading("x = 1\nreturn x +"),
        "SyntaxError: invalid syntax (<f>, line 2: return x +)"
    );
    assert_has(&loading("def g(a): return a"), "nor defines a function `f`");
    assert_has(&loading(" "), "argument `code`");
    assert_has(&refusal("python", json!({"code": "return", "returns": "Int"})), "`returns`");

    let running = |code| function(code, "Int64").fatal(&numbers(&[1]));
    assert_has(&running("import no_such_package\nreturn a"), "'no_such_package' (<f>, line 1");
    assert_has(&running("import no_such_package\nreturn a"), "DJ_SQL_PYTHON");
    assert_has(&running("1 / 0\ndef f(a): return a"), "(<f>, line 1: 1 / 0)");
    assert_has(&running("def f(a, b): return a"), "cannot be called with (a)");
}

#[test]
fn the_variant_has_the_functions_name_and_accelerator() {
    let variant = |values: serde_json::Value| {
        let it = definition("python").variant.unwrap()(values.as_object().unwrap()).unwrap();
        (it.name, it.accelerator)
    };
    assert_eq!(variant(json!({"name": "score", "cuda": true})), ("score", Accelerator::Cuda));
    assert_eq!(variant(json!({})), ("python", Accelerator::Cpu));
}
