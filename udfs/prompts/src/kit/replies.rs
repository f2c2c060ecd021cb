//! What the parsers of several operators have in common.

use std::collections::HashSet;
use std::hash::Hash;

use super::{DataType, Field, OperatorError, Result, Value, json, record_type, strip};

/// `text` without the space around it, if anything is left.
pub fn not_blank(text: &str) -> Result<String> {
    let text = Some(strip(text)).filter(|text| !text.is_empty());
    text.map(str::to_owned).ok_or_else(|| OperatorError::new("the answer is empty"))
}

/// Whether a reply says that there is nothing to list, as the default prompts ask it to.
pub fn is_none(reply: &str) -> bool {
    let word = reply.trim_matches(|character: char| !character.is_alphanumeric());
    word.eq_ignore_ascii_case("none") || word == "无"
}

/// What stands between ASCII or CJK punctuation. If nothing does, the text itself.
pub fn split_at_punctuation(text: &str) -> Vec<String> {
    let is_mark = |c: char| {
        c.is_ascii_punctuation() || matches!(c, '\u{3000}'..='\u{303f}' | '\u{ff00}'..='\u{ffef}')
    };
    let items: Vec<String> = text.split(is_mark).filter_map(|item| not_blank(item).ok()).collect();
    if items.is_empty() { vec![text.to_owned()] } else { items }
}

/// Each item, where it first appears.
pub fn distinct<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

/// The tokens that a row has cost so far.
pub struct Usage;

impl Usage {
    pub const KEY: &str = "llm_semantic_usage";
    const COUNTS: [&str; 4] =
        ["prompt_tokens", "completion_tokens", "total_tokens", "cost_estimate"];

    pub fn field() -> Field {
        let counts = Self::COUNTS.map(|name| Field::new(name, DataType::Int64, true));
        Field::new(Self::KEY, record_type(counts), true)
    }

    /// What an `earlier` operator has written, and these tokens. No price is known.
    pub fn add(earlier: Option<&Value>, tokens: Option<(u64, u64)>) -> Value {
        let (prompt, completion) = tokens.unwrap_or_default();
        let counts = [prompt, completion, prompt.saturating_add(completion), 0];
        let sums = Self::COUNTS.into_iter().zip(counts).map(|(name, count)| {
            let earlier = earlier.and_then(|usage| usage[name].as_i64()).unwrap_or(0);
            (name, json!(earlier.saturating_add_unsigned(count)))
        });
        sums.collect()
    }
}

/// The language that `preferred_output_lang` asks for. Data-Juicer knows two.
pub fn language(code: &str) -> &'static str {
    if strip(code).to_lowercase().starts_with("zh") { "Simplified Chinese" } else { "English" }
}
