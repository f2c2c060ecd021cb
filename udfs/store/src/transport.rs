//! Sends one request, and gives up on it only when nothing moves.

use std::collections::HashSet;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::header::CONTENT_LENGTH;
use http::{HeaderMap, Method, StatusCode};
use reqwest::{Body, Client, NoProxy, Proxy, redirect};
use tokio::sync::Notify;
use tokio::time::timeout;
use url::{Position, Url};

use crate::environment::Environment;
use crate::failure::{Failure, Outlook, Result, causes};
use crate::lock;
use crate::retry::Retries;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A body is sent in pieces of this size, each of which shows that the transfer moves.
const PIECE: usize = 64 << 10;
/// A machine's own credentials are not to be had through a proxy.
const METADATA_HOSTS: &str = "169.254.0.0/16,metadata.google.internal";

#[derive(Clone)]
pub(crate) struct Transport {
    client: Client,
    patience: Duration,
    /// The hosts that have answered, and so are worth waiting for if they go away.
    known: Arc<Mutex<HashSet<String>>>,
    pub retries: Retries,
}

pub(crate) struct Reply {
    response: reqwest::Response,
    patience: Duration,
}

impl Transport {
    pub fn new(environment: &Environment) -> Result<Self> {
        let mut builder = Client::builder()
            .user_agent(concat!("dj-sql/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            // Several connections carry more than one that is multiplexed.
            .http1_only()
            .redirect(redirect::Policy::none())
            .no_proxy();
        let variable = |name: &str| environment.first(&[&name.to_lowercase(), name]);
        let direct = format!("{METADATA_HOSTS},{}", variable("NO_PROXY").unwrap_or_default());
        type Kind = fn(String) -> reqwest::Result<Proxy>;
        let kinds: [(_, Kind); 3] =
            [("HTTPS_PROXY", Proxy::https), ("HTTP_PROXY", Proxy::http), ("ALL_PROXY", Proxy::all)];
        for (name, kind) in kinds {
            let Some(url) = variable(name) else { continue };
            let proxy = kind(url.to_owned())
                .map_err(|_| Failure::invalid(format!("{name} is not the URL of a proxy")))?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&direct)));
        }
        let client = builder.build().map_err(|error| {
            Failure::invalid(format!("cannot set up TLS: {}", root_cause(error)))
        })?;
        Ok(Self {
            client,
            patience: environment.seconds("DJ_SQL_STORE_TIMEOUT", 30)?,
            known: Arc::default(),
            retries: Retries::of(environment)?,
        })
    }

    /// Any answer is a `Reply`, even a refusal.
    pub async fn send(
        &self,
        method: Method,
        url: Url,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Reply> {
        let host = url[Position::BeforeHost..Position::AfterPort].to_owned();
        if !body.is_empty() {
            headers.insert(CONTENT_LENGTH, body.len().into());
        }
        let moved = Arc::new(Notify::new());
        let request = self.client.request(method, url).headers(headers);
        let mut response = pin!(request.body(watched(body, moved.clone())).send());
        let response = loop {
            tokio::select! {
                biased;
                response = &mut response => break response,
                moving = timeout(self.patience, moved.notified()) => {
                    moving.map_err(|_| stalled(self.patience))?;
                }
            }
        };
        let response = response.map_err(|error| self.unreached(&host, error))?;
        lock(&self.known).insert(host);
        Ok(Reply { response, patience: self.patience })
    }

    fn unreached(&self, host: &str, error: reqwest::Error) -> Failure {
        if !error.is_connect() && !error.is_builder() {
            return broken(error);
        }
        let failure = Failure::passing(format!("cannot connect to {host}: {}", root_cause(error)));
        match lock(&self.known).contains(host) {
            true => failure,
            false => Failure { outlook: Outlook::Doubtful, ..failure },
        }
    }
}

impl Reply {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    /// Where it came from, without any user and password.
    pub fn url(&self) -> &Url {
        self.response.url()
    }

    /// The length of the body, until it is first read from.
    pub fn length(&self) -> Option<u64> {
        self.response.content_length()
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let chunk = timeout(self.patience, self.response.chunk()).await;
        chunk.map_err(|_| stalled(self.patience))?.map_err(broken)
    }

    pub async fn bytes(mut self, most_bytes: u64) -> Result<Bytes> {
        let length = self.length().unwrap_or_default();
        if length > most_bytes {
            return Err(Failure::too_large(most_bytes));
        }
        // The length is only the server's word.
        let mut body = Vec::with_capacity(length.min(8 << 20) as usize);
        while let Some(chunk) = self.chunk().await? {
            if (body.len() + chunk.len()) as u64 > most_bytes {
                return Err(Failure::too_large(most_bytes));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body.into())
    }

    pub async fn success(self) -> Result<Self> {
        if self.status().is_success() {
            return Ok(self);
        }
        let (status, headers) = (self.status(), self.headers().clone());
        // The code in the body tells a missing object from a missing bucket.
        let body = match self.bytes(1 << 20).await {
            Err(failure) if failure.outlook == Outlook::Passing => return Err(failure),
            body => body.unwrap_or_default(),
        };
        Err(Failure::refused(status, &headers, &String::from_utf8_lossy(&body)))
    }
}

fn watched(body: Bytes, moved: Arc<Notify>) -> Body {
    if body.len() <= PIECE {
        return body.into();
    }
    Body::wrap_stream(stream::iter((0..body.len()).step_by(PIECE)).map(move |start| {
        moved.notify_one();
        Ok::<_, Infallible>(body.slice(start..body.len().min(start + PIECE)))
    }))
}

fn stalled(patience: Duration) -> Failure {
    Failure::passing(format!("the server was silent for {patience:?} (DJ_SQL_STORE_TIMEOUT)"))
}

fn broken(error: reqwest::Error) -> Failure {
    Failure::passing(format!("the connection broke: {}", root_cause(error)))
}

fn root_cause(error: reqwest::Error) -> String {
    causes(&error.without_url()).last().map(ToString::to_string).unwrap_or_default()
}
