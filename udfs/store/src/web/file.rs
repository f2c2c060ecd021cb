//! Ranges of a file on a web server.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use http::header::RANGE;
use http::{HeaderMap, HeaderValue, StatusCode};
use url::Url;

use super::spool::Spool;
use super::{Web, version};
use crate::failure::{Failure, Outlook, Result, header};
use crate::lock;
use crate::transport::Reply;

pub(crate) struct WebFile {
    web: Web,
    url: Url,
    pub(super) size: u64,
    /// What the headers must say, or empty if they cannot be relied on.
    pub(super) version: String,
    /// Where `url` led last time. Going straight there spares the hub's limit on requests.
    target: Mutex<Option<Url>>,
    ignores_ranges: AtomicBool,
    spool: tokio::sync::Mutex<Spool>,
}

impl WebFile {
    /// For a URL whose content never changes.
    pub fn new(web: Web, url: Url, size: u64) -> Self {
        let (version, target, ignores_ranges, spool) = Default::default();
        Self { web, url, size, version, target, ignores_ranges, spool }
    }

    /// Asks for the first byte, since a URL that is signed for GET refuses HEAD.
    pub(super) async fn probe(web: Web, url: Url) -> Result<Self> {
        let mut file = Self::new(web, url, 0);
        let reply = match file.web.transport.retries.run(|| file.request(&(0..1))).await {
            Err(failure) if failure.status() == 416 => return Ok(file),
            reply => reply?,
        };
        file.version = version(&reply).to_owned();
        let is_partial = reply.status() == StatusCode::PARTIAL_CONTENT;
        let size = if is_partial { content_range(&reply).map(|it| it.1) } else { reply.length() };
        *file.ignores_ranges.get_mut() = !is_partial || size.is_none();
        if is_partial {
            // Reading it frees the connection for the next request.
            reply.bytes(1).await.ok();
        }
        file.size = match size {
            Some(size) => size,
            None => file.spool_to(u64::MAX, None).await?,
        };
        Ok(file)
    }

    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let is_whole =
            range == (0..self.size) && self.spool.try_lock().is_ok_and(|it| it.is_empty());
        if (is_whole || !self.ignores_ranges.load(Ordering::Relaxed))
            && let Some(bytes) = self.web.transport.retries.run(|| self.read_once(&range)).await?
        {
            return Ok(bytes);
        }
        self.ignores_ranges.store(true, Ordering::Relaxed);
        if self.spool_to(range.end, Some(self.size)).await? < range.end {
            return Err(Failure::changed());
        }
        self.spool.lock().await.read(range)
    }

    /// `None` if the server sends more than was asked for.
    async fn read_once(&self, range: &Range<u64>) -> Result<Option<Bytes>> {
        let reply = self.request(range).await?;
        if reply.status() == StatusCode::PARTIAL_CONTENT {
            let (sent, size) = content_range(&reply).ok_or_else(Failure::garbled)?;
            self.check(&reply, size != self.size)?;
            if sent != *range {
                return Ok(None);
            }
        } else {
            self.check(&reply, reply.length().is_some_and(|length| length != self.size))?;
            if *range != (0..self.size) {
                return Ok(None);
            }
        }
        let length = range.end - range.start;
        let bytes = reply.bytes(length).await.map_err(|failure| match failure.outlook {
            Outlook::Lasting => Failure::changed(),
            _ => failure,
        })?;
        if bytes.len() as u64 == length { Ok(Some(bytes)) } else { Err(Failure::cut_short()) }
    }

    async fn request(&self, range: &Range<u64>) -> Result<Reply> {
        let value = HeaderValue::try_from(format!("bytes={}-{}", range.start, range.end - 1));
        let headers = HeaderMap::from_iter(value.map(|value| (RANGE, value)));
        let target = lock(&self.target).clone();
        if let Some(target) = target {
            match self.web.fetch(&target, headers.clone()).await {
                // Its signature has expired.
                Err(failure) if failure.outlook == Outlook::Lasting => {}
                reply => return reply,
            }
        }
        let reply = self.web.fetch(&self.url, headers).await?;
        *lock(&self.target) =
            Some(reply.url().clone()).filter(|it| it.origin() != self.url.origin());
        Ok(reply)
    }

    fn check(&self, reply: &Reply, size_differs: bool) -> Result<()> {
        if size_differs || !self.version.is_empty() && version(reply) != self.version {
            return Err(Failure::changed());
        }
        Ok(())
    }

    /// Downloads up to `end` or the end of the file, and says how much there is now.
    async fn spool_to(&self, end: u64, size: Option<u64>) -> Result<u64> {
        let open = || async {
            let reply = self.web.fetch(&self.url, HeaderMap::new()).await?;
            self.check(&reply, reply.length().zip(size).is_some_and(|(now, then)| now != then))?;
            Ok(reply)
        };
        let attempt = || async { self.spool.lock().await.fill(end, size, open).await };
        self.web.transport.retries.run(attempt).await
    }
}

/// The bytes that were sent, and the size of the whole.
fn content_range(reply: &Reply) -> Option<(Range<u64>, u64)> {
    let text = header(reply.headers(), "content-range")?.strip_prefix("bytes ")?;
    let (range, size) = text.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    Some((first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?, size.parse().ok()?))
}
