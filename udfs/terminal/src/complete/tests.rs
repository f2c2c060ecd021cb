use super::*;
use crate::{SQL_PIECES, jumbles};

struct Known(BTreeMap<String, Function>);

fn known() -> Known {
    let function = |gives_table: bool, arguments: &[&str]| Function {
        gives_table,
        gives_value: !gives_table,
        inputs: 1,
        arguments: arguments.iter().map(|it| (it.to_string(), format!("about {it}"))).collect(),
    };
    Known(BTreeMap::from([
        ("words_num_filter".to_owned(), function(false, &["min_num", "max_num"])),
        ("dedup_exact".to_owned(), function(true, &["text_key", "lowercase"])),
        ("lower".to_owned(), function(false, &[])),
    ]))
}

impl Catalogue for Known {
    fn functions(&self) -> &BTreeMap<String, Function> {
        &self.0
    }

    fn tables(&self) -> Vec<String> {
        vec!["docs".to_owned()]
    }

    fn columns(&self, source: &Source) -> Vec<Field> {
        let field = |name: &str, members| Field { name: name.to_owned(), members };
        let plain =
            |names: &[&str]| names.iter().map(|it| field(it, Vec::new())).collect::<Vec<_>>();
        match source {
            Source::Table(name) if name == "docs" => plain(&["id", "Title", "order", "T\x1b[2J"]),
            Source::Path(path) if path == "in/a.jsonl" => {
                vec![field("text", Vec::new()), field("meta", plain(&["topic"]))]
            }
            _ => Vec::new(),
        }
    }

    fn settings(&self) -> Vec<String> {
        ["dj.resume", "dj.dtype", "datafusion.x.y"].map(String::from).to_vec()
    }
}

/// What is offered where `sql` has a `|`.
fn offered(sql: &str) -> Vec<String> {
    let (_, found) = complete(&sql.replace('|', ""), sql.find('|').unwrap(), &known());
    found.into_iter().map(|candidate| candidate.text).collect()
}

#[test]
fn each_place_gets_what_can_stand_there() {
    let cases: &[(&str, &[&str])] = &[
        ("sel|", &["select "]),
        ("SELECT 1; DES|", &["DESCRIBE "]),
        ("SELECT * FR|", &["FROM "]),
        ("FROM docs WHER|", &["WHERE "]),
        ("FROM docs WHERE wo|", &["words_num_filter("]),
        ("FROM docs WHERE words_num_filter(i|", &["id", "interval "]),
        ("FROM docs WHERE words_num_filter(lower(id), |)", &["max_num => ", "min_num => "]),
        ("FROM docs WHERE words_num_filter(id, min_num => 1, m|", &["max_num => "]),
        ("FROM d|", &["dedup_exact(", "docs"]),
        ("FROM dedup_exact(do|", &["docs"]),
        ("FROM dedup_exact(docs, lo|", &["lowercase => "]),
        ("FROM dedup_exact('in/a.jsonl', text_key => 't|", &["'text'"]),
        ("WITH good AS (FROM docs) FROM docs, go|", &["good"]),
        ("SELECT | FROM docs", &["\"Title\"", "\"order\"", "id"]),
        ("SELECT \"T|\" FROM docs", &["\"Title\""]),
        ("SELECT te|\nFROM dedup_exact('in/a.jsonl')", &["text"]),
        ("SELECT |FROM 'in/a.jsonl'; FROM docs", &["meta", "text"]),
        ("SELECT a.| FROM 'in/a.jsonl' JOIN docs d", &["meta", "text"]),
        ("SELECT d.i| FROM 'in/a.jsonl' JOIN docs AS d", &["id"]),
        ("SELECT meta.| FROM 'in/a.jsonl'", &["topic"]),
        ("SELECT a.meta.t| FROM 'in/a.jsonl'", &["topic"]),
        ("SELECT 1 AS score FROM docs ORDER BY sc|", &["score"]),
        ("SET d|", &["datafusion.", "dj."]),
        ("SET dj.r|", &["resume"]),
        ("SELECT 1 -- sel|", &[]),
    ];
    for (sql, expected) in cases {
        assert_eq!(offered(sql), *expected, "{sql}");
    }
}

#[test]
fn paths_are_quoted_and_harmless() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().display();
    std::fs::create_dir(folder.path().join("sub")).unwrap();
    for name in ["it's.csv", ".hidden", "x\x1b[2J.csv"] {
        std::fs::write(folder.path().join(name), "").unwrap();
    }
    let expected = ["it''s.csv'", "sub/", "x??2J.csv'"].map(|name| format!("'{root}/{name}"));
    assert_eq!(offered(&format!("FROM '{root}/|")), expected);
    assert_eq!(offered(&format!("FROM '{root}/it''|' LIMIT 1")), [format!("'{root}/it''s.csv")]);
}

#[test]
fn an_argument_is_explained_until_its_value_is_typed() {
    let known = known();
    assert_eq!(hint("SELECT words_num_filter(a, max_num => ", &known.0), Some("about max_num"));
    assert_eq!(hint("SELECT words_num_filter(a, max_num => 1", &known.0), None);
}

#[test]
fn any_place_in_any_text_can_be_completed() {
    for sql in jumbles(SQL_PIECES, 10).take(1500) {
        for cursor in (0..=sql.len()).filter(|at| sql.is_char_boundary(*at)) {
            let (start, found) = complete(&sql, cursor, &known());
            assert!(start <= cursor && sql.is_char_boundary(start), "{sql:?}");
            assert!(!found.iter().any(|it| it.text.contains(is_active)), "{sql:?}");
        }
    }
}
