use serde_json::json;

use super::*;
use crate::testing::for_texts;

fn run(source: &str) -> Result<bool, String> {
    let row = json!({"n": 5, "s": "a note", "none": null, "m": {"tags": ["x", 1], "年": 2.5}});
    Condition::parse(source)?.holds(&row)
}

fn check(truth: bool, sources: &[&str]) {
    for source in sources {
        assert_eq!(run(source), Ok(truth), "{source}");
    }
}

#[test]
fn compares_as_python_does() {
    check(true, &["2 < n <= 5.0", "n == 1 or n == 5 and s", "not n == 4", "-n < - -1", "n"]);
    check(true, &["'note' in s", "True in m.tags", "'tags' in m", "n in {4, 5}", "(m).年 == 2.5"]);
    check(true, &["m.tags == ['x', 1.]", "m.tags != ('x', 1)", "{1} < {2, 1}", "n in (5,)"]);
    check(false, &["5 < n < 's'", "n == '5'", "(n or 1) == 5", "[]", "n == 4 and n < s"]);
}

#[test]
fn a_comparison_with_null_is_false_except_not_in() {
    check(false, &["none == None", "none != 1", "none is None", "n is not None", "n.x in [None]"]);
    check(true, &["absent not in [1]", "1 not in none == 7", "not none > 1", "not m.absent"]);
}

#[test]
fn reads_pythons_literals() {
    check(true, &["0x1F == 0o37 == 0b1_1111 == 3_1 == 3.1e+1 == .31E2", "1e999 > n # large"]);
    check(true, &[r#"'\x61\40\u006e' "o" '''te''' == s"#, r"r'\n\'' == '\\n\\' u'\''"]);
    check(true, &[r"'\d' == '\\d'", "n \\\n == 5", "5in[n]"]);
}

#[test]
fn what_raises_in_python_is_an_error() {
    assert_eq!(run("s > 1").unwrap_err(), "cannot compare a string with a number");
    assert_eq!(run("1 in s").unwrap_err(), "cannot look for a number in a string");
    assert_eq!(run("-none").unwrap_err(), "cannot give a sign to null");
    assert!(run("m.tags in {1}").is_err() && run("n is 5").is_err());
}

#[test]
fn refuses_the_rest_of_python() {
    let refusal = |source: &str| Condition::parse(source).err().unwrap();
    assert_eq!(
        refusal("len(s) > 3"),
        "unexpected `(` at character 4. A condition cannot call functions; SQL can."
    );
    assert_eq!(refusal("n > (1"), "it ends too soon");
    assert_eq!(refusal("s == 'a"), "a string lacks its closing '");
    for source in ["n + 1", "m['a']", "n if s else 1", "{}", "b'a'", "1.2.3", r"'\x1'", "#", "m."] {
        assert!(Condition::parse(source).is_err(), "{source}");
    }
    for opener in ["(", "[", "-", "not "] {
        assert_eq!(refusal(&opener.repeat(10_000)), "it is nested more than 50 deep");
    }
}

#[test]
fn lists_each_field_once() {
    let condition = Condition::parse("a.b > 1 and not (c in [a.b, -__dj__stats__.d])").unwrap();
    assert_eq!(condition.fields(), ["a.b", "c", "__dj__stats__.d"]);
}

#[test]
fn parentheses_around_a_condition_change_nothing() {
    const PIECES: &[&str] = &[
        "n", " s", "m", ".", "1", "0x", "e", "-", "'", "'é'", "\\", "u", "<", "==", " in ",
        " not ", " or ", ",", "[", "]", "{", "}",
    ];
    for_texts(PIECES, 5, |source| {
        let source = format!("n == {source}");
        assert_eq!(run(&source).ok(), run(&format!("({source})")).ok());
    });
}
