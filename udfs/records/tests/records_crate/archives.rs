//! Archives that are damaged, too large or out of reach.

use std::fs;
use std::path::{Path, PathBuf};

use dj_sql_core::Access;
use serde_json::{Value, json};

use crate::step::{Step, listening};

fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/conformance/inputs/archives")
}

fn merge(path: &str, folder: &Path, access: &Access) -> Result<Value, String> {
    let step = Step::new("latex_merge_tex_mapper", &json!({"max_file_size": 0}));
    let result = step.call(&json!(path).to_string(), folder, access);
    result.map(|result| result["text"].clone()).map_err(|why| why.to_string())
}

fn merge_bytes(name: &str, bytes: &[u8], access: &Access) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    merge(name, folder.path(), access)
}

/// A compressed tar with one file, which claims to have `size` bytes.
fn tar(name: &str, size: u64, content: &[u8]) -> Vec<u8> {
    let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let (mut tar, mut header) = (tar::Builder::new(gzip), tar::Header::new_gnu());
    header.set_size(size);
    tar.append_data(&mut header, name, content).unwrap();
    tar.into_inner().unwrap().finish().unwrap()
}

#[test]
fn a_relative_path_starts_from_the_working_folder_and_then_from_the_datas() {
    let (access, elsewhere) = (Access::default(), tempfile::tempdir().unwrap());
    let text = merge("paper.zip", &samples(), &access).unwrap();
    assert!(text.as_str().unwrap().starts_with(r"\documentclass"));
    let path = "../../tests/conformance/inputs/archives/paper.zip";
    let folder = elsewhere.path().join("a/b");
    fs::create_dir_all(&folder).unwrap();
    fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
    fs::write(folder.join(path), "not this one").unwrap();
    assert_eq!(merge(path, &folder, &access), Ok(text));
}

#[test]
fn an_empty_text_is_told_once_for_each_cause() {
    let (access, notices) = listening();
    for path in ["absent.zip", "gone.tar", "single.gz", "other.gz"] {
        assert_eq!(merge(path, &samples(), &access), Ok(json!("")));
    }
    let notices: Vec<String> = notices.try_iter().collect();
    let [missing, other] = &notices[..] else { panic!("{notices:?}") };
    assert!(missing.ends_with("missing, such as absent.zip") && other.ends_with("single.gz"));
}

#[test]
fn a_row_reaches_only_what_media_may() {
    let inside = Access { root: samples().canonicalize().ok(), ..Access::default() };
    assert!(merge("paper.zip", &samples(), &inside).is_ok_and(|text| text != ""));
    let root = tempfile::tempdir().unwrap();
    let outside = Access { root: Some(root.path().to_owned()), ..Access::default() };
    assert!(merge("paper.zip", &samples(), &outside).unwrap_err().contains("this program allows"));
    // These rules have no means to fetch, so nothing is sent whatever the verdict.
    let error = merge("s3://bucket/a.zip", &samples(), &Access::default()).unwrap_err();
    assert!(error.contains("--fetch-urls"), "{error}");
}

#[test]
fn a_damaged_or_oversized_archive_is_rejected_with_the_cause() {
    let access = Access { memory_limit: Some(1 << 20), ..Access::default() };
    let large = vec![b'x'; 2 << 20];
    for (name, bytes, cause) in [
        ("a.tar", Vec::new(), "it is empty"),
        ("a.tgz", fs::read(samples().join("single.gz")).unwrap(), "is not a tar"),
        ("a.zip", b"words".to_vec(), "invalid Zip"),
        ("a.tgz", tar("a.tex", 9000, b"short"), "cut off"),
        ("a.tgz", tar("a.tex", large.len() as u64, &large), "its text is more than"),
        ("a.tgz", tar("a.png", 1 << 40, b""), "it unpacks to more than"),
        ("a.tgz", tar(&"n".repeat(2 << 20), 0, b""), "is not a tar"),
    ] {
        let error = merge_bytes(name, &bytes, &access).unwrap_err();
        assert!(error.contains(name) && error.contains(cause), "{error}");
    }
}

#[test]
fn no_damaged_byte_gives_a_panic_or_an_altered_file() {
    let access = Access::default();
    let whole = fs::read(samples().join("paper.zip")).unwrap();
    let text = merge_bytes("a.zip", &whole, &access).unwrap();
    let lines: Vec<&str> = text.as_str().unwrap().split('\n').collect();
    let mut rejected = 0;
    for at in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x55;
        match merge_bytes("a.zip", &damaged, &access) {
            // A damaged name hides its file.
            Ok(text) => assert!(text.as_str().unwrap().lines().all(|it| lines.contains(&it))),
            Err(_) => rejected += 1,
        }
    }
    assert!(rejected > 100, "{rejected}");
}
