//! What one try has come to, in words that hold no secret.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dj_sql_core::Host;
use serde_json::Value;

use super::budget::charge;
use super::http::{Line, Response};
use super::verdict::{Setback, Verdict, message};
use crate::outcome::Outcome;
use crate::secrets::Secrets;

/// See [`Verdict`].
pub(super) enum Attempt {
    Done(Outcome),
    Retry(Failure),
    Failed(String),
    Refused(String),
    Fatal(String),
}

pub(super) struct Failure {
    pub setback: Setback,
    pub retry_after: Option<Duration>,
    pub reason: String,
}

impl Attempt {
    /// Reads the `response` to `request`, and counts it.
    pub fn of(
        response: Result<Response, ureq::Error>,
        line: &Line,
        secrets: &Secrets,
        path: &str,
        host: &Host,
        request: &Value,
    ) -> Self {
        let attempt = match response {
            Ok(response) => {
                let body = String::from_utf8_lossy(&response.body);
                let json = serde_json::from_str(&body).unwrap_or_default();
                let words = || secrets.quote(&message(&json, &body));
                match failing_status(response.status, &json) {
                    Some(status) => {
                        let reason = format!("{} answers {status}: {}", line.name, words());
                        Self::judged(
                            Verdict::of_status(status, &body),
                            response.retry_after,
                            reason,
                        )
                    }
                    None => {
                        let attempt = Self::read(&json, path, secrets, words);
                        charge(host, request, &json, attempt.reply());
                        attempt
                    }
                }
            }
            Err(error) => {
                let cause = secrets.quote(&error.to_string());
                let reason = format!("no answer from {}: {cause}", line.name);
                Self::judged(Verdict::of_error(&error), None, reason)
            }
        };
        if !matches!(attempt, Self::Retry(_) | Self::Fatal(_)) {
            host.usage.requests.fetch_add(1, Relaxed);
        }
        attempt
    }

    fn read(json: &Value, path: &str, secrets: &Secrets, words: impl Fn() -> String) -> Self {
        match Outcome::of(json, path) {
            Some(Outcome::Rejected(reason)) => {
                Self::Done(Outcome::Rejected(secrets.quote(&reason)))
            }
            Some(reply) => Self::Done(reply),
            None => {
                Self::Failed(format!("the reply is malformed, with no whole `{path}`: {}", words()))
            }
        }
    }

    fn reply(&self) -> &Value {
        match self {
            Self::Done(Outcome::Reply { value, .. }) => value,
            _ => &Value::Null,
        }
    }

    fn judged(verdict: Verdict, retry_after: Option<Duration>, reason: String) -> Self {
        match verdict {
            Verdict::Retry(setback) => Self::Retry(Failure { setback, retry_after, reason }),
            Verdict::Rejected(what) => Self::Done(Outcome::Rejected(format!("{what}: {reason}"))),
            Verdict::Failed(what) => Self::Failed(format!("{what}: {reason}")),
            Verdict::Refused(what) => Self::Refused(format!("{what}: {reason}")),
            Verdict::Fatal(advice) => Self::Fatal(format!("{reason}\n{advice}")),
        }
    }
}

/// Some gateways answer 200, with the real status in the body.
fn failing_status(status: u16, json: &Value) -> Option<u16> {
    let inner = json["error"]["code"].as_u64().and_then(|code| u16::try_from(code).ok());
    if (200..300).contains(&status) {
        inner.filter(|code| (400..600).contains(code))
    } else {
        Some(status)
    }
}
