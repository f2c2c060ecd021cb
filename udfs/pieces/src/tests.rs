//! Tiny models against what SentencePiece gave for them, and against their plain twins.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

use super::Model;

const NAMES: [&str; 6] = ["unigram", "unigram-raw", "bpe", "bpe-suffix", "word", "char"];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/reference/pieces").join(name)
}

fn open(name: &str) -> Model {
    Model::open(&fixture(&format!("{name}.sp.model"))).unwrap()
}

fn recorded() -> Value {
    serde_json::from_slice(&fs::read(fixture("recorded.json")).unwrap()).unwrap()
}

#[test]
fn gives_the_recorded_pieces() {
    let recorded = recorded();
    for name in NAMES {
        let (model, texts) = (open(name), recorded["texts"].as_array().unwrap());
        for (index, text) in texts.iter().enumerate() {
            let pieces = model.encode(text.as_str().unwrap()).unwrap();
            let joined = Vec::from_iter(pieces.iter()).join("|");
            assert_eq!(joined, recorded["pieces"][name][index], "{name}: {text}");
        }
    }
}

/// Near-ties then fall now one way and now the other, and the running sum starts again.
#[test]
fn rounds_as_sentencepiece_does_in_a_long_text() {
    let long = &recorded()["long"];
    let text = long["text"].as_str().unwrap().repeat(long["times"].as_u64().unwrap() as usize);
    let pieces = open("unigram").encode(&text).unwrap();
    let sum: u64 = pieces.ends().iter().map(|end| u64::from(*end)).sum();
    assert_eq!(json!([pieces.ends().len(), sum]), long["count_and_sum_of_ends"]);
}

#[test]
fn the_shortcuts_change_nothing() {
    let text = concat!(
        r"(the|tide|sea|s|e|t| | | |  |\n|\t|\r\n|\.|A|<sep>|<se|a b|▁|…|\x00|\u{301}|\u{a0}|\u{200b}",
        r"|ﬁ|¨|中|😀|0{1,20}|(the){5,8}){0,60}"
    );
    for name in NAMES {
        let (fast, plain) = (open(name), open(name).plain());
        let config =
            ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..Default::default() };
        let result = TestRunner::new(config).run(&text, |text| {
            prop_assert_eq!(fast.encode(&text).unwrap(), plain.encode(&text).unwrap());
            Ok(())
        });
        assert!(result.is_ok(), "{name}: {result:?}");
    }
}

#[test]
fn a_damaged_file_is_refused_or_splits_without_a_panic() {
    for name in ["unigram", "bpe"] {
        let whole = fs::read(fixture(&format!("{name}.sp.model"))).unwrap();
        for at in (0..whole.len()).step_by(29) {
            assert!(Model::from_bytes(&whole[..at]).is_err(), "{name}, cut at {at}");
            let mut damaged = whole.clone();
            damaged[at] ^= 1 << (at % 8);
            if let Ok(model) = Model::from_bytes(&damaged) {
                let pieces = model.encode("The ﬁne tide\n turns, e\u{301} 中 <sep>").unwrap();
                assert_eq!(String::from_iter(pieces.iter()), pieces.text());
            }
        }
    }
}
