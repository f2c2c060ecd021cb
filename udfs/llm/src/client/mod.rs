//! A request's way to its outcome: from an equal one in flight, from the cache, or from a server.

mod address;
mod attempt;
mod balancer;
mod budget;
mod exchange;
mod flights;
mod http;
mod verdict;
mod window;

use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;

use dj_sql_core::{Access, OperatorError, Values};
use serde_json::Value;

pub(crate) use address::Address;
use budget::Budget;
use exchange::Exchange;
use flights::Flights;

use crate::cache::{Entry, digest};
use crate::managed::Plan;
use crate::outcome::Outcome;
use crate::{Model, waiting};

/// A request to any endpoint.
pub(crate) struct Call<'a> {
    pub endpoint: &'a str,
    pub response_path: &'a str,
    pub body: Values,
    pub sample: u128,
}

/// What all requests of a job share.
#[derive(Default)]
struct Job {
    flights: Flights,
    budget: Budget,
}

/// It blocks, so the caller must be in `Host::wait`.
pub(crate) fn ask(
    access: &Access,
    model: &Model,
    mut call: Call<'_>,
) -> Result<Outcome, OperatorError> {
    waiting::check(access)?;
    let job = access.host.shared("", Job::default);
    call.body.sort_keys();
    let (endpoint, sample) = (call.endpoint.trim_start_matches('/'), call.sample.to_string());
    let plan = model.managed.as_ref().map(|options| Plan::of(access, &model.name, options));
    let plan = plan.transpose()?;
    let place = match &plan {
        Some(plan) => format!("{} {endpoint}", plan.identity),
        None => Address::of(model, endpoint)?.identity(),
    };
    let body = Value::Object(call.body);
    let key = digest(&[&place, &body.to_string(), call.response_path, &sample]);
    let entry = access.host.llm.cache.as_deref().map(|folder| Entry::new(folder, &key));

    let mut is_sent = false;
    let outcome = job.flights.once(&key, || {
        if let Some(outcome) = entry.as_ref().and_then(Entry::read) {
            return Ok(outcome);
        }
        is_sent = true;
        let server = plan.as_ref().map(|plan| plan.server(access)).transpose()?;
        let exchange = Exchange::new(access, &job, model, server, endpoint, call.response_path)?;
        let body = plan.iter().fold(body, |body, plan| plan.translate(body));
        let (outcome, _permit) = exchange.send(&body)?;
        let json = serde_json::to_string(&outcome).ok().filter(|it| !exchange.secrets().are_in(it));
        if let Some((entry, json)) = entry.as_ref().zip(json) {
            entry.write(&json).unwrap_or_else(|why| complain(access, &why));
        }
        Ok(outcome)
    });
    match &outcome {
        Ok(_) if !is_sent => drop(access.host.usage.cached.fetch_add(1, Relaxed)),
        Err(error) if error.is_fatal() => job.budget.settle(access)?,
        _ => {}
    }
    outcome
}

/// Once for each job.
fn complain(access: &Access, why: &std::io::Error) {
    let folder = access.host.llm.cache.clone().unwrap_or_default();
    access.host.shared("llm cache", Once::new).call_once(|| {
        (access.host.notice)(&format!(
            "cannot keep replies in {}: {why}. A rerun will send their requests again. Set \
             `dj.llm_cache` to another folder.",
            folder.display()
        ));
    });
}
