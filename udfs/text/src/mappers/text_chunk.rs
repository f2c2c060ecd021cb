mod by_tokens;
mod limit;

use std::num::NonZeroUsize;

use arrow_schema::DataType;
use dj_sql_assets::HubTokenizer;
use dj_sql_core::{Analyzer, Asset, Document, Effect, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::pattern::{Dialect, Pattern};
use limit::{Chunks, Limit};

/// How the names start that Data-Juicer hands to tiktoken or DashScope.
const API_MODELS: [&str; 13] = [
    "ada", "babbage", "chatgpt-", "code-", "curie", "davinci", "ft:", "gpt-", "o1", "o3", "o4",
    "qwen", "text-",
];

/// Splits a text into chunks: at a pattern, at a length, or at the last match within the length.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct TextChunk {
    /// The most characters in a chunk, or tokens if there is a `tokenizer`.
    max_len: Option<NonZeroUsize>,
    /// Where to split, in the syntax of Python's `re`. Without `max_len`, what its groups match
    /// becomes a chunk too. Null splits by length alone.
    split_pattern: Option<String>,
    /// How much of a chunk that is cut by length the next one repeats.
    overlap_len: usize,
    /// The model whose tokens `max_len` counts: its name on the Hugging Face Hub, or a folder.
    tokenizer: Option<String>,
    /// Has no effect: no code from a model's repository is ever run.
    #[serde(rename = "trust_remote_code")]
    _trust_remote_code: bool,
    #[serde(skip)]
    pattern: Option<Pattern>,
    #[serde(skip)]
    tokens: Option<HubTokenizer>,
}

impl Default for TextChunk {
    fn default() -> Self {
        Self {
            max_len: None,
            split_pattern: Some(r"\n\n".to_owned()),
            overlap_len: 0,
            tokenizer: None,
            _trust_remote_code: false,
            pattern: None,
            tokens: None,
        }
    }
}

impl Analyzer for TextChunk {
    const NAME: &str = "text_chunk_mapper";
    const EFFECT: Effect = Effect::Split;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        let compile = |pattern| Pattern::new("split_pattern", pattern, Dialect::Re);
        self.pattern = self.split_pattern.as_deref().map(compile).transpose()?;
        let name = self.tokenizer.as_deref().filter(|_| self.max_len.is_some());
        self.tokens = name.map(HubTokenizer::new);
        let is_api = |name: &str| API_MODELS.iter().any(|start| name.starts_with(start));
        Err(OperatorError::new(match (self.max_len, name) {
            (None, _) if self.pattern.is_none() => {
                "arguments `max_len` and `split_pattern`: give at least one".to_owned()
            }
            (Some(most), _) if self.overlap_len >= most.get() => {
                format!("argument `overlap_len`: expected less than `max_len`, which is {most}")
            }
            (_, Some(name)) if !name.contains('/') && is_api(name) => format!(
                "argument `tokenizer`: `{name}` names a tokenizer of tiktoken or DashScope, which \
                 are not supported. Name a Hugging Face model as `owner/model`, or a folder as \
                 `./{name}`."
            ),
            _ => return Ok(()),
        }))
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        self.tokens.iter().map(|tokenizer| tokenizer as _).collect()
    }

    fn output_type(&self) -> DataType {
        DataType::new_list(DataType::Utf8View, true)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let (text, mut chunks) = (document.text(), Chunks::default());
        let limit = self.max_len.map(|most| Limit::new(most.get(), self.overlap_len));
        let tokenizer = self.tokens.as_ref().map(HubTokenizer::get).transpose()?;
        match (limit, &self.pattern, tokenizer) {
            (Some(limit), None, None) => limit.evenly(text, &mut chunks)?,
            (Some(limit), Some(pattern), None) => limit.at_matches(text, pattern, &mut chunks)?,
            (Some(limit), None, Some(tokens)) => limit.evenly_in(tokens, text, &mut chunks)?,
            (Some(limit), Some(pattern), Some(tokens)) => {
                limit.at_matches_in(tokens, text, pattern, &mut chunks)?;
            }
            (None, Some(pattern), _) => {
                for part in pattern.split(text)?.into_iter().flatten() {
                    chunks.push_unless_blank(part)?;
                }
            }
            (None, None, _) => chunks.push(text)?,
        }
        Ok(chunks.into())
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::json;

    use super::*;
    use crate::testing::{analyze, refusal, tokenizer_folder};

    fn chunks(arguments: Value, text: &str) -> Value {
        analyze::<TextChunk>(arguments, text).0
    }

    #[test]
    fn a_pattern_alone_keeps_its_groups_and_drops_blanks() {
        assert_eq!(chunks(json!({}), "a\n\n \n\nb\n"), json!(["a", "b\n"]));
        assert_eq!(chunks(json!({"split_pattern": "(!)|;"}), "a!b;c"), json!(["a", "!", "b", "c"]));
        assert_eq!(chunks(json!({}), ""), json!([]));
    }

    #[test]
    fn a_length_alone_counts_characters_and_overlaps() {
        let arguments = || json!({"max_len": 3, "overlap_len": 1, "split_pattern": null});
        assert_eq!(chunks(arguments(), "aé中de"), json!(["aé中", "中de", "e"]));
        assert_eq!(chunks(arguments(), "aé中"), json!(["aé中"]));
        assert_eq!(chunks(arguments(), ""), json!([""]));
    }

    #[test]
    fn both_cut_at_the_last_match_that_fits() {
        let arguments = json!({"max_len": 5, "overlap_len": 1, "split_pattern": r"\."});
        assert_eq!(chunks(arguments, "a.b.cdefghijk."), json!(["a.b", "cdefg", "ghijk", "k."]));
    }

    #[test]
    fn an_empty_match_at_the_start_is_no_place_to_cut() {
        let arguments = json!({"max_len": 4, "split_pattern": "(?=#)"});
        assert_eq!(chunks(arguments, "#a#bcdef"), json!(["#a", "#bcd", "ef"]));
    }

    #[test]
    fn tokens_can_be_the_unit() {
        let tokenizer = tokenizer_folder("qwen2");
        let with =
            |pattern| json!({"max_len": 3, "tokenizer": tokenizer, "split_pattern": pattern});
        assert_eq!(chunks(with(None), "the tide, the tide"), json!(["the tide,", " the tide"]));
        let long = chunks(with(Some(",")), &" the tide,".repeat(200));
        assert_eq!(long, json!([vec![" the tide"; 199], vec![" the tide,"]].concat()));
    }

    #[test]
    fn refusals_name_the_argument() {
        for (arguments, name) in [
            (json!({"split_pattern": null}), "`max_len`"),
            (json!({"split_pattern": "("}), "`split_pattern`"),
            (json!({"max_len": 2, "overlap_len": 2}), "`overlap_len`"),
            (
                json!({"max_len": 2, "tokenizer": "gpt-4o"}),
                "`gpt-4o` names a tokenizer of tiktoken",
            ),
        ] {
            let message = refusal(Definition::analyzer::<TextChunk>(), arguments);
            assert!(message.contains(name), "{message}");
        }
    }
}
