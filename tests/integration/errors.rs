//! A mistake gets a short error that names its cause, before any row is processed.

use crate::scratch::Scratch;

fn scratch() -> Scratch {
    Scratch::with(
        "in.jsonl",
        "{\"id\": 1, \"text\": \"some text\", \"turns\": [{\"role\": \"user\"}]}\n",
    )
}

#[test]
fn mistakes_in_a_recipe() {
    let cases: &[(&str, i32, &[&str])] = &[
        (
            "process: [words_num_fliter: ]",
            1,
            &["step 1", "`words_num_fliter`", "Did you mean `words_num_filter`"],
        ),
        (
            "process: [words_num_filter: {min_nun: 1}]",
            1,
            &["words_num_filter", "`min_nun`", "Did you mean `min_num`"],
        ),
        ("process: [words_num_filter: {min_num: 2.5}]", 1, &["`min_num`", "an integer", "2.5"]),
        (
            "process: [words_num_filter: {tokenization: true}]",
            1,
            &["`en.sp.model`", "assets fetch"],
        ),
        ("process: [clean_email_mapper: {pattern: '(a'}]", 1, &["clean_email_mapper", "`pattern`"]),
        ("process: [text_length_filter: {batch_size: 0}]", 1, &["`batch_size`", "positive"]),
        ("process: [text_length_filter: {text_key: turns}]", 1, &["`turns`", "must be text"]),
        (
            "process: [text_length_filter: {text_key: title}]",
            1,
            &["no column `title`", "`text_key`"],
        ),
        ("process:\n  - text_length_filter:\n    min_len: 1", 1, &["step 1", "indented"]),
        ("process: [", 1, &["recipe.yaml", "line"]),
        ("text_keys: body", 1, &["no column `body`", "id, text, turns", "`text_keys`"]),
        ("dataset_path: im.jsonl", 1, &["no such file", "im.jsonl", "Did you mean in.jsonl"]),
        ("export_path: out/o.txt", 1, &["out/o.txt", ".parquet or .arrow"]),
        ("np: many", 1, &["`np`", "positive integer"]),
        ("text_key: text", 2, &["`text_key`", "Did you mean `text_keys`"]),
    ];
    for (recipe, code, words) in cases {
        let scratch = scratch();
        scratch.recipe(recipe, &[]).fails(*code, words);
        assert_eq!(scratch.names_in("."), ["in.jsonl", "recipe.yaml"], "{recipe}");
    }
}

#[test]
fn mistakes_in_sql() {
    let cases: &[(&str, &[&str])] = &[
        ("SELECT clean_link(text) FROM 'in.jsonl'", &["clean_link", "Did you mean 'clean_links'"]),
        ("SELECT * FROM dedup_exakt('in.jsonl')", &["`dedup_exakt`", "Did you mean `dedup_exact`"]),
        (
            "SELECT num_words(text, min_nun => 1) FROM 'in.jsonl'",
            &["num_words", "Did you mean `min_num`"],
        ),
        (
            "SELECT * FROM 'in.jsonl' WHERE words_num_filter(text, min_num => 'ten')",
            &["`min_num`", "an integer"],
        ),
        (
            "SELECT * FROM 'in.jsonl' WHERE words_num_filter(text, min_num => id)",
            &["`min_num`", "constant"],
        ),
        (
            "SELECT * FROM 'in.jsonl' WHERE words_num_filter(id)",
            &["words_num_filter", "must be text", "Int64"],
        ),
        ("SELECT num_words(body) FROM 'in.jsonl'", &["body"]),
        ("SELECT num_words() FROM 'in.jsonl'", &["num_words", "missing"]),
        (
            "SELECT * FROM dedup_exact((SELECT id FROM 'in.jsonl'))",
            &["one column `text`", "has id", "text_key"],
        ),
        ("SELECT dedup_exact(text) FROM 'in.jsonl'", &["takes a table"]),
        ("SELECT * FROM 'absent/*.parquet'", &["absent/*.parquet"]),
        ("SELECT FROM WHERE (", &["Expected"]),
    ];
    for (sql, words) in cases {
        let scratch = scratch();
        scratch.sql(&format!("COPY ({sql}) TO 'out/o.jsonl'")).fails(1, words);
        assert_eq!(scratch.names_in("."), ["in.jsonl"], "{sql}");
    }
}

#[test]
fn wrong_calls() {
    let scratch = scratch();
    scratch
        .recipe("", &["--text_length_filter.min_len", "1"])
        .fails(2, &["no step `text_length_filter`"]);
    scratch.recipe("", &["--dataset_paths", "x"]).fails(2, &["Did you mean `dataset_path`"]);
    scratch.run(&["--threads", "0", "-c", "SELECT 1"]).fails(2, &["--threads"]);
    scratch
        .run(&["--memory-limit", "lots", "-c", "SELECT 1"])
        .fails(2, &["--memory-limit", "512MB"]);
}

#[test]
fn a_column_missing_from_an_empty_file_is_explained() {
    Scratch::with("in.jsonl", "")
        .sql("SELECT id FROM 'in.jsonl'")
        .fails(1, &["in.jsonl has no rows"]);
}

#[test]
fn a_file_that_is_there_but_is_not_read_is_explained() {
    let scratch = Scratch::with("in/_rows.jsonl", "{\"text\": \"a\"}\n");
    scratch.sql("FROM 'in'").fails(1, &["in/_rows.jsonl", "only if it is given by name"]);
    assert_eq!(scratch.query("FROM 'in/_rows.jsonl'").len(), 1);
    std::os::unix::fs::symlink("gone", scratch.path("link.jsonl")).unwrap();
    scratch.sql("FROM 'link.jsonl'").fails(1, &["link.jsonl: it is a broken link to gone"]);
    scratch.write("in.parquet.gz", "x");
    scratch.sql("FROM 'in.parquet.gz'").fails(1, &["All but Parquet"]);
}

#[test]
fn a_file_that_is_not_what_its_name_says_is_refused() {
    for (name, content, word) in [
        ("in.json", &b"[{\"text\": \"a\"}, {"[..], "line 1"),
        ("in.jsonl", b"\x1f\x8b\x08\0", "gzip"),
        ("in.csv", b"PAR1\x15\x04\x15\0", "Parquet"),
    ] {
        Scratch::with(name, content)
            .sql(&format!("SELECT * FROM '{name}'"))
            .fails(1, &[name, word]);
    }
}
