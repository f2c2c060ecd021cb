//! A server on loopback, from its start until it is healthy.

use std::fs::File;
use std::io::{self, Read};
use std::net::TcpListener;
use std::process::Command;
use std::time::{Duration, Instant};

use dj_sql_core::{Access, OperatorError};
use ureq::Agent;

use super::process::Process;
use crate::client::Address;
use crate::secrets::Secrets;
use crate::waiting;

const HOST: &str = "127.0.0.1";
/// It may have to download the model.
const STARTING: Duration = Duration::from_secs(2 * 3600);
const HEALTH_TIMEOUT: Duration = Duration::from_secs(1);

/// How to start one.
pub(super) struct Launch {
    /// What messages call it.
    pub name: String,
    /// Without the host and the port.
    pub command: Command,
    /// Where it reads its key. Other users could read an argument.
    pub key_variable: &'static str,
    pub most_requests: Option<usize>,
}

/// It stops when it is dropped.
pub(crate) struct Server {
    /// More would only wait in its queue until they time out.
    pub most_requests: Option<usize>,
    name: String,
    port: u16,
    key: String,
    process: Process,
}

impl Launch {
    pub fn run(self, access: &Access) -> Result<Server, OperatorError> {
        waiting::check(access)?;
        let name = self.name.clone();
        (access.host.notice)(&format!("starting {name}"));
        let failed = |why| OperatorError::fatal(format!("cannot start {name}: {why}"));
        let (server, start) = (self.spawn().map_err(failed)?, Instant::now());
        let config = Agent::config_builder().proxy(None).max_redirects(0);
        let agent = config.timeout_global(Some(HEALTH_TIMEOUT)).build().new_agent();
        let health = format!("http://{HOST}:{}/health", server.port);
        loop {
            waiting::pause(access, Duration::from_millis(100))?;
            if let Some(death) = server.death() {
                return Err(OperatorError::fatal(death));
            }
            if agent.get(&health).call().is_ok() {
                return Ok(server);
            }
            if start.elapsed() > STARTING {
                return Err(OperatorError::fatal(server.report("is not ready after two hours")));
            }
        }
    }

    fn spawn(self) -> io::Result<Server> {
        let Self { name, mut command, key_variable, most_requests } = self;
        let mut random = [0; 16];
        File::open("/dev/urandom")?.read_exact(&mut random)?;
        let key = format!("{:032x}", u128::from_le_bytes(random));
        let port = TcpListener::bind((HOST, 0))?.local_addr()?.port();
        command.args(["--host", HOST, "--port", &port.to_string()]).env(key_variable, &key);
        Ok(Server { most_requests, name, port, key, process: Process::start(command)? })
    }
}

impl Server {
    pub fn address(&self, endpoint: &str) -> Result<Address, OperatorError> {
        Address::new(&format!("http://{HOST}:{}/v1", self.port), endpoint, Some(self.key.clone()))
    }

    /// If it has ended, a message with its last words.
    pub fn death(&self) -> Option<String> {
        self.process.status().map(|status| self.report(&format!("has ended ({status})")))
    }

    fn report(&self, what: &str) -> String {
        let words = Secrets::new(Some(&self.key), &[]).hide(&self.process.last_words());
        format!("{} {what}. Its last words:{words}", self.name)
    }
}
