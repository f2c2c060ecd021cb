use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Document, Effect, Ends, Grounds, OperatorError};
use foldhash::HashSet;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::english::{Language, Span, Words};
use super::reason::Reason;
use super::{is_over, ratio};
use crate::tables::datatrove::{ALPHABETIC, SYMBOL};
use crate::{python, scan};

/// Drops texts that do not read like prose, by the rules of Gopher. Null or 0 turns a rule off.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct GopherQuality {
    /// The fewest words, without punctuation. Its reason is `gopher_short_doc`.
    min_doc_words: Option<i64>,
    /// The most such words. Its reason is `gopher_long_doc`.
    max_doc_words: Option<i64>,
    /// Their least mean length. Its reason is `gopher_below_avg_threshold`.
    min_avg_word_length: Option<f64>,
    /// Their greatest mean length. Its reason is `gopher_above_avg_threshold`.
    max_avg_word_length: Option<f64>,
    /// The most hash signs for each word, and the most ellipses. Its reasons are
    /// `gopher_too_many_hashes` and `gopher_too_many_ellipsis`.
    max_symbol_word_ratio: Option<f64>,
    /// The largest share of lines that start with `•` or `-`. Its reason is
    /// `gopher_too_many_bullets`.
    max_bullet_lines_ratio: Option<f64>,
    /// The largest share of lines that end in an ellipsis. Its reason is
    /// `gopher_too_many_end_ellipsis`.
    max_ellipsis_lines_ratio: Option<f64>,
    /// Despite its name, the smallest share of words that have a letter. Punctuation marks count as
    /// words here. Its reason is `gopher_below_alpha_threshold`.
    max_non_alpha_words_ratio: Option<f64>,
    /// The fewest different stop words. Its reason is `gopher_enough_stop_words`.
    min_stop_words: Option<i64>,
    /// The stop words, in place of: the, be, to, of, and, that, have, with. Case matters.
    stop_words: Option<Vec<String>>,
    #[serde(flatten)]
    language: Language,
    #[serde(skip)]
    known_stop_words: HashSet<String>,
}

impl Default for GopherQuality {
    fn default() -> Self {
        Self {
            min_doc_words: Some(50),
            max_doc_words: Some(100_000),
            min_avg_word_length: Some(3.0),
            max_avg_word_length: Some(10.0),
            max_symbol_word_ratio: Some(0.1),
            max_bullet_lines_ratio: Some(0.9),
            max_ellipsis_lines_ratio: Some(0.3),
            max_non_alpha_words_ratio: Some(0.8),
            min_stop_words: Some(2),
            stop_words: None,
            language: Language::default(),
            known_stop_words: HashSet::default(),
        }
    }
}

const REASON: Reason = Reason("gopher_quality_reason");
const STOP_WORDS: [&str; 8] = ["the", "be", "to", "of", "and", "that", "have", "with"];

impl Analyzer for GopherQuality {
    const NAME: &str = "gopher_quality_filter";
    const EFFECT: Effect = Effect::Filter { stats: &[REASON.0], then: None };

    fn prepare(&mut self) -> Result<(), OperatorError> {
        let words = self.stop_words.take().unwrap_or_else(|| STOP_WORDS.map(str::to_owned).into());
        self.known_stop_words = words.into_iter().collect();
        self.language.check()
    }

    fn output_type(&self) -> DataType {
        REASON.output_type()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        Ok(REASON.result(self.failed(document.text(), &Words::of(document)?.0)))
    }

    fn keeps(&self, result: &Value, ends: Ends) -> bool {
        REASON.keeps(result, ends)
    }

    fn grounds(&self, result: &Value) -> Grounds {
        REASON.grounds(result)
    }
}

impl GopherQuality {
    fn failed(&self, text: &str, words: &[Span]) -> Option<&'static str> {
        let is_under = |value: f64, limit: Option<f64>| limit.is_some_and(|limit| value < limit);
        let (tally, float) = (Tally::of(text, words), |count: i64| count as f64);
        if is_under(tally.proper as f64, self.min_doc_words.map(float)) {
            return Some("gopher_short_doc");
        }
        if is_over(tally.proper as f64, self.max_doc_words.map(float)) {
            return Some("gopher_long_doc");
        }
        let mean_length = ratio(tally.characters, tally.proper);
        if is_under(mean_length, self.min_avg_word_length) {
            return Some("gopher_below_avg_threshold");
        }
        if is_over(mean_length, self.max_avg_word_length) {
            return Some("gopher_above_avg_threshold");
        }
        let count = |symbol| memchr::memmem::find_iter(text.as_bytes(), symbol).count();
        if is_over(ratio(count("#"), words.len()), self.max_symbol_word_ratio) {
            return Some("gopher_too_many_hashes");
        }
        if is_over(ratio(count("...") + count("…"), words.len()), self.max_symbol_word_ratio) {
            return Some("gopher_too_many_ellipsis");
        }
        let (mut lines, mut bullets, mut ellipses) = (0, 0, 0);
        for line in python::splitlines(text).map(python::strip) {
            lines += 1;
            bullets += usize::from(line.starts_with(['•', '-']));
            ellipses += usize::from(line.ends_with("...") || line.ends_with('…'));
        }
        if is_over(ratio(bullets, lines), self.max_bullet_lines_ratio) {
            return Some("gopher_too_many_bullets");
        }
        if is_over(ratio(ellipses, lines), self.max_ellipsis_lines_ratio) {
            return Some("gopher_too_many_end_ellipsis");
        }
        if is_under(ratio(tally.alphabetic, words.len()), self.max_non_alpha_words_ratio) {
            return Some("gopher_below_alpha_threshold");
        }
        (!self.has_stop_words(text, words)).then_some("gopher_enough_stop_words")
    }

    fn has_stop_words(&self, text: &str, words: &[Span]) -> bool {
        let fewest = self.min_stop_words.unwrap_or(0).max(0) as usize;
        let mut seen = HashSet::default();
        let words = words.iter().map(|word| &text[word.range()]);
        let found =
            words.filter(|word| self.known_stop_words.contains(*word) && seen.insert(*word));
        found.take(fewest).count() == fewest
    }
}

#[derive(Debug, PartialEq)]
struct Tally {
    /// The words that are not all symbols.
    proper: usize,
    /// The characters in those.
    characters: usize,
    /// The words that have a letter.
    alphabetic: usize,
}

impl Tally {
    /// Starts from all the words and takes away, since most begin with a letter and need no look.
    fn of(text: &str, words: &[Span]) -> Self {
        let mut characters = words.iter().map(|word| word.range().len()).sum();
        for (_, wide) in scan::chars(text, scan::LEADS) {
            characters -= if python::is_space(wide) { 0 } else { wide.len_utf8() - 1 };
        }
        let mut tally = Self { proper: words.len(), characters, alphabetic: words.len() };
        for word in words.iter().map(|word| word.range()) {
            if text.as_bytes()[word.start].is_ascii_alphabetic() {
                continue;
            }
            let word = text[word].chars();
            if word.clone().all(|character| SYMBOL.contains(character)) {
                tally.proper -= 1;
                tally.characters -= word.clone().count();
            }
            tally.alphabetic -= usize::from(!word.clone().any(|it| ALPHABETIC.contains(it)));
        }
        tally
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{AWKWARD, for_texts};
    use crate::web::english;

    fn failed(arguments: Value, text: &str) -> Option<String> {
        crate::web::reason::failed::<GopherQuality>(arguments, text)
    }

    #[test]
    fn names_the_first_rule_that_fails() {
        for (piece, times, reason) in [
            ("word , ", 49, "gopher_short_doc"),
            ("word ", 100_001, "gopher_long_doc"),
            ("éé ", 50, "gopher_below_avg_threshold"),
            ("extraordinary ", 50, "gopher_above_avg_threshold"),
            ("#tag ", 50, "gopher_too_many_hashes"),
            ("well... ", 50, "gopher_too_many_ellipsis"),
            (" • another item\n", 50, "gopher_too_many_bullets"),
            (
                "one two three four five six seven eight nine ten… \n",
                5,
                "gopher_too_many_end_ellipsis",
            ),
            ("year 1999 ", 50, "gopher_below_alpha_threshold"),
            ("the And ", 50, "gopher_enough_stop_words"),
        ] {
            assert_eq!(failed(json!({}), &piece.repeat(times)).as_deref(), Some(reason));
        }
        assert_eq!(failed(json!({}), &"the and ".repeat(25)), None);
    }

    #[test]
    fn null_or_zero_turns_a_rule_off() {
        assert_eq!(failed(json!({"min_doc_words": null, "min_stop_words": 0}), ""), None);
        let own = json!({"min_doc_words": 0, "max_doc_words": 0, "stop_words": ["und", "der"]});
        assert_eq!(failed(own, "der Hund und die Katze"), None);
    }

    #[test]
    fn tallies_what_a_plain_loop_does() {
        for_texts(AWKWARD, 60, |text| {
            let spans = english::words(text).unwrap();
            let words = spans.iter().map(|span| text[span.range()].chars());
            let proper = words.clone().filter(|word| !word.clone().all(|it| SYMBOL.contains(it)));
            let plain = Tally {
                proper: proper.clone().count(),
                characters: proper.flatten().count(),
                alphabetic: words.filter(|word| word.clone().any(char::is_alphabetic)).count(),
            };
            assert_eq!(Tally::of(text, &spans), plain);
        });
    }
}
