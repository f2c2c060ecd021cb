//! What C4's filter and its mapper share: the arguments, and the rules.

use std::borrow::Cow;
use std::sync::LazyLock;

use dj_sql_core::OperatorError;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::english::{self, Language};
use crate::python;
use crate::splice::Splice;
use crate::tables::unicode::DECIMAL;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct C4Rules {
    /// Judge each line. If false, judge each sentence, and join those that stay with spaces.
    split_paragraph: bool,
    /// Remove `[1]`, `[edit]` and `[citation needed]`.
    remove_citations: bool,
    /// Remove lines that do not end in one of `.?!"'`, or that end in `...`.
    filter_no_terminal_punct: bool,
    /// The fewest sentences in the lines that stay, or -1. Its reason is `too_few_sentences`.
    min_num_sentences: i64,
    /// Remove lines with fewer words than this. -1 turns it off.
    min_words_per_line: i64,
    /// Remove lines with a word of more characters than this. -1 turns it off.
    max_word_length: i64,
    /// Drop a text if a line that would stay has "lorem ipsum". Its reason is `lorem_ipsum`.
    filter_lorem_ipsum: bool,
    /// Remove lines that mention JavaScript.
    filter_javascript: bool,
    /// Drop a text if a line that would stay has `{`. Its reason is `curly_bracket`.
    filter_curly_bracket: bool,
    /// Remove lines about terms of use, privacy policies and cookies.
    filter_policy: bool,
    #[serde(flatten)]
    pub language: Language,
}

impl Default for C4Rules {
    fn default() -> Self {
        Self {
            split_paragraph: true,
            remove_citations: true,
            filter_no_terminal_punct: true,
            min_num_sentences: 5,
            min_words_per_line: 3,
            max_word_length: 1000,
            filter_lorem_ipsum: true,
            filter_javascript: true,
            filter_curly_bracket: true,
            filter_policy: true,
            language: Language::default(),
        }
    }
}

/// What the rules make of a text.
pub enum Verdict<'a> {
    /// These lines stay.
    Keep(Vec<Cow<'a, str>>),
    /// It fails this rule.
    Drop(&'static str),
}

const POLICIES: &str =
    "terms of use|privacy policy|cookie policy|uses cookies|use of cookies|use cookies";

static POLICY: LazyLock<Regex> = LazyLock::new(|| Regex::new(POLICIES).expect("it is valid"));

/// Matches every line that has a phrase once it is in lower case, so that few need lowering.
static ANY_PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("(?i)lorem ipsum|javascript|{POLICIES}")).expect("it is valid")
});

impl C4Rules {
    /// What goes between the lines that stay.
    pub fn separator(&self) -> &'static str {
        if self.split_paragraph { "\n" } else { " " }
    }

    /// Applies the rules.
    pub fn judge<'a>(&self, text: &'a str) -> Result<Verdict<'a>, OperatorError> {
        let lines: &mut dyn Iterator<Item = &str> = match self.split_paragraph {
            true => &mut python::splitlines(text),
            false => &mut english::sentences(text)?.into_iter(),
        };
        let mut kept = Vec::new();
        for line in lines.filter_map(|line| self.well_formed(python::strip(line))) {
            let lower = ANY_PHRASE.is_match(&line).then(|| python::lower(&line));
            let has = |phrase| lower.as_ref().is_some_and(|lower| lower.contains(phrase));
            if self.filter_lorem_ipsum && has("lorem ipsum") {
                return Ok(Verdict::Drop("lorem_ipsum"));
            }
            if self.filter_javascript && has("javascript") {
                continue;
            }
            if self.filter_curly_bracket && line.contains('{') {
                return Ok(Verdict::Drop("curly_bracket"));
            }
            if !(self.filter_policy && lower.is_some_and(|lower| POLICY.is_match(&lower))) {
                kept.push(line);
            }
        }
        let is_enough = self.has_enough_sentences(&kept)?;
        Ok(if is_enough { Verdict::Keep(kept) } else { Verdict::Drop("too_few_sentences") })
    }

    /// The line without its citations, if it has the form of a sentence. Citations count as words.
    fn well_formed<'a>(&self, line: &'a str) -> Option<Cow<'a, str>> {
        let cleaned = if self.remove_citations { without_citations(line) } else { line.into() };
        let is_ended = cleaned.ends_with(['.', '?', '!', '"', '\'']) && !cleaned.ends_with("...");
        if self.filter_no_terminal_punct && !is_ended {
            return None;
        }
        let words = || line.split(python::is_space).filter(|word| !word.is_empty());
        let is_too_long = |text: &str| {
            let most = self.max_word_length;
            most != -1 && text.len() as i64 > most && text.chars().count() as i64 > most
        };
        let fewest = self.min_words_per_line.max(0) as usize;
        let has_long_word = is_too_long(line) && words().any(is_too_long);
        (!has_long_word && words().take(fewest).count() == fewest).then_some(cleaned)
    }

    /// Every line is at least one sentence, so most texts need no splitting.
    fn has_enough_sentences(&self, lines: &[Cow<'_, str>]) -> Result<bool, OperatorError> {
        let mut found = lines.len() as i64;
        for line in lines {
            if found >= self.min_num_sentences || !self.split_paragraph {
                break;
            }
            found += english::sentences(line)?.len() as i64 - 1;
        }
        Ok(found >= self.min_num_sentences)
    }
}

fn without_citations(line: &str) -> Cow<'_, str> {
    let mut splice = Splice::new(line);
    for at in memchr::memchr_iter(b'[', line.as_bytes()) {
        let inside = &line[at + 1..];
        let named = ["edit", "citation needed"].iter().find_map(|name| inside.strip_prefix(name));
        let rest = named.unwrap_or_else(|| inside.trim_start_matches(|it| DECIMAL.contains(it)));
        if let Some(rest) = rest.strip_prefix(']') {
            splice.cut(at..line.len() - rest.len());
        }
    }
    splice.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::for_texts;

    #[test]
    fn removes_the_citations_that_a_pattern_finds() {
        let pattern = Regex::new(r"\[\d*]|\[edit]|\[citation needed]").unwrap();
        for_texts(&["[", "[", "]", "]", "1", "٣", "edit", "citation needed", "é"], 20, |text| {
            assert_eq!(without_citations(text), pattern.replace_all(text, ""));
        });
    }
}
