use super::*;
use crate::Kind::{Csv, Tsv};

const ROWS: [&str; 2] = [r#"{"id":1,"text":"a"}"#, r#"{"id":2,"text":"b"}"#];

#[test]
fn separators_and_empty_lines_leave_no_trace() {
    let files = [
        "id;text\r1;a\r2;b",
        "sep=:\nid:text\n1:a\n2:b\n",
        "\n,\nid,text\n\n1,a\n \n2,b\n",
        "id,text,\n1,a,\n2,b\n",
        "id,text\n1,a,\n2,b,,\n",
        "id|text\n\"1\"|\"a\" \n2|b\n",
    ];
    for (file, texts) in files.iter().flat_map(|file| [(file, &["text"][..]), (file, &[])]) {
        let outcome = read_with(Csv, file.as_bytes(), texts).unwrap();
        assert_eq!((outcome.records(), &*outcome.notices), (ROWS.into(), ""), "{file}");
    }
}

#[test]
fn rows_of_empty_cells_are_skipped_and_counted() {
    let outcome = read_with(Csv, b"id,text\n1,a\n , \n\"\",\"\"\n2,b\n,,,\n", &[]).unwrap();
    assert_eq!(outcome.records(), ROWS);
    assert_eq!(outcome.notices, "rows with only empty cells were skipped: 3");
}

#[test]
fn commas_in_a_semicolon_file_are_text() {
    let outcome = read_with(Csv, b"name;price, net\na;1,5\n", &[]).unwrap();
    assert_eq!(outcome.records(), [r#"{"name":"a","price, net":"1,5"}"#]);
}

#[test]
fn a_title_is_skipped_with_a_notice() {
    for title in ["Report\n\n", "Report\n", "Report,\n,\n", "\"A\" list\n# b\n", "A, b, c\n\n"] {
        for texts in [&["text"][..], &[]] {
            let file = format!("{title}id,text\n1,a\n2,b\n");
            let outcome = read_with(Csv, file.as_bytes(), texts).unwrap();
            assert_eq!(outcome.records(), ROWS, "{title}");
            assert!(outcome.notices.contains("title"));
        }
    }
    assert_eq!(read(Csv, "Export, May\n\ntext\na\n").lines, [r#"4 0 {"text":"a"}"#]);
    assert_eq!(read(Csv, "Export\n\"\"\ntext\na\n").lines, [r#"4 0 {"text":"a"}"#]);
}

#[test]
fn a_header_is_not_taken_for_a_title() {
    assert_eq!(read(Csv, "kind,body\ntext,a\n").records(), [r#"{"kind":"text","body":"a"}"#]);
    assert_eq!(read(Csv, "kind\ntext\n").records(), [r#"{"kind":"text"}"#]);
    assert_eq!(read(Csv, "body\na\n\nb; c\n").lines.len(), 2);
    let outcome = read(Csv, "id,body\n1,a,b\n2,c,d\n3,e\n");
    assert_eq!(outcome.records()[2], r#"{"id":3,"body":"e"}"#);
}

#[test]
fn a_single_column_has_no_separator() {
    let outcome = read_with(Csv, b"body\nYes, sir\n\"a,\nb\"\n\"\"\nc; d\n", &[]).unwrap();
    let bodies = ["Yes, sir", "a,\\nb", "", "c; d"].map(|body| format!(r#"{{"body":"{body}"}}"#));
    assert_eq!(outcome.records(), bodies);
    assert!(outcome.notices.contains("commas were read as text, first on line 2"));
}

#[test]
fn names_become_distinct() {
    let outcome = read(Csv, ",a,a,a.1, b,\"c\"\"\",\n1,2,3,4,5,6,7\n");
    let row = r#"{"Unnamed: 0":1,"a":2,"a.2":3,"a.1":4,"b":5,"c\"":6,"Unnamed: 6":7}"#;
    assert_eq!(outcome.records(), [row]);
    assert!(outcome.notices.contains(r#"column 3 from "a" to "a.2""#));
}

#[test]
fn a_space_after_each_separator_belongs_to_it() {
    let outcome = read(Csv, "id, text\n1, a\n2, \"b\"\n");
    assert_eq!(outcome.records(), ROWS);
    assert!(outcome.notices.contains("space"));
}

#[test]
fn a_missing_header_gets_a_notice() {
    assert!(read(Csv, "1,a\n2,b\n").notices.contains("looks like a row"));
}

#[test]
fn no_value_is_changed_to_fit() {
    for odd in ["007", "+1", "1,5", "1e5x", "1.", ".5", "-", " 1", "NaN", "true"] {
        let outcome = read(Csv, format!("v;text\n1;2\n{odd};3\n"));
        let second = format!(r#"{{"v":"{odd}","text":"3"}}"#);
        assert_eq!(outcome.records(), [r#"{"v":"1","text":"2"}"#, &second]);
    }
    let outcome = read(Csv, "n,b,s\n-0.10E+400,TRUE,\n\"\",True,\"\"\n9007199254740993,false,x\n");
    assert_eq!(
        outcome.records(),
        [
            r#"{"n":-0.10E+400,"b":true,"s":null}"#,
            r#"{"n":null,"b":true,"s":""}"#,
            r#"{"n":9007199254740993,"b":false,"s":"x"}"#
        ]
    );
}

#[test]
fn a_bad_row_costs_only_itself_and_has_no_say_in_types() {
    let outcome =
        read(Csv, "id,text\r\n1,\"a\r\n\"\r\nx,y,z\r\nx\r\nx,\"y\" z\r\nid,text\r\n2,5\" b");
    assert_eq!(
        outcome.lines,
        [
            r#"2 0 {"id":1,"text":"a\r\n"}"#,
            "4 1 !it has 3 cells, and the header has 2",
            "5 2 !it has 1 cell, and the header has 2",
            "6 3 !text follows a closing quote: a quote in a quoted cell must be doubled",
            "7 4 !it repeats the header",
            r#"8 5 {"id":2,"text":"5\" b"}"#
        ]
    );
}

#[test]
fn a_quote_that_swallows_rows_is_refused() {
    assert_refused(Csv, "id,text\n1,a\n2,\"b\n3,c\n", "line 3 is never closed");
    assert_refused(Csv, "id,text\n1,\"a\n2,b\n3,\"c\"\n", "line 2 runs over");
    assert_refused(Csv, "\"Title\nid,text\nx,\"a\"\ny,b\nz,c\n", "line 1 runs over");
    assert_refused(Tsv, "id\ttext\n1\t\"a\"\"\"\n2\t\"b", "line 3 is never closed");
}

#[test]
fn tsv_quotes_are_text_unless_all_are_valid() {
    let first = |last: &str| read(Tsv, format!("text\tn\n\"a\"\t1\n{last}")).lines.remove(0);
    assert_eq!(first("\"b\"\"\n\"\t2\n"), r#"2 0 {"text":"a","n":1}"#);
    let long = format!("\"b\t2\n{}", format!("{}\t3\n", "c".repeat(999)).repeat(1100));
    for last in ["\"b\" c\t2\n", "b \"c\"\t2\n", "\"b\t2\nc\t3\n", &long] {
        assert_eq!(first(last), r#"2 0 {"text":"\"a\"","n":1}"#);
    }
}

#[test]
fn a_file_without_rows_gives_none() {
    for file in ["", "\u{feff}", "\n\n", "id,text", "sep=;\n", ",,\n"] {
        assert!(read(Csv, file).lines.is_empty(), "{file}");
    }
}
