//! Runs operators in tests, and generates texts for them.

use std::sync::Arc;

use dj_sql_core::{Analyzer, Deduplicator, Definition, Document, Filter, Kernel, Mapper, Signer};
use proptest::collection::vec;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::Value;

/// Pieces of text on which Python and Rust, or bytes and characters, disagree.
pub const AWKWARD: &[&str] = &[
    "a",
    "b",
    "The",
    "word",
    "Z",
    "7",
    " ",
    " ",
    " ",
    "\t",
    "\n",
    "\r",
    "\r\n",
    "\x0b",
    "\x0c",
    "\x1c",
    "\x1f",
    "\0",
    "\x7f",
    ".",
    "'",
    "--",
    "_",
    "é",
    "É",
    "Σ",
    "İ",
    "Ø",
    "Г",
    "²",
    "\u{85}",
    "\u{a0}",
    "\u{2028}",
    "\u{2029}",
    "\u{301}",
    "一",
    "中文",
    "。",
    "…",
    "😀",
    "𝒜",
    "\u{2f800}",
    "a_rather_long_identifier",
    "................................",
];

/// The text whose signatures were recorded from Data-Juicer.
pub const SAMPLE: &str = "İlk gün: the ΟΔΟΣ was  wet, cold — and long…\n\
    今天下雨，路很滑。 We walked on (slowly), for $5 a day!";

const REFERENCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/reference");

/// The `lang` that names one of the tiny SentencePiece models.
pub fn pieces_language(kind: &str) -> String {
    format!("{REFERENCE}/pieces/{kind}")
}

/// The folder of one of the tiny Hugging Face tokenizers.
pub fn tokenizer_folder(kind: &str) -> String {
    format!("{REFERENCE}/tokenizers/{kind}")
}

/// A folder with these lists of a `kind`, such as `stopwords`.
pub fn word_lists(kind: &str, lists: Value) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(format!("{kind}.json")), lists.to_string()).unwrap();
    folder
}

/// A folder of tiny KenLM, SentencePiece and fastText models, some under Data-Juicer's names.
pub const LANGUAGE_MODELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/reference/lm");

/// Texts, and the statistics that Data-Juicer's filter gave them with [`LANGUAGE_MODELS`].
pub fn recorded_stats(filter: &str) -> Vec<(String, Value)> {
    let all: Value = serde_json::from_str(include_str!("../fixtures/lm.json")).unwrap();
    let case = all["cases"].as_array().unwrap().iter().find(|case| case["operator"] == filter);
    let texts: Vec<String> = serde_json::from_value(all["texts"].clone()).unwrap();
    texts.into_iter().zip(case.unwrap()["stats"].as_array().unwrap().clone()).collect()
}

/// Calls `check` with the same few hundred texts on every run, each of up to `most` pieces.
pub fn for_texts(pieces: &'static [&'static str], most: usize, check: impl Fn(&str)) {
    let config = Config { cases: 500, failure_persistence: None, ..Config::default() };
    let random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let outcome =
        TestRunner::new_with_rng(config, random).run(&vec(select(pieces), 0..=most), |text| {
            check(&text.concat());
            Ok(())
        });
    outcome.unwrap();
}

/// The kernel for these arguments, or the message that refuses them.
pub fn kernel(definition: Definition, arguments: Value) -> Result<Kernel, String> {
    let instance = definition.instantiate(arguments.as_object().unwrap());
    instance.map(|instance| instance.kernel).map_err(|error| error.to_string())
}

/// What the mapper makes of `text`.
pub fn map<T: Mapper>(arguments: Value, text: &str) -> String {
    let Kernel::Map(mapper) = kernel(Definition::mapper::<T>(), arguments).unwrap() else {
        unreachable!()
    };
    mapper.run(&Document::new(text)).unwrap().into_owned()
}

/// The filter's statistic for `text`.
pub fn measure<T: Filter>(arguments: Value, text: &str) -> f64 {
    let Kernel::Measure(filter) = kernel(Definition::filter::<T>(), arguments).unwrap() else {
        unreachable!()
    };
    filter.run(&Document::new(text)).unwrap().as_f64()
}

/// The analyzer's result for `text`, and whether a filter keeps it.
pub fn analyze<T: Analyzer>(arguments: Value, text: &str) -> (Value, bool) {
    let Kernel::Analyze(analyzer) = kernel(Definition::analyzer::<T>(), arguments).unwrap() else {
        unreachable!()
    };
    let result = analyzer.run(&Document::new(text)).unwrap();
    let is_kept = analyzer.keeps(&result);
    (result, is_kept)
}

/// The deduplicator's signer.
pub fn signer<T: Deduplicator>(arguments: Value) -> Arc<dyn Signer> {
    let Kernel::Sign(signer) = kernel(Definition::deduplicator::<T>(), arguments).unwrap() else {
        unreachable!()
    };
    signer
}

/// The message with which the operator refuses these arguments.
pub fn refusal(definition: Definition, arguments: Value) -> String {
    kernel(definition, arguments).err().unwrap()
}
