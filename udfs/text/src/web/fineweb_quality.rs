use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Document, Effect, Ends, Grounds, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::duplicates::{Duplicates, between_breaks};
use super::english::{Language, Words};
use super::ratio;
use super::reason::Reason;
use crate::python;
use crate::tables::datatrove::TERMINAL;

/// Drops texts that are mostly menus and lists, by the rules of FineWeb. Blank lines do not count,
/// and a text with no others has the reason `empty`.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct FineWebQuality {
    /// The smallest share of lines that end a sentence. Its reason is `line_punct_ratio`.
    line_punct_thr: f64,
    /// Spare a text in which no line ends a sentence.
    line_punct_exclude_zero: bool,
    /// What ends a sentence, in place of the terminal punctuation of all scripts.
    stop_chars: Option<Vec<String>>,
    /// The largest share of lines that are short. Its reason is `short_line_ratio`.
    short_line_thr: f64,
    /// The most characters in a short line.
    short_line_length: i64,
    /// The largest share of characters in lines that repeat an earlier one. Its reason is
    /// `char_dup_ratio`.
    char_duplicates_ratio: f64,
    /// The most line feeds for each word. Its reason is `list_ratio`.
    new_line_ratio: f64,
    #[serde(flatten)]
    language: Language,
}

impl Default for FineWebQuality {
    fn default() -> Self {
        Self {
            line_punct_thr: 0.12,
            line_punct_exclude_zero: false,
            stop_chars: None,
            short_line_thr: 0.67,
            short_line_length: 30,
            char_duplicates_ratio: 0.01,
            new_line_ratio: 0.3,
            language: Language::default(),
        }
    }
}

const REASON: Reason = Reason("fineweb_quality_reason");

impl Analyzer for FineWebQuality {
    const NAME: &str = "fineweb_quality_filter";
    const EFFECT: Effect = Effect::Filter { stats: &[REASON.0], then: None };

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.language.check()
    }

    fn output_type(&self) -> DataType {
        REASON.output_type()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let feeds = memchr::memchr_iter(b'\n', document.text().as_bytes()).count();
        let mut failed = self.failed_by_lines(document.text(), feeds);
        if failed.is_none() && ratio(feeds, Words::of(document)?.0.len()) > self.new_line_ratio {
            failed = Some("list_ratio");
        }
        Ok(REASON.result(failed))
    }

    fn keeps(&self, result: &Value, ends: Ends) -> bool {
        REASON.keeps(result, ends)
    }

    fn grounds(&self, result: &Value) -> Grounds {
        REASON.grounds(result)
    }
}

impl FineWebQuality {
    fn failed_by_lines(&self, text: &str, feeds: usize) -> Option<&'static str> {
        let lines = || between_breaks(text, 1).filter(|line| !line.chars().all(python::is_space));
        let (mut total, mut ended, mut short) = (0, 0, 0);
        for line in lines() {
            total += 1;
            ended += usize::from(self.ends_sentence(line));
            short += usize::from(line.chars().count() as i64 <= self.short_line_length);
        }
        if total == 0 {
            return Some("empty");
        }
        let is_spared = ended == 0 && self.line_punct_exclude_zero;
        if ratio(ended, total) < self.line_punct_thr && !is_spared {
            return Some("line_punct_ratio");
        }
        if ratio(short, total) > self.short_line_thr {
            return Some("short_line_ratio");
        }
        let repeated = ratio(Duplicates::among(lines()).characters, text.chars().count() - feeds);
        (repeated > self.char_duplicates_ratio).then_some("char_dup_ratio")
    }

    fn ends_sentence(&self, line: &str) -> bool {
        match &self.stop_chars {
            Some(endings) => endings.iter().any(|ending| line.ends_with(ending)),
            None => line.ends_with(|last| TERMINAL.contains(last)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const LINE: &str = "This line is long enough not to be short";

    fn failed(arguments: Value, text: &str) -> Option<String> {
        crate::web::reason::failed::<FineWebQuality>(arguments, text)
    }

    #[test]
    fn names_the_first_rule_that_fails() {
        for (text, reason) in [
            (" \n\u{a0}\n".to_owned(), "empty"),
            (format!("{LINE}. "), "line_punct_ratio"),
            ("é".repeat(29) + "。", "short_line_ratio"),
            (format!("{LINE}.\n{LINE}."), "char_dup_ratio"),
            (format!("{LINE}.\n\n\n\n"), "list_ratio"),
        ] {
            assert_eq!(failed(json!({}), &text).as_deref(), Some(reason));
        }
        assert_eq!(failed(json!({}), &format!("{LINE}.\n\n\n")), None);
    }

    #[test]
    fn the_rule_on_line_endings_can_be_changed() {
        assert_eq!(failed(json!({"line_punct_exclude_zero": true}), LINE), None);
        assert_eq!(failed(json!({"stop_chars": [";", "short"]}), LINE), None);
    }
}
