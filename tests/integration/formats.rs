//! Arrow, CSV and compressed outputs, Hive partitions, and standard input.

use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::scratch::{Outcome, Scratch, column, corpus, lines, parse_lines};

fn rows() -> Vec<Value> {
    let langs = [json!("en"), json!("a/b=%41"), json!(null), json!(""), json!("中文")];
    let texts = [json!("a,\"b\"\r\n\tc"), json!(""), json!(null), json!(" =1+1 "), json!("😀")];
    let row = |id: usize| json!({"id": id, "text": texts[id % 5], "ok": id % 3 == 1, "lang": langs[id / 2 % 5]});
    (0..20).map(row).collect()
}

#[test]
fn every_output_reads_back_as_its_rows_and_so_does_an_empty_one() {
    let scratch = Scratch::with("in.jsonl", lines(rows()));
    let texts = ["jsonl", "json", "csv", "tsv"].into_iter();
    let texts = texts
        .flat_map(|it| ["", ".gz", ".zst", ".bz2", ".XZ"].map(|packed| format!("{it}{packed}")));
    for suffix in texts.chain(["arrow", "parquet"].map(String::from)) {
        let sql = format!(
            "COPY (FROM 'in.jsonl') TO 'o.{suffix}'; FROM 'o.{suffix}';
             COPY (SELECT * FROM 'in.jsonl' WHERE id < 0) TO 'none.{suffix}'; FROM 'none.{suffix}';
             COPY (FROM 'in.jsonl') TO '{suffix}/o.{suffix}' OPTIONS (shard_size 200); FROM '{suffix}'"
        );
        assert_eq!(scratch.query(&sql), [rows(), rows()].concat(), "{suffix}");
        assert!(scratch.names_in(&suffix).len() > 2, "{suffix}");
    }
    scratch.sql("COPY (FROM 'in.jsonl') TO 'o.parquet.gz'").fails(1, &["compressed"]);
}

#[test]
fn a_compressed_output_is_the_same_with_any_threads() {
    let scratch = Scratch::with("in.jsonl", corpus(3000));
    let written = ["1", "4"].map(|threads| {
        scratch.recipe("export_path: o.jsonl.zst", &["--threads", threads]).ok();
        fs::read(scratch.path("o.jsonl.zst")).unwrap()
    });
    scratch.recipe("", &[]).ok();
    assert!(written[0] == written[1]);
    assert!(zstd::decode_all(&written[0][..]).unwrap() == scratch.read("out/o.jsonl").as_bytes());
}

#[test]
fn a_single_column_keeps_its_rows_and_their_separators() {
    let scratch =
        Scratch::with("in.jsonl", lines(["a|b", "c|d", "e;f", ""].map(|it| json!({"t": it}))));
    assert_eq!(
        scratch.query("COPY (FROM 'in.jsonl') TO 'o.csv'; FROM 'o.csv'"),
        scratch.rows("in.jsonl")
    );
    scratch.write("gaps.csv", "a,b\n1,2\n,\n\"\",\"\"\n");
    assert!(scratch.sql("FROM 'gaps.csv'").ok().stderr.contains("empty cells were skipped: 2"));
}

#[test]
fn a_file_without_a_partition_s_column_takes_it_from_its_folder() {
    let sql = "COPY (SELECT 1 AS id, 'en' AS lang) TO 'in/lang=en/ok=true/a.parquet';
               COPY (SELECT 2 AS id) TO 'in/lang=fr/ok=true/a.parquet';
               SELECT id FROM 'in' WHERE lang = 'fr' AND ok";
    assert_eq!(Scratch::new().query(sql), [json!({"id": 2})]);
}

#[test]
fn formulas_are_escaped_only_on_request() {
    let scratch = Scratch::new();
    let query = "SELECT '=cmd()' AS \"@a\", -1 AS b, '-1' AS c, 'x;=1' AS d, [1, 2] AS e, DATE '2024-02-29' AS f";
    scratch
        .sql(&format!(
            "COPY ({query}) TO 'a.csv'; COPY ({query}) TO 'b.csv' OPTIONS (escape_formulas true)"
        ))
        .ok();
    assert_eq!(scratch.read("a.csv"), "@a,b,c,d,e,f\n=cmd(),-1,-1,\"x;=1\",\"[1,2]\",2024-02-29\n");
    let escaped = r#""'@a","b","c","d","e","f" "'=cmd()",-1,"'-1","x;=1","[1,2]","2024-02-29" "#;
    assert_eq!(scratch.read("b.csv"), escaped.replace(' ', "\n"));
}

#[test]
fn an_arrow_file_that_is_cut_anywhere_is_refused() {
    let scratch = Scratch::with("in.jsonl", lines(rows()));
    scratch.sql("COPY (FROM 'in.jsonl') TO 'o.arrow'").ok();
    let file = fs::read(scratch.path("o.arrow")).unwrap();
    let start = file.windows(4).position(|it| it == [0xff; 4]).unwrap();
    let footer = u32::from_le_bytes(*file[file.len() - 10..].first_chunk().unwrap()) as usize;
    let stream = &file[start..file.len() - 10 - footer];
    scratch.write("s.arrows", stream);
    assert_eq!(scratch.query("FROM 's.arrows'"), rows());
    for cut in [
        &file[..file.len() - 1],
        &file[..3],
        &stream[..stream.len() - 8],
        &stream[..stream.len() / 2],
        &[],
    ] {
        scratch.write("cut.arrow", cut);
        scratch.sql("FROM 'cut.arrow'").fails(1, &["cut.arrow", "cut short"]);
    }
    scratch.write("two.arrows", [stream, stream].concat());
    scratch.sql("FROM 'two.arrows'").fails(1, &["two streams"]);
}

#[test]
fn structs_and_numbers_merge_across_files_unless_a_value_would_change() {
    let scratch = Scratch::new();
    let sql = "COPY (SELECT 1 AS n, {a: 1, l: [{x: 'p'}]} AS m) TO 'in/a.parquet';
               COPY (SELECT 0.5 AS n, {l: [{y: true}], b: 'q'} AS m) TO 'in/b.arrow'; FROM 'in'";
    let expected = [
        json!({"n": 1.0, "m": {"a": 1, "l": [{"x": "p", "y": null}], "b": null}}),
        json!({"n": 0.5, "m": {"a": null, "l": [{"x": null, "y": true}], "b": "q"}}),
    ];
    assert_eq!(scratch.query(sql), expected);
    let sql = "COPY (SELECT 9007199254740993 AS n) TO 'in/c.parquet'; FROM 'in'";
    scratch.sql(sql).fails(1, &["c.parquet", "`n`", "too large"]);
}

#[test]
fn partitions_read_back_and_a_rerun_leaves_only_its_own_and_foreign_files() {
    let scratch = Scratch::with("in.jsonl", lines(rows()));
    for format in ["parquet", "jsonl", "csv"] {
        let copy = |filter| {
            format!(
                "COPY (SELECT * FROM 'in.jsonl' {filter}) TO 'out' STORED AS {format} PARTITIONED BY (lang)"
            )
        };
        assert_eq!(
            scratch.query(&format!("{}; SELECT * FROM 'out' ORDER BY id", copy(""))),
            rows()
        );
        assert_eq!(scratch.names_in("out/lang=a%2Fb%3D%2541"), [format!("data.{format}")]);
        scratch.write("out/lang=/notes.bin", "mine");
        let said = scratch.sql(&copy("WHERE lang = 'en'")).ok().stderr;
        assert!(said.contains("notes.bin"), "{said}");
        assert_eq!(scratch.names_in("out"), ["lang=", "lang=en"]);
    }
    scratch
        .sql("COPY (FROM 'out') TO 'out' STORED AS csv PARTITIONED BY (lang)")
        .fails(1, &["overwrite the input"]);
    scratch.sql("COPY (FROM 'in.jsonl') TO 'p.csv' PARTITIONED BY (lnag)").fails(1, &["`lang`"]);
}

#[test]
fn folders_give_columns_that_keep_their_values_and_rule_files_out() {
    let scratch = Scratch::new();
    scratch.write("set=1/year=2023/zip=007/a.jsonl", "{\"text\": \"a\"}\nbad");
    scratch.write("set=1/year=2024/zip=12/a.jsonl", "{\"text\": \"b\"}");
    let expected = [
        json!({"text": "a", "year": 2023, "zip": "007"}),
        json!({"text": "b", "year": 2024, "zip": "12"}),
    ];
    assert_eq!(scratch.query("FROM 'set=1'"), expected);
    assert_eq!(scratch.query("SELECT * FROM 'set=1/*/*/*.jsonl' WHERE year > 2023"), expected[1..]);
    assert_eq!(scratch.totals(), [1, 1, 0, 0]);
    assert_eq!(scratch.query("SELECT * FROM 'set=1' WHERE year = 1"), [(); 0].map(|()| json!(0)));
    let recipe = "dataset_path: set=1\nprocess: [specified_field_filter: {field_key: zip, target_value: ['007']}]";
    assert_eq!(scratch.recipe_and_its_sql(recipe), expected[..1]);
}

fn piped(scratch: &Scratch, args: &[&str], input: &[u8]) -> Outcome {
    let mut command = scratch.command(args);
    let (reader, mut writer) = std::io::pipe().unwrap();
    let input = input.to_vec();
    std::thread::spawn(move || writer.write_all(&input));
    Outcome::of(command.stdin(reader))
}

#[test]
fn standard_input_is_read_in_any_format_and_more_than_once() {
    let scratch = Scratch::with("in.jsonl", lines(rows()));
    for suffix in ["jsonl", "json.gz", "csv.zst", "parquet", "arrow"] {
        scratch.sql(&format!("COPY (FROM 'in.jsonl') TO 'o.{suffix}'")).ok();
        let input = fs::read(scratch.path(&format!("o.{suffix}"))).unwrap();
        let outcome =
            piped(&scratch, &["--format", "jsonl", "-c", "FROM '-'; FROM '/dev/stdin'"], &input);
        assert_eq!(parse_lines(&outcome.ok().stdout), [rows(), rows()].concat(), "{suffix}");
    }
    let as_text =
        piped(&scratch, &["--format", "jsonl", "-c", "FROM files('-', format => 'txt')"], b"a\nb");
    assert_eq!(column(&parse_lines(&as_text.ok().stdout), "text"), json!(["a\nb"]));
    piped(&scratch, &[], b"FROM '-';").fails(1, &["the statements come from standard input"]);

    scratch.write("r.yaml", "dataset_path: '-'\nexport_path: in.jsonl");
    let mut command = scratch.command(&["process", "--config", "r.yaml"]);
    let from_output = Stdio::from(File::open(scratch.path("in.jsonl")).unwrap());
    Outcome::of(command.stdin(from_output)).fails(1, &["would overwrite the input"]);
    piped(&scratch, &["process", "--config", "r.yaml"], b"{\"text\": \"a\"}").ok();
    assert_eq!(scratch.read("in.jsonl"), "{\"text\": \"a\"}\n");
}
