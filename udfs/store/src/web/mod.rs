//! Files on plain web servers.

mod file;
mod spool;

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION};
use http::{HeaderMap, HeaderValue, Method};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str};
use url::{Origin, Url};

use crate::failure::{Failure, Result, header, unless_absent};
use crate::listing::Entry;
use crate::sink::Sink;
use crate::transport::{Reply, Transport};
pub(crate) use file::WebFile;

pub(crate) const SEGMENT: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
pub(crate) const PATH: &AsciiSet = &SEGMENT.remove(b'/');
const MOST_REDIRECTS: usize = 10;

/// A client that follows redirects.
#[derive(Clone)]
pub(crate) struct Web {
    pub transport: Transport,
    /// An `Authorization` header, and the only server that gets it.
    pub authorization: Option<(Origin, HeaderValue)>,
    /// Adds the remedy to a refusal.
    pub advise: fn(Failure) -> Failure,
}

impl Web {
    pub fn open(transport: Transport) -> Self {
        let advise = |failure: Failure| match failure.status() {
            401 | 403 => {
                let message =
                    format!("access is denied: {failure}. A signed URL may have expired.");
                failure.saying(message)
            }
            _ => failure,
        };
        Self { transport, authorization: None, advise }
    }

    pub async fn get(&self, url: &Url, most_bytes: u64) -> Result<Bytes> {
        let attempt = || async { self.fetch(url, HeaderMap::new()).await?.bytes(most_bytes).await };
        self.transport.retries.run(attempt).await
    }

    pub async fn download(&self, url: &Url, sink: &Sink) -> Result<()> {
        let attempt = || async {
            let mut reply = self.fetch(url, HeaderMap::new()).await?;
            sink.start(reply.length().unwrap_or_default())?;
            while let Some(chunk) = reply.chunk().await? {
                sink.write(&chunk)?;
            }
            Ok(())
        };
        // Among many links some are dead, and each would wait out all the retries.
        self.transport.retries.at_most(2).run(attempt).await
    }

    pub async fn find(self, url: Url) -> Result<Option<(Entry, WebFile)>> {
        let name = url.path().rsplit('/').next().unwrap_or_default();
        let key = percent_decode_str(name).decode_utf8_lossy().into_owned();
        let file = unless_absent(WebFile::probe(self, url).await)?;
        Ok(file.map(|file| (Entry { key, size: file.size, version: file.version.clone() }, file)))
    }

    pub async fn fetch(&self, url: &Url, headers: HeaderMap) -> Result<Reply> {
        self.send(Method::GET, url, headers, Bytes::new()).await
    }

    /// One try, which fails unless it ends in a success.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Reply> {
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let mut url = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let mut headers = headers.clone();
            if let Some((_, value)) = self.authorization.as_ref().filter(|it| it.0 == url.origin())
            {
                headers.insert(AUTHORIZATION, value.clone());
            }
            let reply =
                self.transport.send(method.clone(), url.clone(), headers, body.clone()).await?;
            match reply.headers().get("location").filter(|_| reply.status().is_redirection()) {
                Some(location) => {
                    url = follow(&url, &String::from_utf8_lossy(location.as_bytes()))?
                }
                None => return reply.success().await.map_err(self.advise),
            }
        }
        Err(Failure::invalid("the server redirects without end"))
    }
}

pub(crate) fn follow(from: &Url, location: &str) -> Result<Url> {
    let to = from.join(location).map_err(|_| Failure::garbled())?;
    if to.scheme() != "https" && to.scheme() != from.scheme() {
        return Err(Failure::invalid("the server redirects to an address that is not https"));
    }
    Ok(to)
}

/// Listings and headers quote the same ETag differently.
pub(crate) fn bare_etag(etag: &str) -> &str {
    etag.trim_start_matches("W/").trim_matches('"')
}

fn version(reply: &Reply) -> &str {
    let etag = header(reply.headers(), "etag").map(bare_etag);
    etag.or(header(reply.headers(), "last-modified")).unwrap_or_default()
}
