use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::output::find_special;

const TEXT: &str = r#"[ab ,;|\t\n\r"\\{}\[\]:é你🙂\x1b]{0,12}"#;
const PIECES: &str = r#"([,;\t\n\r"\\{}\[\]: #a1\x00]|text|sep=|\u{feff}|é|\{"a":){0,40}"#;

fn line_end() -> impl Strategy<Value = &'static str> {
    select(&["\n", "\r\n", "\r"][..])
}

fn value() -> impl Strategy<Value = Value> {
    let leaf =
        prop_oneof![any::<Option<i64>>().prop_map(|it| json!(it)), TEXT.prop_map(Value::from)];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            vec((TEXT, inner), 0..3).prop_map(Value::from_iter)
        ]
    })
}

/// The line on which whatever follows `before` is.
fn line_after(before: &str) -> usize {
    before.replace("\r\n", "\n").matches(['\n', '\r']).count() + 1
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn tables_come_back(
        rows in vec((any::<i64>(), TEXT, any::<Option<bool>>()), 0..6),
        separator in select(&[",", ";", "\t", "|"][..]),
        end in line_end(),
        (quote_all, titled, hinted, ended, is_tsv) in any::<(bool, bool, bool, bool, bool)>(),
        encoding: Index,
    ) {
        let quote = |cell: &str| {
            let needed = cell.contains(separator) || cell.contains(['"', '\n', '\r']);
            if quote_all || needed { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell.into() }
        };
        let mut file = if titled { format!("A title{end}{end}") } else { String::new() };
        file += &["id", "text", "ok"].map(quote).join(separator);
        let mut expected = Vec::new();
        for (index, (id, text, ok)) in rows.iter().enumerate() {
            file += end;
            let text = format!("{text}a{text}");
            let row = json!({"id": id, "text": text, "ok": ok});
            expected.push(format!("{} {index} {row}", line_after(&file)));
            let cells = [id.to_string(), text, ok.map_or(String::new(), |ok| ok.to_string())];
            file += &cells.map(|cell| quote(&cell)).join(separator);
        }
        file += if ended { end } else { "" };
        let kind = if is_tsv { Kind::Tsv } else { Kind::Csv };
        let texts: &[&str] = if hinted { &["text"] } else { &[] };
        let outcome = read_with(kind, &encoding.get(&encodings(&file))[..], texts);
        prop_assert_eq!(outcome.map(|outcome| outcome.lines), Ok(expected));
    }

    #[test]
    fn objects_come_back(
        rows in vec(vec((TEXT, value()), 0..3).prop_map(Value::from_iter), 1..5),
        (open, between, close) in select(&[
            ("[", ",", "]"), ("[\n", ",\n", "\n]\n"), ("[", "]\n[", "]"), ("", "\n", ""), ("", "", "\n"),
        ][..]),
        pretty: bool,
        end in line_end(),
        encoding: Index,
    ) {
        let (mut file, mut expected) = (String::new(), Vec::new());
        for (index, row) in rows.iter().enumerate() {
            file += if index == 0 { open } else { between };
            expected.push(format!("{} {index} {row}", line_after(&file)));
            file += &if pretty { format!("{row:#}") } else { row.to_string() };
        }
        let file = (file + close).replace('\n', end);
        let outcome = read_with(Kind::Json, &encoding.get(&encodings(&file))[..], &[]);
        prop_assert_eq!(outcome.map(|outcome| outcome.lines), Ok(expected));
    }

    #[test]
    fn damaged_files_give_well_formed_lines_or_an_error(
        start in select(&["", "[{\"a\":\"b\"},", "id,text\n1,\"a\"\n", "a\tb\n"][..]),
        rest in PIECES,
        encoding: Index,
        changes in vec(any::<(Index, u8)>(), 0..3),
    ) {
        let mut file = encoding.get(&encodings(&format!("{start}{rest}\n"))).clone();
        for (at, byte) in changes {
            *at.get_mut(&mut file) = byte;
        }
        for kind in [Kind::Json, Kind::Csv, Kind::Tsv, Kind::Text] {
            let Ok(outcome) = read_with(kind, &file, &["text"]) else { continue };
            for (index, (line, record)) in outcome.lines.iter().zip(outcome.records()).enumerate() {
                prop_assert_eq!(line.split(' ').nth(1).unwrap(), index.to_string());
                prop_assert!(record.starts_with(['{', '!']), "{record}");
                let is_valid = serde_json::from_str::<Value>(record).is_ok();
                prop_assert!(is_valid || kind == Kind::Json || record.starts_with('!'), "{record}");
            }
        }
    }

    #[test]
    fn special_bytes_are_found_as_a_plain_search_finds_them(bytes in vec(any::<u8>(), 0..40)) {
        let plain = bytes.iter().position(|byte| *byte < 0x20 || b"\"\\".contains(byte));
        prop_assert_eq!(find_special(&bytes), plain);
    }
}
