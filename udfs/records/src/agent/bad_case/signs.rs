//! The rule for each sign. The codes and the forms of the details are Data-Juicer's.

use dj_sql_core::OperatorError;
use dj_sql_text::python::{lower, strip};
use serde_json::{Value, json};

use super::AgentBadCaseSignal;
use super::limits::Limits;
use crate::python::{either, float, int, is_true, items, shown};
use crate::row::{optional_text, wrong_kind};

pub const TOOL_ERROR: &str = "tool_message_error_pattern";
const NEGATIVE_WORDS: [&str; 8] =
    ["负面", "negative", "angry", "沮丧", "不满", "frustrated", "disappointed", "unhappy"];
/// The labels that have a score from 1 to 5.
const JUDGED: [&str; 9] = [
    "dialog_memory_consistency",
    "dialog_coreference",
    "dialog_topic_shift",
    "dialog_error_recovery",
    "dialog_clarification_quality",
    "dialog_proactivity",
    "dialog_non_repetition",
    "agent_trace_coherence",
    "agent_tool_relevance",
];

pub struct Sign {
    pub code: &'static str,
    pub detail: String,
    pub is_strong: bool,
}

type Found = Result<Option<Sign>, OperatorError>;

fn weak(is_found: bool, code: &'static str, detail: impl FnOnce() -> String) -> Option<Sign> {
    is_found.then(|| Sign { code, detail: detail(), is_strong: false })
}

/// Whether the member `key` is there, and is a number that passes the test.
fn is(object: &Value, key: &str, test: impl FnOnce(f64) -> bool) -> Result<bool, OperatorError> {
    match &object[key] {
        Value::Null => Ok(false),
        value => float(value).map(test).ok_or_else(|| wrong_kind(key, "a number")),
    }
}

/// One row, and the rules that it is held to.
pub struct Evidence<'a> {
    pub rules: &'a AgentBadCaseSignal,
    pub row: &'a Value,
    pub meta: &'a Value,
    pub stats: &'a Value,
}

impl Evidence<'_> {
    pub fn signs(&self, limits: &Limits) -> Result<Vec<Sign>, OperatorError> {
        let latency = "agent_total_cost_time_ms";
        let signs = [
            self.failed_tools()?,
            self.few_successes()?,
            self.short_response()?,
            self.excess("high_token_usage", "total_tokens", "total_tokens", limits.tokens)?,
            self.excess("high_latency_ms", latency, "total_cost_time_ms", limits.latency)?,
            self.low_analysis()?,
            self.low_quality()?,
            self.negative_sentiment(),
            self.high_perplexity(limits.perplexity)?,
            self.poor_reply_to_hard_query()?,
            self.low_judgements(),
        ];
        Ok(signs.into_iter().flatten().collect())
    }

    fn count(&self, key: &str) -> Result<i64, OperatorError> {
        let count = if is_true(&self.meta[key]) { int(&self.meta[key]) } else { Some(0) };
        count.ok_or_else(|| wrong_kind(key, "a whole number"))
    }

    fn failed_tools(&self) -> Found {
        let failures = self.count("tool_fail_count")?;
        let is_found = self.rules.signal_on_tool_fail
            && failures >= self.rules.min_tool_fail_count_for_signal.max(1);
        let sign = weak(is_found, TOOL_ERROR, || format!("tool_fail_count={failures}"));
        Ok(sign.map(|sign| Sign { is_strong: true, ..sign }))
    }

    fn few_successes(&self) -> Found {
        let (rules, key) = (self.rules, "tool_success_ratio");
        let (good, bad) = (self.count("tool_success_count")?, self.count("tool_fail_count")?);
        let is_found = rules.signal_on_low_tool_success_ratio
            && good.saturating_add(bad) >= rules.min_tool_rounds_for_ratio_signal
            && is(self.meta, key, |ratio| ratio <= rules.tool_success_ratio_max_for_signal)?;
        Ok(weak(is_found, "low_tool_success_ratio", || {
            format!("ratio={}, success={good}, fail={bad}", shown(&self.meta[key]))
        }))
    }

    fn short_response(&self) -> Found {
        let rules = self.rules;
        let length = |key| optional_text(self.row, key).map(|it| strip(it).chars().count() as i64);
        let (query, response) = (length(&rules.query_key)?, length(&rules.response_key)?);
        let is_found = rules.signal_on_suspect_empty_response
            && query >= rules.min_query_len_for_empty_check
            && response <= rules.max_response_len_for_empty_check;
        Ok(weak(is_found, "suspect_empty_or_trivial_final_response", || {
            format!("query_len={query}, response_len={response}")
        }))
    }

    fn excess(&self, code: &'static str, key: &str, name: &str, limit: Option<i64>) -> Found {
        let Some(limit) = limit else { return Ok(None) };
        let value = &self.meta[key];
        let is_found = !value.is_null() && self.count(key)? > limit;
        Ok(weak(is_found, code, || format!("{name}={}", shown(value))))
    }

    fn low_analysis(&self) -> Found {
        let judge = Judge {
            is_on: self.rules.signal_on_llm_analysis_low,
            low: self.rules.llm_analysis_score_max_for_bad,
            very_low: self.rules.high_precision_llm_analysis_discard_threshold,
            needs_discard: self.rules.llm_analysis_discard_must_be_strict,
        };
        let keys = ["llm_analysis_score", "llm_analysis_record"];
        judge.sign(self.stats, keys, "llm_agent_analysis_eval_low")
    }

    fn low_quality(&self) -> Found {
        let judge = Judge {
            is_on: self.rules.signal_on_llm_text_quality_low,
            low: self.rules.llm_text_quality_score_max_for_bad,
            very_low: self.rules.high_precision_llm_text_quality_discard_threshold,
            needs_discard: self.rules.llm_text_quality_discard_must_be_strict,
        };
        let keys = ["llm_quality_score", "llm_quality_record"];
        judge.sign(self.stats, keys, "llm_reply_quality_eval_low")
    }

    fn negative_sentiment(&self) -> Option<Sign> {
        let labels = items(&self.meta["dialog_sentiment_labels"]);
        if !self.rules.signal_on_negative_sentiment_hint || labels.is_empty() {
            return None;
        }
        let text = labels.iter().map(|it| lower(&shown(it))).collect::<Vec<_>>().join(" ");
        let is_found = match self.rules.negative_sentiment_substrings.as_deref() {
            None | Some([]) => NEGATIVE_WORDS.iter().any(|word| text.contains(word)),
            Some(words) => words.iter().any(|word| text.contains(&lower(word))),
        };
        weak(is_found, "negative_sentiment_label_hint", || {
            format!("labels={}", shown(&labels.iter().take(6).cloned().collect()))
        })
    }

    fn high_perplexity(&self, limit: Option<f64>) -> Found {
        let Some(limit) = limit else { return Ok(None) };
        Ok(weak(is(self.stats, "perplexity", |it| it >= limit)?, "high_perplexity", || {
            format!("perplexity={}", shown(&self.stats["perplexity"]))
        }))
    }

    fn poor_reply_to_hard_query(&self) -> Found {
        let (rules, stats) = (self.rules, self.stats);
        let (difficulty, quality) = ("llm_difficulty_score", "llm_quality_score");
        let is_found = rules.signal_hard_query_poor_reply
            && !stats[quality].is_null()
            && is(stats, difficulty, |score| score >= rules.hard_query_difficulty_min)?
            && is(stats, quality, |score| score <= rules.poor_reply_quality_max)?;
        Ok(weak(is_found, "hard_query_low_reply_quality_conjunction", || {
            let (difficulty, quality) = (shown(&stats[difficulty]), shown(&stats[quality]));
            format!("difficulty={difficulty}, llm_quality_score={quality}")
        }))
    }

    fn low_judgements(&self) -> Option<Sign> {
        let limit = self.rules.dialog_quality_low_score_threshold;
        let is_low = |record: &Value| {
            !is_true(either(record, &["skipped", "error"]))
                && float(&record["score"]).is_some_and(|score| score <= limit)
        };
        let low: Vec<&str> = JUDGED.into_iter().filter(|key| is_low(&self.meta[*key])).collect();
        let is_found = self.rules.signal_on_low_dialog_quality_meta
            && low.len() as i64 >= self.rules.min_dialog_quality_low_axes_for_signal.max(1);
        weak(is_found, "dialog_turn_quality_meta_low", || {
            format!("axes={}, threshold={}", shown(&json!(low)), shown(&json!(limit)))
        })
    }
}

/// How a language model's score and recommendation become a sign.
struct Judge {
    is_on: bool,
    low: f64,
    very_low: f64,
    needs_discard: bool,
}

impl Judge {
    fn sign(&self, stats: &Value, [score, record]: [&str; 2], code: &'static str) -> Found {
        if !self.is_on || is(stats, score, |it| it > self.low)? || stats[score].is_null() {
            return Ok(None);
        }
        let advice = recommendation(&stats[record]);
        let is_discarded = advice == "discard";
        let is_strong = is_discarded && is(stats, score, |it| it <= self.very_low)?;
        let advice = if advice.is_empty() { "n/a" } else { &advice };
        let detail = format!("score={}, recommendation={advice}", shown(&stats[score]));
        Ok((is_discarded || !self.needs_discard).then_some(Sign { code, detail, is_strong }))
    }
}

/// The record is an object, or its JSON.
fn recommendation(record: &Value) -> String {
    let parsed = record.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let advice = &parsed.as_ref().unwrap_or(record)["recommendation"];
    match advice.get(0).unwrap_or(advice) {
        Value::Null => String::new(),
        advice => lower(strip(&shown(advice)).trim_matches('"')),
    }
}
