//! Sends a request until it has an outcome.
//!
//! A refusal or a crash may be the row's fault or the job's, and its words seldom say which. So a
//! probe goes out: the same request with a few harmless words for the row's. If the server answers
//! that, the row is to blame.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dj_sql_core::{Access, OperatorError};
use serde_json::{Value, json};

use super::attempt::{Attempt, Failure};
use super::balancer::{Balancer, Ending};
use super::budget::Permit;
use super::http::Line;
use super::verdict::Setback;
use super::{Address, Job};
use crate::cache::digest;
use crate::managed::Server;
use crate::outcome::Outcome;
use crate::secrets::Secrets;
use crate::{Model, waiting};

const TIMEOUT_SECONDS: f64 = 600.0;
const PATIENCE_SECONDS: f64 = 60.0;
/// For a server that has never been reached, and so is probably not there.
const FIRST_PATIENCE: Duration = Duration::from_secs(2);
/// A server that says to come back later is waited for so many times longer.
const ASKED_TO_WAIT: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// A request that has broken so many times, or timed out once, is followed by a probe.
const STRIKES: u32 = 4;
/// A row is rejected once so many probes have passed where it fails.
const PROBES: u32 = 3;
const PROBE: &str = "Say OK.";

/// The servers of one model, for a whole job.
struct Pool {
    id: String,
    lines: Vec<Line>,
    balancer: Balancer,
    secrets: Secrets,
}

pub(super) struct Exchange<'a> {
    access: &'a Access,
    job: &'a Job,
    pool: Arc<Pool>,
    managed: Option<Arc<Server>>,
    response_path: &'a str,
    patience: Duration,
}

fn seconds(name: &str, given: Option<f64>, usual: f64) -> Result<Duration, OperatorError> {
    match given.unwrap_or(usual) {
        // Any more could not be added to the clock.
        seconds if seconds > 0.0 => Ok(Duration::from_secs_f64(seconds.min(1e8))),
        _ => Err(OperatorError::fatal(format!("`{name}` must be a positive number of seconds"))),
    }
}

impl<'a> Exchange<'a> {
    pub fn new(
        access: &'a Access,
        job: &'a Job,
        model: &Model,
        managed: Option<Arc<Server>>,
        endpoint: &str,
        response_path: &'a str,
    ) -> Result<Self, OperatorError> {
        let timeout = seconds("timeout", model.timeout, TIMEOUT_SECONDS)?;
        let patience = seconds("patience", model.patience, PATIENCE_SECONDS)?;
        let address = match &managed {
            Some(server) => server.address(endpoint)?,
            None => Address::of(model, endpoint)?,
        };
        let (urls, key) = (&address.urls, address.key.as_deref());
        let all_urls: String = urls.iter().map(|url| url.as_str()).collect();
        let id = digest(&[&all_urls, &model.name, &format!("{key:?} {timeout:?}")]);
        let pool = access.host.shared(&id, || {
            let most = managed.as_ref().and_then(|server| server.most_requests);
            let most = most.unwrap_or(access.host.llm.concurrency);
            Pool {
                id: id.clone(),
                lines: urls.iter().map(|url| Line::new(url, key, timeout, most)).collect(),
                balancer: Balancer::new(urls.len(), most),
                secrets: address.secrets(),
            }
        });
        Ok(Self { access, job, pool, managed, response_path, patience })
    }

    pub fn secrets(&self) -> &Secrets {
        &self.pool.secrets
    }

    /// The permit is to be dropped once the outcome is cached.
    pub fn send(&self, body: &Value) -> Result<(Outcome, Option<Permit<'a>>), OperatorError> {
        let mut permit = None;
        Ok((self.persist(body, false, &mut permit)?, permit))
    }

    fn persist(
        &self,
        body: &Value,
        is_probe: bool,
        permit: &mut Option<Permit<'a>>,
    ) -> Result<Outcome, OperatorError> {
        let Self { access, job, pool, .. } = self;
        let text = Arc::from(body.to_string());
        let (mut failed_on, mut pause, mut strikes, mut probes) = (None, FIRST_PAUSE, 0, 0);
        loop {
            let turn = pool.balancer.turn(access, failed_on)?;
            // Only now, so that the tokens of the requests before it have been counted.
            match permit {
                None => *permit = Some(job.budget.permit(&access.host)?),
                Some(_) => drop(access.host.usage.retries.fetch_add(1, Relaxed)),
            }
            let line = &pool.lines[turn.server];
            let response = line.post(access, &text)?;
            let attempt =
                Attempt::of(response, line, &pool.secrets, self.response_path, &access.host, body);
            // Before the turn ends, or the next in line would be sent.
            if let Attempt::Fatal(reason) = &attempt {
                return Err(self.halt(reason));
            }
            failed_on = Some(turn.server);
            turn.end(match &attempt {
                Attempt::Retry(failure) => Ending::Failed(failure.setback, failure.retry_after),
                _ => Ending::Answered,
            });
            let failure = match attempt {
                Attempt::Retry(failure) => failure,
                Attempt::Done(outcome) => return Ok(outcome),
                Attempt::Refused(reason) if is_probe => {
                    return Err(self.halt(&format!("{reason}\nIt refuses this for any prompt.")));
                }
                Attempt::Refused(reason) => {
                    return self.probe(body).map(|()| Outcome::Rejected(reason));
                }
                Attempt::Failed(reason) | Attempt::Fatal(reason) => {
                    return Err(OperatorError::new(reason));
                }
            };
            if let Some(last_words) = self.managed.as_ref().and_then(|server| server.death()) {
                return Err(self.halt(&last_words));
            }
            match failure.setback {
                Setback::Broken | Setback::Slow if !is_probe => {
                    strikes += if failure.setback == Setback::Slow { STRIKES } else { 1 };
                    if strikes >= STRIKES {
                        self.probe(body)?;
                        probes += 1;
                    }
                    if probes == PROBES {
                        let reason = format!("it fails where others pass: {}", failure.reason);
                        return Err(OperatorError::new(reason));
                    }
                }
                _ => self.check_patience(&failure)?,
            }
            let asked = failure.retry_after.unwrap_or_default().min(self.patience * ASKED_TO_WAIT);
            waiting::pause(access, asked + jittered(pause))?;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Returns once the server has answered a harmless request like this one. Rows share a probe,
    /// so during an outage it alone keeps trying.
    fn probe(&self, body: &Value) -> Result<(), OperatorError> {
        let mut probe = body.clone();
        for message in probe.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten()
        {
            *message = json!({"role": message["role"], "content": PROBE});
        }
        if let Some(input) = probe.get_mut("input") {
            *input = PROBE.into();
        }
        let key = digest(&[&self.pool.id, &probe.to_string()]);
        match self.job.flights.once(&key, || self.persist(&probe, true, &mut None)) {
            Err(error) if error.is_fatal() => Err(error),
            _ => Ok(()),
        }
    }

    fn check_patience(&self, failure: &Failure) -> Result<(), OperatorError> {
        let Failure { setback, retry_after, reason } = failure;
        let Some(outage) = self.pool.balancer.outage() else { return Ok(()) };
        let (patience, advice) = match setback {
            Setback::Unreachable if !self.pool.balancer.has_answered() => {
                (FIRST_PATIENCE, "Check the base URL, and that the server is running.")
            }
            _ if *setback == Setback::Limited || retry_after.is_some() => {
                (self.patience * ASKED_TO_WAIT, "It takes no requests for now. Run the job later.")
            }
            _ => (self.patience, "The server stays down. Run the job again once it is back."),
        };
        match outage + retry_after.unwrap_or_default() > patience {
            true => Err(self.halt(&format!("{reason}\n{advice}"))),
            false => Ok(()),
        }
    }

    fn halt(&self, reason: &str) -> OperatorError {
        self.pool.balancer.halt(OperatorError::fatal(reason))
    }
}

/// From half of it to all, so that rows that failed together do not come back together.
fn jittered(pause: Duration) -> Duration {
    pause.mul_f64(0.5 + (RandomState::new().hash_one(()) % 1024) as f64 / 2048.0)
}
