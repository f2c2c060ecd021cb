//! Data-Juicer's tracer.

use serde_json::json;

use crate::scratch::{Scratch, lines};

const STEPS: &str = "process:
  - clean_links_mapper:
  - clean_email_mapper:
  - text_length_filter: {min_len: 3}
  - words_num_filter: {min_num: 2}
  - document_deduplicator:";

fn rows() -> Scratch {
    let texts = ["a b ", "a b http://a.org/x", "http://b.org/y", "word", "c d http://c.org/z"];
    Scratch::with(
        "in.jsonl",
        lines(texts.iter().zip(1..).map(|(text, id)| json!({"id": id, "text": text}))),
    )
}

#[test]
fn each_step_that_acts_has_its_file() {
    let scratch = rows();
    scratch
        .recipe(&format!("open_tracer: true\ntrace_num: 2\ntrace_keys: [id, absent]\n{STEPS}"), &[])
        .ok();
    let trace = |name: &str| scratch.rows(&format!("out/_o.run/trace/{name}.jsonl"));
    let changed = [
        json!({"id": 2, "absent": null, "original_text": "a b http://a.org/x", "processed_text": "a b "}),
        json!({"id": 3, "absent": null, "original_text": "http://b.org/y", "processed_text": ""}),
    ];
    assert_eq!(trace("sample_trace-clean_links_mapper"), changed);
    assert_eq!(
        trace("sample_trace-text_length_filter"),
        [json!({"id": 3, "text": "", "__dj__stats__": {"text_len": 0}})]
    );
    let row = |id, text, words| json!({"id": id, "text": text, "__dj__stats__": {"text_len": 4, "num_words": words}});
    assert_eq!(trace("sample_trace-words_num_filter"), [row(4, "word", 1)]);
    assert_eq!(
        trace("duplicate-document_deduplicator"),
        [json!({"dup1": row(1, "a b ", 2), "dup2": row(2, "a b ", 2)})]
    );
    assert_eq!(scratch.names_in("out/_o.run/trace").len(), 4);
}

#[test]
fn it_changes_no_result_and_leaves_no_old_trace() {
    let scratch = rows();
    let run = |keys: &str| {
        let notes = scratch.recipe(&format!("{keys}\n{STEPS}"), &["--quiet"]).ok().stderr;
        (
            scratch.names_in("out/_o.run/trace"),
            (
                scratch.read("out/o.jsonl"),
                scratch.read("out/o_stats.jsonl"),
                scratch.steps(),
                notes,
            ),
        )
    };
    let (all, one, none) = (
        run("open_tracer: true"),
        run("open_tracer: true\nop_list_to_trace: [words_num_filter]"),
        run("trace_num: 3"),
    );
    assert_eq!(
        (all.0.len(), one.0, none.0),
        (4, vec!["sample_trace-words_num_filter.jsonl".to_owned()], vec![])
    );
    assert_eq!(all.1, none.1);
    scratch.recipe("trace_num: many", &[]).fails(1, &["`trace_num`"]);
    assert!(
        scratch
            .recipe("open_tracer: true", &["--print-sql"])
            .ok()
            .stderr
            .contains("only `dj-sql process`")
    );
}

#[test]
fn a_mapper_of_several_fields_is_named_and_gives_no_statistics() {
    let scratch = rows();
    let recipe =
        "open_tracer: true\nprocess: [usage_counter_mapper, text_length_filter: {min_len: 5}]";
    let notes = scratch.recipe(recipe, &[]).ok().stderr;
    assert!(notes.contains("not the work of usage_counter_mapper."), "{notes}");
    let dropped = scratch.rows("out/_o.run/trace/sample_trace-text_length_filter.jsonl");
    assert_eq!(dropped[0]["__dj__stats__"], json!({"text_len": 4}));
}
