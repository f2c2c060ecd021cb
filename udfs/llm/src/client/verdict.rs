//! Whose fault a failed try is: the row's, the job's, or nobody's.

use std::io::ErrorKind;

use serde_json::Value;
use ureq::{Error, Timeout};

/// How OpenAI, vLLM, SGLang, llama.cpp and others say that a prompt is too long.
const TOO_LONG: &[&str] = &[
    "context_length_exceeded",
    "maximum context length",
    "model's context length",
    "exceeds the context window",
    "maximum model length",
    "exceeds the maximum allowed length",
    "exceed_context_size",
    "exceeds the available context size",
    "larger than the max context size",
    "input is too large to process",
    "too large to process. increase the physical batch size",
    "prompt is too long",
    "string_above_max_length",
    "range of input length",
];
/// With one of these it may be the limit of the reply that leaves no room for any prompt.
const OF_THE_REPLY: &[&str] =
    &["max_tokens", "max_completion_tokens", "the completion", "output tokens"];
const FILTERED: &[&str] =
    &["content_filter", "content_policy", "content management policy", "data_inspection_failed"];
const NO_QUOTA: &[&str] = &["insufficient_quota", "billing_hard_limit", "insufficient balance"];
/// A probe has no image, so it would not show this.
const NO_VISION: &[&str] =
    &["not a multimodal model", "image input is not supported", "image_url is only supported"];

/// A failure that may pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Setback {
    /// 429.
    Limited,
    /// 503.
    Overloaded,
    /// No reply in time.
    Slow,
    /// Another 5xx, or a dropped connection.
    Broken,
    /// No connection.
    Unreachable,
}

pub(super) enum Verdict {
    Retry(Setback),
    /// The row's, and the same every time.
    Rejected(&'static str),
    /// The row's, but perhaps not in another run.
    Failed(&'static str),
    /// The row's or the job's. A probe tells which.
    Refused(&'static str),
    /// The job's, with advice.
    Fatal(&'static str),
}

impl Verdict {
    pub fn of_status(status: u16, body: &str) -> Self {
        let body = body.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
        // Some say this of a limit for each minute too, and then say when to retry.
        let is_spent =
            says(NO_QUOTA) || says(&["exceeded your current quota"]) && !says(&["retry"]);
        match status {
            400 if says(TOO_LONG) && says(OF_THE_REPLY) => Self::Refused("the prompt is too long"),
            400 | 413 | 422 | 500 if says(TOO_LONG) => Self::Rejected("the prompt is too long"),
            400 | 403 | 422 if says(FILTERED) => {
                Self::Rejected("a content filter stops the prompt")
            }
            400 | 500 if says(NO_VISION) => Self::Fatal("Choose a model that can see images."),
            402 | 403 | 429 if is_spent || status == 402 => {
                Self::Fatal("The account's quota is used up.")
            }
            // The second is more tokens than the account may send in a minute.
            413 | 429 if status == 413 || says(&["request too large"]) => {
                Self::Failed("the prompt is too long")
            }
            401 | 403 | 407 => Self::Fatal("Check the key: OPENAI_API_KEY, or `api_key`."),
            404 | 405 | 410 | 501 => {
                Self::Fatal("Check the model's name, and the base URL, which usually ends in /v1.")
            }
            429 => Self::Retry(Setback::Limited),
            503 | 529 => Self::Retry(Setback::Overloaded),
            408 | 504 => Self::Retry(Setback::Slow),
            409 | 500.. => Self::Retry(Setback::Broken),
            400.. => Self::Refused("the request is refused"),
            _ => Self::Fatal("Check the base URL: a redirect is not followed."),
        }
    }

    pub fn of_error(error: &Error) -> Self {
        use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
        Self::Retry(match error {
            Error::BodyExceedsLimit(_) => return Self::Failed("the reply is too large"),
            Error::Http(_) | Error::BadUri(_) => return Self::Fatal("Check the base URL."),
            Error::Timeout(Timeout::Connect | Timeout::Resolve) => Setback::Unreachable,
            Error::Timeout(_) => Setback::Slow,
            Error::Io(cause) => match cause.kind() {
                BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof => Setback::Broken,
                TimedOut => Setback::Slow,
                _ => Setback::Unreachable,
            },
            Error::Protocol(_) | Error::LargeResponseHeader(..) => Setback::Broken,
            _ => Setback::Unreachable,
        })
    }
}

/// The words of an error's body, wherever this kind of server has them.
pub(super) fn message(json: &Value, body: &str) -> String {
    let places = [&json["error"]["message"], &json["error"], &json["message"], &json["detail"]];
    match places.into_iter().find_map(Value::as_str) {
        Some(words) => words.to_owned(),
        None if json.is_null() => body.to_owned(),
        // Written anew, a key in it has no escapes that would hide it from `Secrets`.
        None => json.to_string(),
    }
}
