use super::*;
use crate::Kind::Json;

#[test]
fn plain_lines_need_no_conversion_even_if_the_first_is_bad() {
    let firsts =
        ["", "\u{feff}{}", "{}\r", "[1, 2]", "[INFO] go", "# a", "{", r#"{"a":"#, r#"{"a": "b"#];
    for first in firsts {
        assert!(read(Json, format!("{first}\n{{\"a\": 1}}\n{{\"a\": 2}}\n")).is_lines, "{first}");
    }
    let long = format!("{{\"a\": \"{}\"}}\n{{}}", "x".repeat(100_000));
    for file in ["", "{}", "{}\r\n", "{\"a\": \"b\n", "{}\n{}{}\n{}\n{}", &long] {
        assert!(read(Json, file).is_lines, "{file}");
    }
}

#[test]
fn other_arrangements_are_converted() {
    let files = [
        r#"[{"a":1},{"a":2}]"#,
        "[\n{\"a\":1}\n,\n{\"a\":2}\n]",
        "[{\"a\":1}]\n\u{feff}[][{\"a\":2},]",
        "{\n  \"a\": 1\n}\n{\n  \"a\": 2\n}",
        r#"{"a":1}{"a":2}"#,
        "{\"a\":1},\n{\"a\":2},\n",
        "{\"a\":1}\r{\"a\":2}",
    ];
    for file in files {
        let outcome = read(Json, file);
        assert_eq!(outcome.records(), [r#"{"a":1}"#, r#"{"a":2}"#], "{file}");
        assert!(!outcome.is_lines, "{file}");
    }
}

#[test]
fn only_white_space_between_tokens_goes() {
    let file = "[\r\n {\"b\" : 1.50,\r\n \"a\": [NaN, \"\\u00e9 ]\\\\\"]},\r\n {\"a\": 1 \n 2}]";
    assert_eq!(
        read(Json, file).lines,
        [r#"2 0 {"b":1.50,"a":[NaN,"\u00e9 ]\\"]}"#, r#"4 1 {"a":1 2}"#]
    );
}

#[test]
fn a_bad_item_costs_only_itself() {
    let outcome = read(Json, b"[1, \"a\", [{}], {\"a\":\"\xff\"}, {\"a\":\"x \"y\" z\"}, {}]");
    let bad: Vec<_> = outcome.records().iter().map(|record| record.starts_with('!')).collect();
    assert_eq!(bad, [true, true, true, true, false, false]);
    assert_eq!(
        read(Json, "{}\r!x\r{\"a\r{}").lines[1..],
        ["2 1 !it is not a JSON object", "3 2 {\"a", "4 3 {}"]
    );
}

#[test]
fn a_comment_does_not_hide_an_array() {
    assert_eq!(read(Json, "// rows\n[{},{}]").records()[1..], ["{}", "{}"]);
}

#[test]
fn an_array_cut_anywhere_is_refused() {
    let file = "[\n{\"a\": \"x\\\"\"},\n{\"a\": [1]}\n]";
    for end in 1..file.len() {
        assert_refused(Json, &file[..end], "cut short");
    }
    assert_refused(Json, "{\n \"a\": 1,\n", "record that starts on line 1");
}

#[test]
fn syntax_that_loses_its_place_is_refused() {
    assert_refused(Json, "[{\"a\": 1,\n{\"a\": 2}]", "line 2: an object starts");
    assert_refused(Json, "[\n{\"a\": \"5\" long\"},\n{}]", "line 2: a string is not closed");
    assert_refused(Json, r#"[{"a":"5" x"},{"a":"6" y"},{}]"#, "not escaped");
    assert_refused(Json, r#"[{"a":[1}]"#, "matches no opening");
    assert_refused(Json, r#"[{"a":1}, "b":2}]"#, "colon");
    assert_refused(Json, "[{}]\n]", "line 2: something is outside");
}

#[test]
fn a_wrapper_is_one_row_with_a_notice() {
    for count in [1, 30_000] {
        let outcome = read(Json, format!("{{\"v\": 1, \"data\": [{}{{}}]}}", "{}, ".repeat(count)));
        assert!(outcome.lines.len() == 1 && outcome.notices.contains("\"data\""));
    }
    assert_eq!(read(Json, "{\"data\": [{}]}\n{\"data\": [{}]}").notices, "");
}
