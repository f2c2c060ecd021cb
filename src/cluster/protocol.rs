//! What clients and executors say to the scheduler's desk: JSON over HTTP, on Ballista's port.
//!
//! Ballista tells a client only when all tasks have ended, and tells an executor that polls nothing
//! of a job that is cancelled. The desk passes on results, progress and cancellations.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use axum::http::uri::Authority;
use datafusion::common::{DataFusionError, exec_datafusion_err};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::task::Report;
use crate::device::Portion;

pub const PATH: &str = "/dj-sql";
/// Both sides send their version under this name, and must have the same.
pub const VERSION_HEADER: &str = "dj-sql-version";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The most in one message, here and to Ballista.
pub const MESSAGE_BYTES: usize = 1 << 30;
const SCHEME: &str = "df://";
const USUAL_PORT: u16 = 50050;

/// A scheduler's host and port.
#[derive(Debug, Clone)]
pub struct Address(String);

impl Address {
    pub fn http(&self) -> String {
        format!("http://{}", self.0)
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(url: &str) -> Result<Self, String> {
        let address = |text: &str| {
            let authority: Authority = text.trim_end_matches('/').parse().ok()?;
            let (host, is_bare) = (authority.host(), authority.host() == authority.as_str());
            let port = if is_bare { USUAL_PORT } else { authority.port_u16()? };
            (!host.is_empty() && !text.contains('@')).then(|| Self(format!("{host}:{port}")))
        };
        let wrong = || format!("a cluster's address is {SCHEME}HOST:PORT");
        url.strip_prefix(SCHEME).and_then(address).ok_or_else(wrong)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}", self.0)
    }
}

/// One of a job's rounds of tasks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Round {
    pub job: String,
    pub number: u64,
}

/// An executor, as it describes itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Member {
    pub id: String,
    pub host: String,
    pub pid: u32,
    /// Equal for the executors that share memory and cards, and for those that share cores.
    pub machine: String,
    pub processors: String,
    pub cores: usize,
    /// Its `--threads`.
    pub threads: Option<usize>,
    /// The UUIDs of the cards that it sees.
    pub cards: Vec<String>,
    /// As `dj-sql devices` prints them, and the [request](Orders::surveys) that they answer.
    pub devices: Vec<serde_json::Value>,
    pub surveys: u64,
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (process {})", self.host, self.pid)
    }
}

/// A task that is under way.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Running {
    pub round: Round,
    pub index: usize,
    /// From 0 to 1.
    pub done: f64,
    pub kept: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Fault {
    Message(String),
    /// See [`LateField`](crate::io::jsonl::LateField).
    LateField,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answer {
    pub index: usize,
    pub host: String,
    pub pid: u32,
    pub outcome: Result<Report, Fault>,
}

/// Each says what comes back, if anything does.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// An executor is alive: [`Orders`].
    Beat(Box<Member>, Option<Running>),
    Answer(Round, Box<Answer>),
    /// The executor with this id is stopping.
    Resign(String),
    /// A client is alive, and has `seen` so many answers: [`News`]. It names Ballista's job once
    /// that is `submitted`.
    Watch {
        round: Round,
        submitted: Option<String>,
        seen: usize,
    },
    /// A client has ended the job with this id.
    Leave(String),
    /// All executors, with a [`Portion`] each. With `fresh`, they first look at their devices again.
    Roll {
        fresh: bool,
    },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Orders {
    /// The round of the task that the executor has named, if nobody waits for it any more.
    pub abandoned: Option<Round>,
    /// The jobs that have a client.
    pub jobs: Vec<String>,
    pub portion: Portion,
    /// How often clients have asked for the devices.
    pub surveys: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct News {
    /// Whether the desk has only now heard of the round.
    pub is_new: bool,
    pub answers: Vec<Answer>,
    pub running: Vec<Running>,
    pub executors: usize,
    /// Those of them without a task.
    pub idle: usize,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Trouble {
    #[error("cannot reach the scheduler at {0}: {1}")]
    Unreachable(Address, String),
    #[error(
        "the scheduler at {0} is dj-sql {1}, and this is {VERSION}. All must have one version."
    )]
    Version(Address, String),
    #[error("what answers at {0} is not a dj-sql scheduler")]
    Stranger(Address),
}

impl From<Trouble> for DataFusionError {
    fn from(trouble: Trouble) -> Self {
        exec_datafusion_err!("{trouble}")
    }
}

/// A connection to the desk. Its calls block.
#[derive(Debug, Clone)]
pub struct Line {
    pub address: Address,
    agent: ureq::Agent,
}

impl Line {
    pub fn to(address: Address) -> Self {
        // Ballista's own connection takes no proxy either.
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        Self { address, agent: config.http_status_as_error(false).build().into() }
    }

    pub fn ask<T: DeserializeOwned>(
        &self,
        request: &Request,
        patience: Duration,
    ) -> Result<T, Trouble> {
        let lost =
            |why: &dyn fmt::Display| Trouble::Unreachable(self.address.clone(), why.to_string());
        let failed = |error| match error {
            ureq::Error::Io(error) => lost(&error),
            ureq::Error::Timeout(_) => lost(&"it does not answer"),
            other => lost(&other),
        };
        let body = serde_json::to_vec(request).map_err(|error| lost(&error))?;
        let post = self.agent.post(format!("{}{PATH}", self.address.http()));
        let post = post.config().timeout_global(Some(patience)).build();
        let mut reply = post.header(VERSION_HEADER, VERSION).send(&body[..]).map_err(failed)?;
        match reply.headers().get(VERSION_HEADER).and_then(|it| it.to_str().ok()) {
            Some(VERSION) => {}
            Some(other) => return Err(Trouble::Version(self.address.clone(), other.to_owned())),
            None => return Err(Trouble::Stranger(self.address.clone())),
        }
        let bytes = reply.body_mut().with_config().limit(MESSAGE_BYTES as u64).read_to_vec();
        let bytes = bytes.map_err(failed)?;
        match reply.status().is_success() {
            true => serde_json::from_slice(&bytes).map_err(|error| lost(&error)),
            false => Err(lost(&String::from_utf8_lossy(&bytes))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_the_scheme_and_a_host() {
        let parsed = |url: &str| url.parse::<Address>().ok().map(|it| it.to_string());
        assert_eq!(parsed("df://head:7/").unwrap(), "df://head:7");
        assert_eq!(parsed("df://[::1]").unwrap(), "df://[::1]:50050");
        for wrong in [
            "head:7",
            "ray://head:7",
            "df://",
            "df://:7",
            "df://a:99999",
            "df://me@a:1",
            "df://a:1/b",
        ] {
            assert_eq!(parsed(wrong), None, "{wrong}");
        }
    }
}
