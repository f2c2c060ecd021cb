//! Counts requests and tokens, and holds a job to its caps.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use dj_sql_core::{Access, Host, OperatorError};
use serde_json::Value;

use crate::{outcome, waiting};

const BYTES_PER_TOKEN: u64 = 4;
/// Models differ widely, and their files' sizes say nothing of it.
const TOKENS_PER_IMAGE: u64 = 500;

#[derive(Default)]
pub(super) struct Budget {
    permitted: AtomicU64,
    open: AtomicU64,
    is_spent: AtomicBool,
}

/// Leave to send one request, however many tries it takes. It is held until the outcome is cached.
pub(super) struct Permit<'a>(&'a Budget);

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.open.fetch_sub(1, SeqCst);
    }
}

impl Budget {
    pub fn permit(&self, host: &Host) -> Result<Permit<'_>, OperatorError> {
        self.open.fetch_add(1, SeqCst);
        let permit = Permit(self);
        let [prompts, replies] = [&host.usage.prompt_tokens, &host.usage.completion_tokens];
        let tokens = prompts.load(Relaxed).saturating_add(replies.load(Relaxed));
        let requests = self.permitted.fetch_add(1, SeqCst);
        let (cap, unit, setting) = match (host.llm.max_requests, host.llm.max_tokens) {
            (Some(cap), _) if requests >= cap => (cap, "requests", "max_requests"),
            (_, Some(cap)) if tokens >= cap => (cap, "tokens", "max_total_tokens"),
            _ => return Ok(permit),
        };
        self.is_spent.store(true, SeqCst);
        let advice = match host.llm.cache {
            Some(_) => "Raise it, or run the job again: a rerun goes on from the cache.",
            None => "Raise it. With `dj.llm_cache` on, a rerun goes on from the cache.",
        };
        Err(OperatorError::fatal(format!(
            "the job has reached its cap of {cap} {unit}, `dj.llm_{setting}`. {advice}"
        )))
    }

    /// If a cap is what ends the job, waits until the replies that it has paid for are cached.
    pub fn settle(&self, access: &Access) -> Result<(), OperatorError> {
        while self.is_spent.load(SeqCst) && self.open.load(SeqCst) > 0 {
            waiting::pause(access, Duration::from_millis(100))?;
        }
        Ok(())
    }
}

/// Counts a request that the server has worked on. `reply` is what was found in its `response`.
pub(super) fn charge(host: &Host, request: &Value, response: &Value, reply: &Value) {
    let (prompt, completion) = outcome::tokens(response).unwrap_or_else(|| {
        host.usage.estimated.fetch_add(1, Relaxed);
        (estimate(&request["messages"]) + estimate(&request["input"]), estimate(reply))
    });
    host.usage.prompt_tokens.fetch_add(prompt, Relaxed);
    host.usage.completion_tokens.fetch_add(completion, Relaxed);
}

fn estimate(value: &Value) -> u64 {
    match value {
        Value::String(text) => (text.len() as u64).div_ceil(BYTES_PER_TOKEN),
        Value::Array(items) => items.iter().map(estimate).sum(),
        Value::Object(part) if part.contains_key("image_url") => TOKENS_PER_IMAGE,
        Value::Object(members) => members.values().map(estimate).sum(),
        _ => 0,
    }
}
