//! Folders of images, videos and sounds as tables.

use serde_json::json;

use crate::media::scratch_of;
use crate::scratch::{Scratch, column, lines};

/// None of the files is what its name says, since none is opened.
fn photos() -> Scratch {
    let scratch = Scratch::new();
    for name in ["b.JPG", "_DSC1.png", "a/c.v2.mp4", "a/._c.v2.mp4", "README.md"] {
        scratch.write(&format!("in/{name}"), "xyz");
    }
    scratch.write("in/b.txt", b"\xef\xbb\xbfa cat on a mat");
    scratch.write("in/b.json", "{}");
    scratch.write("in/a/c.v2.txt", b"caf\xe9");
    scratch
}

#[test]
fn each_file_is_a_row_with_its_caption() {
    let scratch = photos();
    let path = |name: &str| scratch.path("in").canonicalize().unwrap().join(name);
    let rows = scratch.query("FROM 'in/'");
    assert_eq!(column(&rows, "name"), json!(["_DSC1.png", "a/c.v2.mp4", "b.JPG"]));
    assert_eq!(column(&rows, "text"), json!(["", "café", "a cat on a mat"]));
    assert_eq!(column(&rows, "videos"), json!([[], [path("a/c.v2.mp4")], []]));
    assert_eq!(
        scratch.query("FROM 'in/*.JPG'"),
        [
            json!({"path": path("b.JPG"), "name": "b.JPG", "size": 3, "images": [path("b.JPG")], "text": "a cat on a mat"})
        ]
    );
    assert_eq!(column(&scratch.query("FROM 'in/**/*.mp4'"), "name"), json!(["a/c.v2.mp4"]));
}

#[test]
fn a_folder_with_data_files_is_read_for_those() {
    let scratch = photos();
    scratch.write("in/labels.csv", "file,label\nb.JPG,cat\n");
    scratch.write("with/rows.jsonl", lines([json!({"id": 1})]));
    scratch.write("code/main.py", "pass");
    for name in ["with/a.jpg", "with/b.jpg", "with/rows.tar", "code/logo.png"] {
        scratch.write(name, [0; 10_000]);
    }
    assert_eq!(scratch.query("FROM 'with'"), [json!({"id": 1})]);
    assert_eq!(scratch.query("FROM 'code'"), [json!({"text": "pass"})]);
    assert!(scratch.query("FROM 'in'").iter().all(|row| row.get("path").is_none()));
    assert_eq!(
        scratch.query("SELECT text FROM files('in', suffixes => ['jpg'])"),
        [json!({"text": "a cat on a mat"})]
    );
}

#[test]
fn a_recipe_runs_on_it_and_accounts_for_each_file() {
    let scratch = photos();
    scratch.write("in/d.wav", "");
    scratch.write("in/d.txt", [1; 100]);
    scratch.write("r.yaml", "dataset_path: in/\nexport_path: out/o.jsonl\nprocess:\n  - text_length_filter: {min_len: 5}");
    scratch.run(&["process", "--config", "r.yaml"]).ok();
    assert_eq!(scratch.totals(), [4, 1, 2, 1]);
    assert_eq!(column(&scratch.rows("out/o.jsonl"), "name"), json!(["b.JPG"]));
    assert_eq!(scratch.rows("out/_o.run/rejected.jsonl")[0]["file"], "in/d.wav");
    let dropped = scratch.query("SELECT file FROM 'out/_o.run/dropped.parquet'");
    assert_eq!(column(&dropped, "file"), json!(["in/_DSC1.png", "in/a/c.v2.mp4"]));
    let why = scratch.run(&["why", "out/_o.run", "--field", "name=a/c.v2.mp4"]).ok().stdout;
    assert!(why.contains("text_length_filter"), "{why}");

    scratch.query("COPY (FROM 'in/*.JPG') TO 'o.tar'");
    assert_eq!(
        scratch.query("SELECT jpg, txt, json.name AS name FROM 'o.tar'"),
        [json!({"jpg": "78797a", "txt": "a cat on a mat", "name": "b.JPG"})]
    );
}

#[tokio::test]
async fn many_files_make_few_batches() {
    let scratch = Scratch::new();
    (0..1000).for_each(|n| scratch.write(&format!("in/{n}.jpg"), ""));
    let sql = format!("SELECT name FROM '{}'", scratch.path("in").display());
    let engine = dj_sql::Engine::builder().build().unwrap();
    let batches = engine.sql(&sql).await.unwrap().collect().await.unwrap();
    assert_eq!(batches.iter().map(|it| it.num_rows()).collect::<Vec<_>>(), [256, 256, 256, 232]);
}

#[test]
fn analyze_chooses_steps_that_fit_the_data() {
    let scratch = scratch_of([json!(["absent.png"])]);
    scratch.write("counts.jsonl", r#"{"text": "Three photos", "images": 3}"#);
    let steps = ["image_shape_filter", "image_deduplicator", "document_deduplicator", "video_"];
    for (data, expected) in [
        ("images/", [true, true, false, false]),
        ("in.jsonl", [true, false, true, false]),
        ("counts.jsonl", [false, false, true, false]),
    ] {
        let printed = scratch.run(&["analyze", data, "-o", "page"]).ok().stdout;
        assert_eq!(steps.map(|step| printed.contains(step)), expected, "{printed}");
        assert!(printed.contains("words_num_filter keeps 100%"), "{printed}");
    }
}
