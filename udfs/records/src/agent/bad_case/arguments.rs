use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// Labels a row with the signs that an agent's run went badly, and with a tier: `high_precision`,
/// `watchlist` or `none`. It reads the labels and statistics of earlier steps.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentBadCaseSignal {
    /// The field with the query.
    pub(super) query_key: String,
    /// The field with the response.
    pub(super) response_key: String,
    /// Whether failed tools are a strong sign.
    pub(super) signal_on_tool_fail: bool,
    /// The fewest failures for that sign.
    pub(super) min_tool_fail_count_for_signal: i64,
    /// Whether a low share of successful tools is a sign.
    pub(super) signal_on_low_tool_success_ratio: bool,
    /// The highest share for that sign.
    pub(super) tool_success_ratio_max_for_signal: f64,
    /// The fewest successes and failures for that sign.
    pub(super) min_tool_rounds_for_ratio_signal: i64,
    /// Whether a short response to a long query is a sign.
    pub(super) signal_on_suspect_empty_response: bool,
    /// The fewest characters of a long query.
    pub(super) min_query_len_for_empty_check: i64,
    /// The most characters of a short response.
    pub(super) max_response_len_for_empty_check: i64,
    /// More tokens than this are a sign.
    pub(super) max_total_tokens: Option<i64>,
    /// More milliseconds than this are a sign.
    pub(super) max_latency_ms: Option<i64>,
    /// A JSON file with `max_total_tokens`, `max_latency_ms` and `perplexity_high_threshold`, under
    /// `default` and under each model in `by_request_model`.
    pub(super) calibration_json_path: Option<String>,
    /// Whether that file is used.
    pub(super) auto_calibrate_thresholds: bool,
    /// Whether the arguments win over that file.
    pub(super) calibration_manual_overrides_auto: bool,
    /// Whether a perplexity in that file turns its sign on.
    pub(super) auto_enable_perplexity_from_calibration: bool,
    /// Whether a low `llm_analysis_score` is a sign.
    pub(super) signal_on_llm_analysis_low: bool,
    /// The highest score for that sign.
    pub(super) llm_analysis_score_max_for_bad: f64,
    /// Whether that sign also needs the recommendation `discard`.
    pub(super) llm_analysis_discard_must_be_strict: bool,
    /// The highest score at which `discard` makes that sign strong.
    pub(super) high_precision_llm_analysis_discard_threshold: f64,
    /// Whether a low `llm_quality_score` is a sign.
    pub(super) signal_on_llm_text_quality_low: bool,
    /// The highest score for that sign.
    pub(super) llm_text_quality_score_max_for_bad: f64,
    /// Whether that sign also needs the recommendation `discard`.
    pub(super) llm_text_quality_discard_must_be_strict: bool,
    /// The highest score at which `discard` makes that sign strong.
    pub(super) high_precision_llm_text_quality_discard_threshold: f64,
    /// Whether a negative word in `dialog_sentiment_labels` is a sign.
    pub(super) signal_on_negative_sentiment_hint: bool,
    /// Those words. By default, a few in English and Chinese.
    pub(super) negative_sentiment_substrings: Option<Vec<String>>,
    /// Whether a high `perplexity` is a sign.
    pub(super) signal_on_high_perplexity: bool,
    /// The lowest perplexity for that sign.
    pub(super) perplexity_high_threshold: f64,
    /// Whether a poor response to a hard query is a sign.
    pub(super) signal_hard_query_poor_reply: bool,
    /// The lowest `llm_difficulty_score` of a hard query.
    pub(super) hard_query_difficulty_min: f64,
    /// The highest `llm_quality_score` of a poor response.
    pub(super) poor_reply_quality_max: f64,
    /// Whether failed tools give the tier `high_precision`. If not, they give `watchlist`.
    pub(super) high_precision_on_tool_fail_alone: bool,
    /// The fewest weak signs for `watchlist`. A sign that is alone gives it too.
    pub(super) min_medium_signals_for_watchlist: i64,
    /// Whether low scores from the judges of dialogues and traces are a sign.
    pub(super) signal_on_low_dialog_quality_meta: bool,
    /// The highest score that is low.
    pub(super) dialog_quality_low_score_threshold: f64,
    /// The fewest low scores for that sign.
    pub(super) min_dialog_quality_low_axes_for_signal: i64,
    /// The file's content, or why it cannot be read.
    #[serde(skip)]
    pub(super) calibration: OnceLock<Result<Value, String>>,
}

impl Default for AgentBadCaseSignal {
    fn default() -> Self {
        Self {
            query_key: "query".into(),
            response_key: "response".into(),
            signal_on_tool_fail: true,
            min_tool_fail_count_for_signal: 1,
            signal_on_low_tool_success_ratio: true,
            tool_success_ratio_max_for_signal: 0.499,
            min_tool_rounds_for_ratio_signal: 2,
            signal_on_suspect_empty_response: true,
            min_query_len_for_empty_check: 80,
            max_response_len_for_empty_check: 20,
            max_total_tokens: None,
            max_latency_ms: None,
            calibration_json_path: None,
            auto_calibrate_thresholds: false,
            calibration_manual_overrides_auto: true,
            auto_enable_perplexity_from_calibration: true,
            signal_on_llm_analysis_low: true,
            llm_analysis_score_max_for_bad: 0.28,
            llm_analysis_discard_must_be_strict: true,
            high_precision_llm_analysis_discard_threshold: 0.24,
            signal_on_llm_text_quality_low: true,
            llm_text_quality_score_max_for_bad: 0.28,
            llm_text_quality_discard_must_be_strict: true,
            high_precision_llm_text_quality_discard_threshold: 0.24,
            signal_on_negative_sentiment_hint: false,
            negative_sentiment_substrings: None,
            signal_on_high_perplexity: false,
            perplexity_high_threshold: 800.0,
            signal_hard_query_poor_reply: false,
            hard_query_difficulty_min: 0.72,
            poor_reply_quality_max: 0.36,
            high_precision_on_tool_fail_alone: true,
            min_medium_signals_for_watchlist: 2,
            signal_on_low_dialog_quality_meta: true,
            dialog_quality_low_score_threshold: 2.0,
            min_dialog_quality_low_axes_for_signal: 1,
            calibration: OnceLock::new(),
        }
    }
}
