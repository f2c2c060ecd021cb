//! What comes of a request, as the cache keeps it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What the same request would get again.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Reply {
        /// What is at the response path.
        value: Value,
        tokens: Option<(u64, u64)>,
        is_cut: bool,
    },
    /// Why the row is rejected.
    Rejected(String),
}

/// The tokens of the prompt and of the reply, if the server tells them.
pub(crate) fn tokens(response: &Value) -> Option<(u64, u64)> {
    let count = |names: [&str; 2]| names.iter().find_map(|name| response["usage"][name].as_u64());
    let reply = count(["completion_tokens", "output_tokens"]);
    Some((count(["prompt_tokens", "input_tokens"])?, reply.unwrap_or(0)))
}

impl Outcome {
    /// Reads a successful response. `None` if it has nothing at `path`, whose steps have dots
    /// between them.
    pub fn of(response: &Value, path: &str) -> Option<Self> {
        let choice = &response["choices"][0];
        let refusal = choice["message"]["refusal"].as_str().filter(|words| !words.is_empty());
        let found = path.split('.').try_fold(response, |value, step| match value {
            Value::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => value.get(step),
        });
        let reply = |value, is_cut| Self::Reply { value, tokens: tokens(response), is_cut };
        let found = found.map(|value| Some(value.clone()).filter(|it| !it.is_null()));
        Some(match (refusal, choice["finish_reason"].as_str(), found) {
            (Some(words), ..) => Self::Rejected(format!("the model refuses: {words}")),
            (_, Some("content_filter"), _) => {
                Self::Rejected("the server's content filter has stopped the reply".to_owned())
            }
            // A model that reasons can reach the limit before its first word.
            (_, Some("length"), found) => reply(found.flatten().unwrap_or_else(|| "".into()), true),
            // A server that is shutting down leaves a reply half written.
            (_, Some("abort" | "error"), _) | (.., None) => return None,
            (.., Some(Some(value))) => reply(value, false),
            (.., Some(None)) => Self::Rejected(format!("the reply is null at `{path}`")),
        })
    }
}
