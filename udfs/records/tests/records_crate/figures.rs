//! Sources on which a search that backtracks would not end.

use serde_json::{Value, json};

use crate::step::call;

const NAME: &str = "latex_figure_context_extractor_mapper";
const MANY: usize = 50_000;

fn figure(inside: &str) -> String {
    format!(r"\begin{{figure}}\includegraphics{{a}}\label{{l}}{inside}\end{{figure}}")
}

fn rows(source: String) -> Result<Value, String> {
    call(NAME, json!({}), source.into())
}

#[test]
fn what_is_never_closed_is_passed_over() {
    let openers =
        [r"\caption{", r"\caption[", r"\subfloat{", r"\begin{minipage}[", r"\begin{table}"];
    let mut insides = Vec::from(openers.map(|opener| opener.repeat(MANY)));
    insides.push(format!("{}]{}", r"\subfloat[".repeat(MANY), " ".repeat(MANY)));
    for inside in insides {
        let rows = rows(figure(&inside) + &inside + r"\ref{l}").unwrap();
        assert_eq!(rows[0]["images"], json!(["a"]));
        assert_eq!(rows[0]["citing_paragraphs"], json!([inside + r"\ref{l}"]));
    }
    assert_eq!(rows(r"\begin{figure}[".repeat(MANY)), Ok(json!([])));
}

#[test]
fn a_caption_may_nest_to_any_depth() {
    let caption = "{".repeat(MANY) + &"}".repeat(MANY);
    assert_eq!(rows(figure(&format!(r"\caption{{{caption}}}"))).unwrap()[0]["caption"], caption);
}

#[test]
fn a_source_that_would_take_quadratic_time_or_space_is_rejected() {
    let unclosed = figure("") + &r"\ref{".repeat(MANY) + "}";
    assert!(rows(unclosed).unwrap_err().contains("too many references"));
    let repeated = figure("").repeat(300) + r"\ref{l}" + &"x".repeat(1 << 20);
    assert!(rows(repeated).unwrap_err().contains("of context"));
}

#[test]
fn errors_name_their_cause() {
    for (arguments, row, cause) in [
        (json!({"paragraph_separator": ""}), json!(""), "`paragraph_separator`"),
        (json!({"label_key": "caption"}), json!(""), "are named `caption`"),
        (json!({}), json!({}), "`text` is null or missing"),
        (json!({}), json!(1), "`text` is not text"),
    ] {
        let error = call(NAME, arguments, row).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
