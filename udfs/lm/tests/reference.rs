//! The readers against the libraries' recorded scores, and against files that are not as written.

use std::fs;
use std::path::{Path, PathBuf};

use dj_sql_lm::{Error, fasttext, kenlm};
use serde_json::{Value, json};
use tempfile::TempDir;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/reference/lm").join(name)
}

/// The texts, and each model of this library with its case.
fn recorded(library: &str) -> (Vec<String>, Vec<(PathBuf, Value)>) {
    let all: Value = serde_json::from_slice(&fs::read(fixture("../lm.json")).unwrap()).unwrap();
    let cases = all["cases"].as_array().unwrap().iter();
    let cases = cases.filter_map(|case| Some((fixture(case[library].as_str()?), case.clone())));
    let cases: Vec<_> = cases.collect();
    assert!(cases.len() >= 5);
    (serde_json::from_value(all["texts"].clone()).unwrap(), cases)
}

fn scores(model: &Path, texts: &[String]) -> Result<Vec<f64>, Error> {
    let model = kenlm::Model::open(model)?;
    texts.iter().map(|text| model.score(text)).collect()
}

fn predictions(model: &Path, texts: &[String], label: Option<&str>) -> Result<Vec<Value>, Error> {
    let model = fasttext::Model::open(model)?;
    let label = model.labels().iter().position(|own| Some(own.as_str()) == label);
    let shown = |it: fasttext::Prediction| json!([f64::from(it.score), model.labels()[it.label]]);
    texts.iter().map(|text| Ok(model.predict(text, label)?.map_or(Value::Null, shown))).collect()
}

fn written(folder: &TempDir, content: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join("model");
    fs::write(&path, content).unwrap();
    path
}

/// Cuts each file short and overwrites its bytes, all along its header and here and there after.
fn damage(library: &str, read: impl Fn(&Path, &[String]) -> Result<(), Error>) {
    let (folder, (texts, cases)) = (TempDir::new().unwrap(), recorded(library));
    for (path, _) in cases {
        let whole = fs::read(&path).unwrap();
        for at in (0..whole.trim_ascii_end().len()).filter(|at| *at < 150 || at % 37 == 0) {
            assert!(read(&written(&folder, &whole[..at]), &[]).is_err(), "{path:?} cut at {at}");
            let mut changed = whole.clone();
            changed[at] ^= [0xff, 0x7f, 0x01][at % 3];
            // A changed weight cannot be noticed, but nothing may panic or hang.
            if let Err(error) = read(&written(&folder, changed), &texts[7..9]) {
                assert!(!matches!(error, Error::Io(_)), "{path:?} changed at {at}: {error}");
            }
        }
    }
}

#[test]
fn every_layout_gives_kenlms_scores() {
    let (texts, cases) = recorded("kenlm");
    for (path, case) in cases {
        assert_eq!(json!(scores(&path, &texts).unwrap()), case["scores"], "{path:?}");
    }
}

#[test]
fn sentences_score_the_same_wherever_the_blocks_cut_them() {
    let (texts, cases) = recorded("kenlm");
    for (path, case) in cases {
        let model = kenlm::Model::open(&path).unwrap();
        let (mut scorer, mut expected) = (model.scorer(), 0.0);
        for index in (0..3000).map(|step| step * step / 7 % texts.len()) {
            scorer.push_sentence(&texts[index]).unwrap();
            expected += case["scores"][index].as_f64().unwrap();
        }
        assert_eq!(scorer.finish().unwrap(), expected, "{path:?}");
    }
}

#[test]
fn every_loss_gives_fasttexts_predictions() {
    let (texts, cases) = recorded("fasttext");
    for (path, case) in cases {
        assert_eq!(json!(predictions(&path, &texts, None).unwrap()), case["best"], "{path:?}");
        let french = predictions(&path, &texts, Some("__label__fr")).unwrap();
        let french: Vec<&Value> = french.iter().map(|prediction| &prediction[0]).collect();
        assert_eq!(json!(french), case["__label__fr"], "{path:?}");
    }
}

#[test]
fn a_damaged_ngram_model_is_refused_or_scores_without_a_panic() {
    damage("kenlm", |path, texts| scores(path, texts).map(drop));
}

#[test]
fn a_damaged_classifier_is_refused_or_predicts_without_a_panic() {
    damage("fasttext", |path, texts| predictions(path, texts, None).map(drop));
}

#[test]
fn a_hash_table_without_an_empty_bucket_is_refused() {
    let (folder, mut bytes) = (TempDir::new().unwrap(), fs::read(fixture("rest.klm")).unwrap());
    bytes[600..].fill(0x55);
    let error = scores(&written(&folder, bytes), &[]).unwrap_err();
    assert!(error.to_string().contains("no empty buckets"), "{error}");
}

#[test]
fn a_file_of_the_other_kind_is_told_apart() {
    let error = scores(&fixture("lid.176.bin"), &[]).unwrap_err();
    assert!(error.to_string().starts_with("it is neither a KenLM binary file nor"), "{error}");
    let error = predictions(&fixture("en.arpa.bin"), &[], None).unwrap_err();
    assert!(error.to_string().starts_with("it is not a fastText model"), "{error}");
}

#[test]
fn arpa_text_can_be_written_as_other_toolkits_write_it() {
    let (folder, (texts, _)) = (TempDir::new().unwrap(), recorded("kenlm"));
    let plain = fs::read_to_string(fixture("pruned.arpa")).unwrap();
    for other in [
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        format!("Made by a toolkit.\n{}", plain.replace('\t', "  ").replace('=', " = ")),
        plain.replace("<unk>", "<UNK>").replace("\n\n", "\n"),
    ] {
        let expected = scores(&fixture("pruned.arpa"), &texts).unwrap();
        assert_eq!(scores(&written(&folder, other), &texts).unwrap(), expected);
    }
}

#[test]
fn a_mistake_in_arpa_text_is_named_with_its_line() {
    let folder = TempDir::new().unwrap();
    let plain = fs::read_to_string(fixture("no-unknown.arpa")).unwrap();
    for (from, to, expected) in [
        ("1=4", "1=5", "line 11: the header counts 5 1-grams, but there are 4"),
        ("ngram 2", "ngram 3", "line 3: expected `ngram 2=` and a count"),
        ("-1.5", "1.5", "line 9: the log probability is not a number up to 0"),
        ("\t0.25", "\t0,25", "line 9: the back-off is not a finite number"),
        ("the tide", "the sea", "line 13: `sea` is not among the unigrams"),
        ("the tide", "the", "line 13: expected a 2-gram and its weights"),
        ("</s>", "end", "line 15: the unigrams lack `</s>`"),
    ] {
        let error = scores(&written(&folder, plain.replace(from, to)), &[]).unwrap_err();
        assert_eq!(error.to_string(), expected);
    }
}
