//! Tar shards as tables, and tables as tar shards.

use std::fs;
use std::io::Read;

use serde_json::{Value, json};

use crate::resume::kill_until;
use crate::scratch::{Scratch, column, lines, parse_lines, repository};

type Members = Vec<(String, Vec<u8>)>;

fn owned(members: &[(&str, &[u8])]) -> Members {
    members.iter().map(|(name, content)| (name.to_string(), content.to_vec())).collect()
}

pub fn shard(members: &Members) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, name, &content[..]).unwrap();
    }
    builder.into_inner().unwrap()
}

fn members(scratch: &Scratch, name: &str) -> Members {
    let mut archive = tar::Archive::new(fs::File::open(scratch.path(name)).unwrap());
    let entries = archive.entries().unwrap().map(Result::unwrap).map(|mut entry| {
        let mut content = Vec::new();
        entry.read_to_end(&mut content).unwrap();
        (String::from_utf8(entry.path_bytes().into()).unwrap(), content)
    });
    entries.collect()
}

fn texts(members: Members) -> Vec<String> {
    members.iter().map(|(name, it)| format!("{name} {}", String::from_utf8_lossy(it))).collect()
}

/// Samples with an image of 40 kB, of which every tenth has a short text.
pub fn samples(numbers: std::ops::Range<usize>) -> Members {
    let sample = |n: usize| {
        let text = if n.is_multiple_of(10) {
            "short".to_owned()
        } else {
            format!("a photo of {}", n % 50)
        };
        let meta = format!("{{\n    \"n\": {n},\n    \"score\": 1.50\n}}");
        [("jpg", vec![n as u8; 40_000]), ("json", meta.into()), ("txt", text.into())]
            .map(|(suffix, content)| (format!("{n:05}.{suffix}"), content))
    };
    numbers.flat_map(sample).collect()
}

fn odd_members() -> Members {
    owned(&[
        ("v1.0/a.JPEG", b"\xff\xd8"),
        ("v1.0/a.json", b"{\r\n \"z\": 1.50,\r\n \"a\": 12345678901234567890\r\n}\n"),
        ("v1.0/a.cls", b"07\n"),
        ("v1.0/a.text", b"one\r\n"),
        ("b.id", b"3"),
        ("b.left.txt", b""),
        ("b.json", b"null"),
        ("b.jpeg", b""),
        (&format!("{}.npy", "é".repeat(80)), b"\x93"),
    ])
}

#[test]
fn a_sample_is_a_row_whose_json_keeps_its_spelling() {
    let scratch = Scratch::with("in.tar", shard(&odd_members()));
    let all = scratch.sql("FROM 'in.tar' LIMIT 2").ok().stdout;
    assert_eq!(
        all.lines().collect::<Vec<_>>(),
        [
            r#"{"__key__":"v1.0/a","json":{"z": 1.50,"a": 12345678901234567890},"cls":7,"text":"one\r\n","jpeg":"ffd8"}"#,
            r#"{"__key__":"b","id":3,"left.txt":"","json":null,"jpeg":""}"#
        ]
    );
    assert_eq!(
        scratch
            .query("SELECT cls + 1 AS n, arrow_typeof(jpeg) AS t FROM 'in.tar' WHERE json.z > 1"),
        [json!({"n": 8, "t": "BinaryView"})]
    );
}

#[test]
fn shards_come_back_member_for_member() {
    let scratch = Scratch::with("in.tar", shard(&odd_members()));
    for packed in ["tgz", "tar.gz", "tar.zst"] {
        scratch.query(&format!(
            "COPY (FROM 'in.tar') TO 'o.{packed}'; COPY (FROM 'o.{packed}') TO 'o.tar'"
        ));
        assert_eq!(members(&scratch, "o.tar"), odd_members(), "{packed}");
    }
    scratch.sql("COPY (FROM 'in.tar') TO 'o.tar.xz'").fails(1, &[".tar.gz"]);
    scratch.query("COPY (SELECT * FROM 'in.tar' WHERE false) TO 'none' STORED AS webdataset");
    assert_eq!(scratch.query("FROM files('none', format => 'tar')"), [] as [Value; 0]);
}

#[test]
fn differing_shards_lose_no_member() {
    let scratch = Scratch::with("in/9.tar", shard(&samples(0..40)));
    scratch.write(
        "in/10.tar",
        shard(&owned(&[("z.flac", b"x"), ("z.id", b"c0ffee"), ("LICENSE", b"")])),
    );
    ["in/10.parquet", "in/10_stats.json"].iter().for_each(|name| scratch.write(name, "x"));
    let outcome =
        scratch.sql("SELECT count(jpg) AS a, count(flac) AS b, max(id) AS id FROM 'in'").ok();
    assert_eq!(parse_lines(&outcome.stdout), [json!({"a": 40, "b": 1, "id": "c0ffee"})]);
    assert!(outcome.stderr.contains("`LICENSE` in in/10.tar"), "{}", outcome.stderr);
    assert_eq!(scratch.query("SELECT __key__ FROM 'in/{9..10}.tar'")[40]["__key__"], "z");
    scratch.sql("FROM 'in/{9..11}.tar'").fails(1, &["in/11.tar"]);
    scratch
        .sql("SET dj.schema_sample = 1; SELECT txt FROM 'in/{9,10}.tar'")
        .fails(1, &["in/10.tar", "`.flac`", "schema_sample"]);
}

#[test]
fn a_bad_sample_costs_one_row_and_a_bad_shard_the_job() {
    let bad = owned(&[
        ("a.txt", b"\xff"),
        ("b.json", b"{"),
        ("c.jpg", b""),
        ("c.jpg", b""),
        ("d.cls", b"cat"),
        ("e.cls", b"1"),
    ]);
    let scratch = Scratch::with("in.tar", shard(&bad));
    scratch.query("COPY (SELECT __key__ FROM 'in.tar') TO 'o.jsonl'");
    assert_eq!(scratch.totals(), [5, 1, 0, 4]);
    let rejected = scratch.rows("_o.run/rejected.jsonl");
    assert_eq!(column(&rejected, "position"), json!([0, 1, 2, 3]));
    for (row, words) in rejected.iter().zip(["UTF-8", "`b.json`: invalid JSON", "twice", "integer"])
    {
        assert!(row["reason"].as_str().unwrap().contains(words), "{row}");
    }
    let whole = shard(&samples(0..3));
    for length in [0, 20_000, whole.len() - 1024] {
        scratch.write("cut.tar", &whole[..length]);
        scratch.sql("SELECT txt FROM 'cut.tar'").fails(1, &["cut.tar", "cut short"]);
    }
    scratch.write("in.tar", whole);
    let limited = |sql| {
        let mut command = scratch.command(&["-c", sql]);
        crate::scratch::Outcome::of(command.env("DJ_SQL_MAX_RECORD_SIZE", "10000"))
    };
    limited("SELECT txt FROM 'in.tar'").ok();
    limited("SELECT jpg FROM 'in.tar'").fails(1, &["`00000.jpg`", "DJ_SQL_MAX_RECORD_SIZE"]);
}

const RECIPE: &str = "dataset_path: in\ntext_keys: txt\nimage_key: jpg\nexport_path: out/o.tar
export_type: webdataset\nexport_shard_size: 1000000\nprocess:
  - replace_content_mapper: {pattern: photo, repl: picture}
  - text_length_filter: {min_len: 6}
  - document_deduplicator:";

#[test]
fn a_recipe_runs_from_shards_to_shards_and_can_be_asked_why() {
    let scratch = Scratch::with("in/0.tar", shard(&samples(0..100)));
    scratch.write("r.yaml", RECIPE);
    let written = ["1", "4"].map(|threads| {
        scratch.run(&["process", "--config", "r.yaml", "--threads", threads]).ok();
        ["00", "01"].map(|it| fs::read(scratch.path(&format!("out/o-{it}-of-02.tar"))).unwrap())
    });
    assert!(written[0] == written[1] && written[0][0].len() <= 1_000_000);
    assert_eq!(scratch.totals(), [100, 45, 55, 0]);
    let mut first = samples(1..2);
    first[2].1 = b"a picture of 1".into();
    assert!(members(&scratch, "out/o-00-of-02.tar")[..3] == first);
    assert_eq!(scratch.rows("out/o_stats.jsonl").len(), 45);

    let why = scratch.run(&["why", "out/_o.run", "--field", "__key__=00090"]).ok().stdout;
    assert!(why.contains("text_length_filter") && why.contains("0.tar"), "{why}");
    let dry =
        scratch.run(&["process", "--config", "r.yaml", "--dry-run", "--format", "jsonl"]).ok();
    assert_eq!(parse_lines(&dry.stdout)[0]["kept"], 45);
    let analysis = scratch.run(&["analyze", "--config", "r.yaml"]).ok().stdout;
    assert!(analysis.contains("text_len"), "{analysis}");
}

#[test]
fn a_job_gives_the_same_shards_wherever_it_is_killed() {
    let scratch = Scratch::with("in/0.tar", shard(&samples(0..600)));
    scratch.write("in/1.tar.zst", zstd::encode_all(&shard(&samples(600..900))[..], 1).unwrap());
    let sql = "COPY (SELECT * REPLACE (CASE WHEN json.n % 300 < 200 THEN 'same' END AS __key__) FROM 'in'
               WHERE text_length_filter(txt, min_len => 6)) TO 'out/o.tar.gz' OPTIONS (shard_size 9000000)";
    kill_until(&scratch, &["-c", sql], 4, &mut false);
    // As Python does, this reads only the first member.
    let mut first = flate2::read::GzDecoder::new(
        fs::File::open(scratch.path("out/o-00-of-04.tar.gz")).unwrap(),
    );
    assert!(std::io::copy(&mut first, &mut std::io::sink()).unwrap() > 8_900_000);
}

#[test]
fn any_table_becomes_samples_with_safe_names() {
    let keys = [json!("/etc/../a.b"), json!("x"), json!("x"), json!(null)];
    let rows = keys.iter().map(|key| json!({"__key__": key, "text": "t", "id": 1}));
    let scratch = Scratch::with("in.jsonl", lines(rows));
    scratch.query("COPY (FROM 'in.jsonl') TO 'o.tar'");
    let sample = |key| [format!("{key}.txt t"), format!(r#"{key}.json {{"id":1}}"#)];
    assert_eq!(
        texts(members(&scratch, "o.tar")),
        ["etc/_/a_b", "x", "x_2", "000000003"].map(sample).concat()
    );

    scratch.query(
        r#"COPY (SELECT X'41' AS "../b", named_struct('bytes', X'42', 'path', 'c.PNG') AS photo,
                        [X'43', X'44'] AS frames, CAST(NULL AS TEXT) AS text) TO 'o.tar'"#,
    );
    assert_eq!(
        texts(members(&scratch, "o.tar")),
        ["-b A", "photo.png B", "frames.0.bin C", "frames.1.bin D", r#"json {"photo":"c.PNG"}"#]
            .map(|member| format!("000000000.{member}"))
    );
    scratch.query(r#"COPY (SELECT __key__, 1 AS lang FROM 'in.jsonl') TO 'p' STORED AS webdataset PARTITIONED BY (lang)"#);
    assert_eq!(scratch.query("SELECT count(*) AS n FROM 'p' WHERE lang = 1"), [json!({"n": 4})]);
}

#[test]
fn files_are_packed_and_a_missing_one_costs_its_row() {
    let rows = [("k", json!(["a.jpg", "b.png"])), ("l", json!(["gone.jpg"])), ("k", json!([]))];
    let rows = rows.map(|(key, images)| json!({"__key__": key, "images": images}));
    let scratch = Scratch::with("in/rows.jsonl", lines(rows));
    scratch.write("in/a.jpg", "A");
    scratch.write("in/b.png", "B");
    scratch.write("more/rows.jsonl", lines([json!({"__key__": "m", "images": ["a.jpg"]})]));
    scratch.write("more/a.jpg", "M");
    scratch.query("COPY (FROM '{in,more}/rows.jsonl') TO 'o.tar'");
    assert_eq!(scratch.totals(), [4, 3, 0, 1]);
    assert_eq!(
        texts(members(&scratch, "o.tar")),
        [
            "k.jpg A",
            "k.1.png B",
            r#"k.json {"images":["a.jpg","b.png"]}"#,
            r#"k_1.json {"images":[]}"#,
            "m.jpg M",
            r#"m.json {"images":["a.jpg"]}"#
        ]
    );
    let rejected = &scratch.rows("_o.run/rejected.jsonl")[0];
    assert!(rejected["line"] == 2 && rejected["reason"].as_str().unwrap().contains("gone.jpg"));
    scratch
        .sql("SET dj.skip_op_error = false; COPY (FROM 'in') TO 'o.tar'")
        .fails(1, &["gone.jpg"]);
    assert_eq!(members(&scratch, "o.tar").len(), 6);
}

#[test]
fn image_operators_read_members_and_folders_alike() {
    let photo = fs::read(repository("tests/reference/images/photo.jpg")).unwrap();
    let all = owned(&[("a.jpg", &photo), ("a.txt", b"a"), ("b.jpg", b"junk"), ("b.txt", b"b")]);
    let scratch = Scratch::with("in.tar", shard(&all));
    all.iter().for_each(|(name, content)| scratch.write(&format!("photos/{name}"), content));
    assert_eq!(
        scratch.query("SELECT __key__ FROM 'in.tar' WHERE image_shape_filter(jpg)"),
        [json!({"__key__": "a"})]
    );
    for input in ["in.tar\nimage_key: jpg\ntext_keys: txt", "photos/"] {
        for (mapper, is_same) in [("", true), ("- image_blur_mapper: {p: 1.0}", false)] {
            let steps = format!("process:\n- image_shape_filter: {{min_width: 2}}\n{mapper}");
            scratch
                .write("r.yaml", format!("dataset_path: {input}\nexport_path: out/o.tar\n{steps}"));
            scratch.run(&["process", "--config", "r.yaml"]).ok();
            assert_eq!(scratch.totals(), [2, 1, 0, 1]);
            let (name, image) = members(&scratch, "out/o.tar").remove(0);
            assert!(name.ends_with(".jpg") && image.starts_with(b"\xff\xd8"), "{name}");
            assert_eq!(image == photo, is_same, "{input}");
        }
    }
}

#[test]
fn an_address_in_a_row_is_not_fetched_unasked() {
    let rows = [json!({"jpg": "http://127.0.0.1:1/a.jpg"}), json!({"jpg": "a.bin"})];
    let scratch = Scratch::with("in.jsonl", lines(rows));
    scratch.write("a.bin", "A");
    scratch.query("COPY (FROM 'in.jsonl') TO 'o.tar'");
    assert_eq!(texts(members(&scratch, "o.tar"))[0], "000000000.jpg A");
    assert!(scratch.read("_o.run/rejected.jsonl").contains("--fetch-urls"));
}
