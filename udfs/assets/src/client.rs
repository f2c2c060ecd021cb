//! Requests to the hub, and to servers of single files.

use std::io::{self, Read, Write};
use std::thread;
use std::time::Duration;

use ureq::http::{Method, Request, Response, Uri};
use ureq::{Agent, Body};

use crate::Failure;
use crate::hub::Settings;

const MAX_REDIRECTS: usize = 10;
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];

/// A failure that may not happen again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Transient(String);

pub(crate) struct Client {
    agent: Agent,
    is_hub: bool,
    token: Option<String>,
}

/// What the hub says of a file.
pub(crate) struct Description {
    pub commit: Option<String>,
    pub etag: Option<String>,
    pub size: Option<u64>,
}

/// Runs `attempt` again, a few times, while it fails in a way that may pass.
pub(crate) fn with_retries<T>(attempt: impl Fn() -> Result<T, Failure>) -> Result<T, Failure> {
    for pause in RETRY_PAUSES {
        match attempt() {
            Err(error) if error.is::<Transient>() => thread::sleep(pause),
            result => return result,
        }
    }
    attempt()
}

impl Client {
    /// For a server that is not the hub, and so never gets the token.
    pub fn anonymous() -> Self {
        Self { is_hub: false, token: None, ..Self::of_hub(&Settings::from_environment()) }
    }

    pub fn of_hub(settings: &Settings) -> Self {
        let config = crate::agent_config()
            .proxy(settings.proxy.clone())
            // `send` follows them, and decides for each whether it gets the token.
            .max_redirects(0)
            .timeout_connect(Some(settings.timeout))
            .timeout_per_read(Some(settings.timeout));
        Self { agent: config.build().new_agent(), is_hub: true, token: settings.token.clone() }
    }

    /// `None` if there is no file at `address`. Some mirrors give these headers only for HEAD.
    pub fn describe(&self, address: &str) -> Result<Option<Description>, Failure> {
        let Some(response) = self.send(Method::HEAD, address)? else { return Ok(None) };
        let of_file = |linked, own| {
            header(&response, linked)
                .or_else(|| header(&response, own).filter(|_| response.status().is_success()))
        };
        let etag = of_file("x-linked-etag", "etag");
        Ok(Some(Description {
            commit: header(&response, "x-repo-commit"),
            etag: etag.map(|etag| etag.trim_start_matches("W/").replace('"', "")),
            size: of_file("x-linked-size", "content-length").and_then(|size| size.parse().ok()),
        }))
    }

    pub fn download(
        &self,
        address: &str,
        size: Option<u64>,
        file: &mut impl Write,
        report: &dyn Fn(u64, Option<u64>),
    ) -> Result<(), Failure> {
        let broke_off = |reason: String| Transient(format!("the download broke off: {reason}"));
        let response = self.send(Method::GET, address)?.ok_or("the server no longer has it")?;
        let size = size.or(response.body().content_length());
        let mut body = response.into_body().into_reader();
        let mut chunk = vec![0; 1 << 18];
        let mut done = 0;
        loop {
            // The report that says "complete" waits until that is certain.
            if Some(done) != size {
                report(done, size);
            }
            match body.read(&mut chunk) {
                Ok(0) => break,
                Ok(length) => {
                    file.write_all(&chunk[..length])?;
                    done += length as u64;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(broke_off(error.to_string()).into()),
            }
        }
        if let Some(size) = size.filter(|size| *size != done) {
            return Err(broke_off(format!("{done} of {size} bytes came")).into());
        }
        report(done, Some(done));
        Ok(())
    }

    /// The response for `address`, or `None` if the hub has no such file.
    fn send(&self, method: Method, address: &str) -> Result<Option<Response<Body>>, Failure> {
        let variable = if self.is_hub { "HF_ENDPOINT" } else { "DJ_SQL_ASSET_MIRROR" };
        let not_a_url = || format!("{variable} is not a URL: {address}");
        let mut url: Uri = address.parse().map_err(|_| not_a_url())?;
        let hub = origin(&url).ok_or_else(not_a_url)?;
        for _ in 0..=MAX_REDIRECTS {
            let site = origin(&url).ok_or("the server redirects to something that is not a URL")?;
            let mut request = Request::builder().method(&method).uri(&url);
            if let Some(token) = self.token.as_ref().filter(|_| site == hub) {
                request = request.header("Authorization", format!("Bearer {token}"));
            }
            let response = self.agent.run(request.body(())?);
            let response =
                response.map_err(|error| Transient(format!("cannot reach {site}: {error}")))?;
            let header = |name| header(&response, name);
            // The hub describes a large file in the redirect to where it is stored.
            let describes = method == Method::HEAD && header("x-linked-size").is_some();
            let lacks_file =
                site == hub && header("x-error-code").is_none_or(|code| code == "EntryNotFound");
            let refusal = format!("{site} answered {}", response.status());
            match (response.status().as_u16(), header("location")) {
                (200, _) => return Ok(Some(response)),
                (300..=399, _) if describes => return Ok(Some(response)),
                (300..=399, Some(location)) => url = follow(&url, &site, &location)?,
                (400..=404, _) if !self.is_hub => return Err(refusal.into()),
                (404, _) if lacks_file => return Ok(None),
                (404, _) if header("x-error-code").is_some_and(|it| it == "RevisionNotFound") => {
                    return Err(format!("{refusal}: there is no such branch, tag or commit").into());
                }
                (401 | 403 | 404, _) => {
                    let advice = "Check the name; a private or gated model also needs HF_TOKEN.";
                    return Err(format!("{refusal}. {advice}").into());
                }
                (429 | 500.., _) => return Err(Transient(refusal).into()),
                _ => return Err(refusal.into()),
            }
        }
        Err("the server redirects without end".into())
    }
}

fn header(response: &Response<Body>, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

/// The scheme, host and port, without any password.
fn origin(url: &Uri) -> Option<String> {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("{}://{}{port}", url.scheme_str()?, url.host()?))
}

fn follow(from: &Uri, site: &str, location: &str) -> Result<Uri, Failure> {
    let scheme = from.scheme_str().unwrap_or_default();
    let to: Uri = match location {
        _ if location.starts_with("//") => format!("{scheme}:{location}").parse(),
        _ if location.starts_with('/') => format!("{site}{location}").parse(),
        _ => location.parse(),
    }?;
    if scheme == "https" && to.scheme_str() != Some("https") {
        return Err(format!("{site} redirects to an address that is not https").into());
    }
    Ok(to)
}
