use std::borrow::Cow;
use std::ops::Range;

use dj_sql_core::{Document, Mapper, OperatorError};
use foldhash::HashSet;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::scan::{self, Bytes};
use crate::splice::Splice;
use crate::{python, squeeze};

/// All of ASCII but letters, digits, spaces and tabs.
const SPECIAL: Bytes = &[0..=8, 0x0b..=0x1f, b'!'..=b'/', b':'..=b'@', b'['..=b'`', b'{'..=0x7f];

/// Removes the sentences that repeat an earlier one of the same text.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct RemoveRepeatSentences {
    /// Compare the sentences in lower case.
    lowercase: bool,
    /// Compare only their Chinese characters, and the letters, digits, spaces and tabs of ASCII.
    ignore_special_character: bool,
    /// A sentence with fewer characters to compare stays.
    min_repeat_sentence_length: i64,
    /// Must be null: in Data-Juicer it is Python code.
    tokenizer: Option<String>,
}

impl Default for RemoveRepeatSentences {
    fn default() -> Self {
        Self {
            lowercase: false,
            ignore_special_character: true,
            min_repeat_sentence_length: 2,
            tokenizer: None,
        }
    }
}

impl Mapper for RemoveRepeatSentences {
    const NAME: &str = "remove_repeat_sentences_mapper";

    fn prepare(&mut self) -> Result<(), OperatorError> {
        if self.tokenizer.is_some() {
            return Err(OperatorError::new(
                "argument `tokenizer`: it is Python code, which dj-sql does not run. \
                 Leave it out to split at punctuation.",
            ));
        }
        Ok(())
    }

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        let text = document.text();
        let least = usize::try_from(self.min_repeat_sentence_length).unwrap_or(0);
        let (mut splice, mut seen) = (Splice::new(text), HashSet::default());
        for_each_sentence(text, |sentence| {
            let compared = self.compared(&text[sentence.clone()]);
            if compared.chars().take(least).count() == least && !seen.insert(compared) {
                splice.cut(sentence);
            }
        });
        Ok(splice.finish())
    }
}

impl RemoveRepeatSentences {
    fn compared<'a>(&self, sentence: &'a str) -> Cow<'a, str> {
        let sentence = python::strip(sentence);
        let sentence =
            if self.lowercase { python::lower(sentence).into() } else { Cow::from(sentence) };
        if !self.ignore_special_character {
            return sentence;
        }
        squeeze::without(&sentence, SPECIAL, |c| !matches!(c, '\u{4e00}'..='\u{9fa5}')).into()
    }
}

/// A sentence ends with its line, after a stop, after `……`, or after a stop and a closing quote,
/// unless a closing quote comes next.
///
/// Data-Juicer has a pattern for each rule, which also takes the next character. So that character
/// cannot start the same rule again, and `?!` ends a sentence only after the `?`.
fn for_each_sentence(text: &str, mut found: impl FnMut(Range<usize>)) {
    const STARTS: Bytes =
        &[b'\n'..=b'\n', b'!'..=b'!', b'.'..=b'.', b'?'..=b'?', 0xe2..=0xe3, 0xef..=0xef];
    const STOPS: [char; 6] = ['.', '。', '！', '!', '？', '?'];
    let mut start = 0;
    // For each rule, the end of its latest match.
    let mut taken = [0; 3];
    for (at, character) in scan::chars(text, STARTS) {
        let previous = || text[..at].char_indices().next_back();
        let (rule, first) = match character {
            '\n' => {
                if start < at {
                    found(start..at);
                }
                start = at + 1;
                continue;
            }
            '…' => (1, previous().filter(|&(_, c)| c == '…')),
            // The digits and braces are members of Data-Juicer's set, though they look like counts.
            '’' | '”' => {
                (2, previous().filter(|&(_, c)| STOPS.contains(&c) || "…{6}2".contains(c)))
            }
            _ => (0, STOPS.contains(&character).then_some((at, character))),
        };
        let end = at + character.len_utf8();
        if first.is_some_and(|(first, _)| first >= taken[rule])
            && let Some(next) = text[end..].chars().next()
            && !matches!(next, '’' | '”' | '\n')
        {
            found(start..end);
            (start, taken[rule]) = (end, end + next.len_utf8());
        }
    }
    if start < text.len() {
        found(start..text.len());
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::json;

    use super::*;
    use crate::pattern::Substitution;
    use crate::testing::{for_texts, map, refusal};

    #[test]
    fn the_arguments_decide_what_repeats() {
        let map =
            |arguments| map::<RemoveRepeatSentences>(arguments, "Go on. go on. Go on!\n好。好。");
        assert_eq!(map(json!({})), "Go on. go on.\n好。好。");
        assert_eq!(
            map(json!({"lowercase": true, "min_repeat_sentence_length": 1})),
            "Go on.\n好。"
        );
        assert_eq!(map(json!({"ignore_special_character": false})), "Go on. go on. Go on!\n好。");
    }

    #[test]
    fn refuses_python_code() {
        let arguments = json!({"tokenizer": "lambda text: text.split()"});
        let message = refusal(Definition::mapper::<RemoveRepeatSentences>(), arguments);
        assert!(message.starts_with("argument `tokenizer`: it is Python code"));
    }

    #[test]
    fn splits_where_the_patterns_do() {
        let ends = ["[.。！!？?]", r"\.{6}", "…{2}", "[.。!！？?{6}…2][’”]"];
        let rules =
            ends.map(|end| Substitution::new(&format!("({end})([^’”])"), r"\1\n\2").unwrap());
        const PIECES: &[&str] =
            &["a", "2", "}", ".", "......", "。", "？", "!", "…", "…", "’", "”", "—", "\n"];
        for_texts(PIECES, 40, |text| {
            let broken = text.split('\n').map(|line| {
                rules.iter().fold(line.to_owned(), |line, rule| rule.apply(&line).unwrap().into())
            });
            let broken = broken.collect::<Vec<_>>().join("\n");
            let mut sentences = Vec::new();
            for_each_sentence(text, |sentence| sentences.push(&text[sentence]));
            assert!(broken.split('\n').filter(|sentence| !sentence.is_empty()).eq(sentences));
        });
    }
}
