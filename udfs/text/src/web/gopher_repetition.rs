use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Document, Effect, Ends, Grounds, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Number, Value};

use super::duplicates::{Duplicates, between_breaks};
use super::english::{Language, Words};
use super::grams::Grams;
use super::reason::Reason;
use super::{is_over, ratio};
use crate::python;

/// Drops texts that repeat too many of their paragraphs, lines or runs of words, by the rules of
/// Gopher. Null or 0 turns off a rule on paragraphs or lines. The reasons are `empty`, the names of
/// those four arguments, `top_N_gram` and `duplicated_N_n_grams`.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct GopherRepetition {
    /// The largest share of lines that repeat an earlier one.
    dup_line_frac: Option<f64>,
    /// The largest share of paragraphs that repeat an earlier one.
    dup_para_frac: Option<f64>,
    /// The largest share of characters that are in such lines.
    dup_line_char_frac: Option<f64>,
    /// The largest share of characters that are in such paragraphs.
    dup_para_char_frac: Option<f64>,
    /// Pairs of N and the largest share of characters in the most frequent run of N words.
    top_n_grams: Option<Limits>,
    /// Pairs of N and the largest share of characters in runs of N words that repeat an earlier one.
    dup_n_grams: Option<Limits>,
    #[serde(flatten)]
    language: Language,
}

/// N is any number, because SQL makes `[2, 0.2]` a list of floats.
type Limits = Vec<(Number, f64)>;

impl Default for GopherRepetition {
    fn default() -> Self {
        let limits = |first: u64, shares: &[f64]| {
            Some((first..).map(Number::from).zip(shares.iter().copied()).collect())
        };
        Self {
            dup_line_frac: Some(0.3),
            dup_para_frac: Some(0.3),
            dup_line_char_frac: Some(0.2),
            dup_para_char_frac: Some(0.2),
            top_n_grams: limits(2, &[0.2, 0.18, 0.16]),
            dup_n_grams: limits(5, &[0.15, 0.14, 0.13, 0.12, 0.11, 0.1]),
            language: Language::default(),
        }
    }
}

const REASON: Reason = Reason("gopher_repetition_reason");

impl Analyzer for GopherRepetition {
    const NAME: &str = "gopher_repetition_filter";
    const EFFECT: Effect = Effect::Filter { stats: &[REASON.0], then: None };

    fn prepare(&mut self) -> Result<(), OperatorError> {
        let is_count = |n: &Number| n.as_f64().is_some_and(|n| n >= 1.0 && n.fract() == 0.0);
        let both = [("top_n_grams", &self.top_n_grams), ("dup_n_grams", &self.dup_n_grams)];
        for (name, limits) in both {
            if let Some((n, _)) = limits.iter().flatten().find(|(n, _)| !is_count(n)) {
                return Err(OperatorError::new(format!(
                    "argument `{name}`: each pair starts with a number of words, as in [2, 0.2], \
                     and {n} is not one"
                )));
            }
        }
        self.language.check()
    }

    fn output_type(&self) -> DataType {
        REASON.output_type()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let characters = document.text().chars().count();
        Ok(match self.failed_by_lines(document.text(), characters) {
            None => REASON.result(self.failed_by_words(document, characters)?.as_deref()),
            failed => REASON.result(failed),
        })
    }

    fn keeps(&self, result: &Value, ends: Ends) -> bool {
        REASON.keeps(result, ends)
    }

    fn grounds(&self, result: &Value) -> Grounds {
        REASON.grounds(result)
    }
}

impl GopherRepetition {
    fn failed_by_lines(&self, text: &str, characters: usize) -> Option<&'static str> {
        if text.is_empty() {
            return Some("empty");
        }
        let paragraphs = Duplicates::among(between_breaks(python::strip(text), 2));
        if is_over(ratio(paragraphs.count, paragraphs.total), self.dup_para_frac) {
            return Some("dup_para_frac");
        }
        if is_over(ratio(paragraphs.characters, characters), self.dup_para_char_frac) {
            return Some("dup_para_char_frac");
        }
        let lines = Duplicates::among(between_breaks(text, 1));
        if is_over(ratio(lines.count, lines.total), self.dup_line_frac) {
            return Some("dup_line_frac");
        }
        is_over(ratio(lines.characters, characters), self.dup_line_char_frac)
            .then_some("dup_line_char_frac")
    }

    fn failed_by_words(
        &self,
        document: &Document<'_>,
        characters: usize,
    ) -> Result<Option<String>, OperatorError> {
        let grams = Grams::new(document.text(), &Words::of(document)?.0);
        let over = |most: f64| move |size| ratio(size, characters) > most;
        let top = each(&self.top_n_grams).find(|&(n, most)| grams.top_is(n, over(most)));
        Ok(top.map(|(n, _)| format!("top_{n}_gram")).or_else(|| {
            let found =
                each(&self.dup_n_grams).find(|&(n, most)| grams.repeated_are(n, over(most)));
            found.map(|(n, _)| format!("duplicated_{n}_n_grams"))
        }))
    }
}

fn each(limits: &Option<Limits>) -> impl Iterator<Item = (usize, f64)> {
    limits.iter().flatten().filter_map(|(n, most)| Some((n.as_f64()? as usize, *most)))
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::json;

    use super::*;
    use crate::testing::refusal;

    fn failed(arguments: Value, text: &str) -> Option<String> {
        crate::web::reason::failed::<GopherRepetition>(arguments, text)
    }

    fn different_words(count: usize) -> String {
        (0..count).map(|index| format!("w{index} ")).collect()
    }

    #[test]
    fn names_the_first_rule_that_fails() {
        let filler = different_words(60);
        let long = "a line that is a good deal longer than the others";
        for (text, reason) in [
            (String::new(), "empty"),
            ("a\n\nb\n\na".to_owned(), "dup_para_frac"),
            (format!("{long}\n\na\n\nb\n\n{long}"), "dup_para_char_frac"),
            ("a\nb\na".to_owned(), "dup_line_frac"),
            (format!("{long}\na\nb\n{long}"), "dup_line_char_frac"),
            (format!("{filler}{}", "buy now ".repeat(12)), "top_2_gram"),
            (format!("{filler}{}", different_words(30)), "duplicated_5_n_grams"),
        ] {
            assert_eq!(failed(json!({}), &text).as_deref(), Some(reason));
        }
        assert_eq!(failed(json!({}), &filler), None);
    }

    #[test]
    fn null_or_zero_turns_a_rule_off() {
        let off = json!({"dup_line_frac": null, "dup_line_char_frac": 0, "top_n_grams": null});
        assert_eq!(failed(off, "a\na\na"), None);
    }

    #[test]
    fn takes_any_whole_number_of_words() {
        let limits = json!({"top_n_grams": [[1e30, 0], [1.0, 0.3]]});
        assert_eq!(failed(limits, "a a a b").as_deref(), Some("top_1_gram"));
        assert_eq!(failed(json!({"top_n_grams": [], "dup_n_grams": [[1e30, 0]]}), "a a"), None);
        for n in [0.0, 0.2, -2.0] {
            let wrong = json!({"dup_n_grams": [[n, 0.2]]});
            let message = refusal(Definition::analyzer::<GopherRepetition>(), wrong);
            assert!(message.starts_with("argument `dup_n_grams`"), "{message}");
        }
    }
}
