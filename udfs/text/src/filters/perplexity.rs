use std::ops::RangeInclusive;
use std::sync::OnceLock;

use dj_sql_assets::{ModelFile, SentencePiece};
use dj_sql_core::{Asset, Document, Filter, OperatorError};
use dj_sql_lm::kenlm::Model;
use memchr::memmem;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::language_models::unusable;
use crate::{python, scan};

/// Keeps texts whose perplexity under a KenLM model is in range. The text is split with the
/// SentencePiece model of the same language, and the result is rounded to one decimal.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Perplexity {
    /// The language, which names the files `<lang>.sp.model` and `<lang>.arpa.bin`.
    lang: String,
    /// The lowest perplexity that a kept text has.
    min_ppl: f64,
    /// The highest perplexity that a kept text has.
    max_ppl: f64,
    #[serde(skip)]
    models: OnceLock<Models>,
}

struct Models {
    splitter: SentencePiece,
    ngrams: ModelFile<Model>,
}

impl Default for Perplexity {
    fn default() -> Self {
        Self { lang: "en".to_owned(), min_ppl: 0.0, max_ppl: 1500.0, models: OnceLock::new() }
    }
}

impl Perplexity {
    fn models(&self) -> &Models {
        self.models.get_or_init(|| Models {
            splitter: SentencePiece::for_language(&self.lang),
            ngrams: ModelFile::new(&format!("{}.arpa.bin", self.lang), Model::open),
        })
    }
}

impl Filter for Perplexity {
    const NAME: &str = "perplexity_filter";
    const STAT: &str = "perplexity";
    const BOUNDS: &[&str] = &["min_ppl", "max_ppl"];
    type Stat = f64;

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&self.models().splitter, &self.models().ngrams]
    }

    fn measure(&self, document: &Document<'_>) -> Result<f64, OperatorError> {
        let Models { splitter, ngrams } = self.models();
        let (pieces, model) = (splitter.pieces(document)?, ngrams.get()?);
        let scored = match has_no_separator(pieces.text()) {
            true => score_words(model, pieces.iter()),
            false => score_lines(model, pieces.iter()),
        };
        let (log_probability, length) = scored.map_err(|error| unusable(ngrams, &error))?;
        Ok(if length == 0 { 0.0 } else { round(10_f64.powf(-log_probability / length as f64)) })
    }

    fn range(&self) -> RangeInclusive<f64> {
        self.min_ppl..=self.max_ppl
    }
}

/// The base-10 logarithm of a text's probability, and its words and sentence ends.
type Scored = Result<(f64, usize), dj_sql_lm::Error>;

/// Whether the pieces are the words of one line. They nearly always are, because the usual
/// SentencePiece models turn all white space into `▁`.
fn has_no_separator(pieces: &str) -> bool {
    // `▁` starts with 0xe2, as some spaces do, so those are found by their second byte.
    let may_be_space = &[0..=b' ', 0xc2..=0xc2, 0xe1..=0xe1, 0xe3..=0xe3];
    let from_u2000 = |start: &'static [u8]| {
        memmem::find_iter(pieces.as_bytes(), start).map(|at| scan::char_at(pieces, at))
    };
    let others = scan::chars(pieces, may_be_space).map(|(_, character)| character);
    let mut suspects = others.chain(from_u2000(b"\xe2\x80")).chain(from_u2000(b"\xe2\x81"));
    !suspects.any(|character| character == '\0' || python::is_space(character))
}

fn score_words<'a>(model: &Model, words: impl ExactSizeIterator<Item = &'a str>) -> Scored {
    let (mut scorer, count) = (model.scorer(), words.len());
    if count == 0 {
        return Ok((0.0, 0));
    }
    for word in words {
        scorer.push(model.word(word))?;
    }
    scorer.end_sentence()?;
    Ok((scorer.finish()?, count + 1))
}

/// Python counts the words and KenLM scores them, and each splits a line in its own way.
fn score_lines<'a>(model: &Model, pieces: impl Iterator<Item = &'a str>) -> Scored {
    let mut joined: String = pieces.flat_map(|piece| [piece, " "]).collect();
    joined.pop();
    let (mut scorer, mut length) = (model.scorer(), 0);
    for line in python::splitlines(&joined) {
        scorer.push_sentence(line)?;
        length += line.split(python::is_space).filter(|word| !word.is_empty()).count() + 1;
    }
    Ok((scorer.finish()?, length))
}

/// Python's `round(value, 1)`, which rounds the exact value, as formatting does.
fn round(value: f64) -> f64 {
    format!("{value:.1}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::json;

    use super::*;
    use crate::testing::{AWKWARD, LANGUAGE_MODELS, for_texts, kernel, measure, recorded_stats};

    #[test]
    fn gives_data_juicers_statistic() {
        let arguments = json!({"lang": format!("{LANGUAGE_MODELS}/en")});
        for (text, stats) in recorded_stats(Perplexity::NAME) {
            assert_eq!(measure::<Perplexity>(arguments.clone(), &text), stats["perplexity"]);
        }
    }

    #[test]
    fn pieces_without_separators_score_as_their_line_does() {
        let model = Model::open(format!("{LANGUAGE_MODELS}/en.arpa.bin").as_ref()).unwrap();
        for_texts(AWKWARD, 8, |text| {
            let pieces = Vec::from_iter(text.split_inclusive(|_| true));
            let words = score_words(&model, pieces.iter().copied()).unwrap();
            let lines = score_lines(&model, pieces.iter().copied()).unwrap();
            assert!(words == lines || !has_no_separator(text));
        });
        for character in '\0'..='\u{3100}' {
            let separates = character == '\0' || python::is_space(character);
            assert_eq!(has_no_separator(&format!("▁a{character}")), !separates, "{character:?}");
        }
    }

    #[test]
    fn rounds_as_python_does() {
        let rounded = [0.25, 0.75, 0.35, 0.45, 1e300, f64::INFINITY].map(round);
        assert_eq!(rounded, [0.2, 0.8, 0.3, 0.5, 1e300, f64::INFINITY]);
    }

    #[test]
    fn needs_both_files_of_its_language() {
        let kernel = kernel(Definition::filter::<Perplexity>(), json!({"lang": "zh"})).unwrap();
        let names = Vec::from_iter(kernel.assets().iter().map(|asset| asset.name()));
        assert_eq!(names, ["zh.sp.model", "zh.arpa.bin"]);
    }
}
