//! One try of a request, on one server.

use std::sync::Arc;
use std::time::Duration;

use dj_sql_core::{Access, OperatorError, retry_after};
use ureq::{Agent, Proxy};
use url::{Host, Url};

use crate::secrets::{basic_credentials, shown};
use crate::waiting;

const CONNECTING: Duration = Duration::from_secs(5);
/// vLLM and llama.cpp close a connection that has been idle for five seconds.
const IDLE: Duration = Duration::from_secs(4);
const MAX_RESPONSE_BYTES: u64 = 64 << 20;
/// The usual is 128 KiB each way, and there are hundreds of connections.
const BUFFER_BYTES: usize = 32 << 10;
/// ureq walks its whole pool under one lock, twice for each request. With hundreds of connections
/// in one pool, the threads queue for that lock and not for the server.
const PER_POOL: usize = 16;
const MAX_POOLS: usize = 1024;

pub(super) struct Response {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

/// The connections to an endpoint.
pub(super) struct Line {
    /// What messages call it.
    pub name: String,
    url: String,
    authorization: Option<String>,
    /// A try holds a reference to its pool, so their count is the pool's load.
    pools: Vec<Arc<Agent>>,
}

impl Line {
    pub fn new(url: &Url, key: Option<&str>, timeout: Duration, connections: usize) -> Self {
        let config = dj_sql_assets::agent_config()
            .proxy(Proxy::try_from_env().filter(|_| !is_loopback(url)))
            // The key and the rows go only where the user has said.
            .max_redirects(0)
            .max_idle_connections(2 * PER_POOL)
            .max_idle_connections_per_host(2 * PER_POOL)
            .max_idle_age(IDLE)
            .input_buffer_size(BUFFER_BYTES)
            .output_buffer_size(BUFFER_BYTES)
            .timeout_connect(Some(CONNECTING))
            .timeout_per_write(Some(timeout))
            .timeout_recv_response(Some(timeout))
            .timeout_recv_body(Some(timeout))
            .build();
        let pools = connections.div_ceil(PER_POOL).clamp(1, MAX_POOLS);
        let basic = basic_credentials(url).map(|credentials| format!("Basic {credentials}"));
        let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
        Self {
            name: shown(url),
            url: shown(url) + &query,
            authorization: basic.or(key.map(|key| format!("Bearer {key}"))),
            pools: (0..pools).map(|_| Arc::new(config.new_agent())).collect(),
        }
    }

    /// The outer error is the job's, and the inner one the network's.
    pub fn post(
        &self,
        access: &Access,
        body: &Arc<str>,
    ) -> Result<Result<Response, ureq::Error>, OperatorError> {
        // The first that has room, so that a few requests keep to a few connections.
        let pool = self.pools.iter().find(|pool| Arc::strong_count(pool) <= PER_POOL);
        let pool = pool.unwrap_or(&self.pools[0]).clone();
        let mut request = pool.post(&self.url).content_type("application/json");
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization);
        }
        let body = body.clone();
        waiting::aside(access, move || {
            let _in_use = pool;
            let (head, mut rest) = request.send(body.as_bytes())?.into_parts();
            let body = rest.with_config().limit(MAX_RESPONSE_BYTES).read_to_vec()?;
            Ok(Response {
                status: head.status.as_u16(),
                retry_after: retry_after(|name| head.headers.get(name)?.to_str().ok()),
                body,
            })
        })
    }
}

/// Ends the tries that a cancelled job has left behind, so that the server stops working on them.
impl Drop for Line {
    fn drop(&mut self) {
        self.pools.iter().for_each(|pool| Agent::clone(pool).shutdown());
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_unspecified(),
        Some(Host::Ipv6(ip)) => ip.is_loopback() || ip.is_unspecified(),
        _ => url.domain() == Some("localhost"),
    }
}
