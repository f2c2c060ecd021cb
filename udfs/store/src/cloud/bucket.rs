//! Requests to one bucket.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::list::PaginatedListOptions;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt};
use tokio::sync::Mutex;

use super::advice::advise;
use super::client::{Client, Context, Store};
use super::keys::S3Keys;
use crate::address::{Service, Site};
use crate::failure::{Failure, Result, unless_absent};
use crate::listing::{Entry, Tree};
use crate::sink::Sink;
use crate::web::bare_etag;

pub(crate) struct Bucket {
    context: Arc<Context>,
    site: Site,
    keys: S3Keys,
    client: Mutex<Option<Client>>,
}

impl Bucket {
    pub fn new(context: Arc<Context>, site: Site, keys: S3Keys) -> Self {
        Self { context, site, keys, client: Mutex::default() }
    }

    /// Makes a request with retries, and moves to the bucket's region if the server names it.
    pub(super) async fn call<T, F>(&self, request: impl Fn(Arc<dyn Store>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let retries = self.context.transport.retries;
        let mut client = self.client(None).await?;
        let mut result = retries.run(|| request(client.store.clone())).await;
        if let Err(Failure { refusal: Some(refusal), .. }) = &result
            && matches!(refusal.status.as_u16(), 301 | 307 | 400)
            && refusal.region.is_some()
            && refusal.region != client.region
        {
            client = self.client(refusal.region.clone()).await?;
            result = retries.run(|| request(client.store.clone())).await;
        }
        result.map_err(|failure| advise(failure, self.site.service, client.is_anonymous))
    }

    async fn client(&self, region: Option<String>) -> Result<Client> {
        let mut client = self.client.lock().await;
        if let Some(client) = client.as_ref().filter(|it| region.is_none() || it.region == region) {
            return Ok(client.clone());
        }
        Ok(client.insert(self.context.connect(&self.site, &self.keys, region).await?).clone())
    }

    pub async fn read(&self, listed: &Entry, range: Range<u64>) -> Result<Bytes> {
        let (path, range) = (&path(&listed.key)?, &range);
        self.call(|store| async move {
            let options = GetOptions::new().with_range(Some(range.clone()));
            let answer = store.get_opts(path, options).await?;
            // Unlike If-Match, this check cannot be ignored by the server.
            let has_etag = !listed.version.is_empty();
            if answer.meta.size != listed.size
                || has_etag && version(&answer.meta) != listed.version
            {
                return Err(Failure::changed());
            }
            exactly(range.end - range.start, answer.bytes().await?)
        })
        .await
    }

    pub async fn get(&self, key: &str, most_bytes: u64) -> Result<Bytes> {
        let path = &path(key)?;
        self.call(|store| async move {
            let answer = store.get(path).await?;
            if answer.meta.size > most_bytes {
                return Err(Failure::too_large(most_bytes));
            }
            exactly(answer.meta.size, answer.bytes().await?)
        })
        .await
    }

    pub async fn download(&self, key: &str, sink: &Sink) -> Result<()> {
        let path = &path(key)?;
        self.call(|store| async move {
            let answer = store.get(path).await?;
            sink.start(answer.meta.size)?;
            let mut chunks = answer.into_stream();
            while let Some(chunk) = chunks.try_next().await? {
                sink.write(&chunk)?;
            }
            Ok(())
        })
        .await
    }

    pub async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        let (path, bytes) = (&path(key)?, &bytes);
        self.call(|store| async move { Ok(store.put(path, bytes.clone().into()).await?) }).await?;
        Ok(())
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        let path = &path(key)?;
        unless_absent(self.call(|store| async move { Ok(store.delete(path).await?) }).await)?;
        Ok(())
    }

    /// `object_store` drops the final slash of a folder's marker, which then looks like an empty
    /// file. It is one if nothing is under it and it can be fetched.
    async fn without_markers(&self, entries: Vec<Entry>) -> Result<Vec<Entry>> {
        let (empty, mut files) = entries.into_iter().partition::<Vec<_>, _>(|it| it.size == 0);
        if empty.is_empty() {
            return Ok(files);
        }
        let keys = files.iter().chain(&empty).map(|entry| &entry.key);
        let folders = keys.flat_map(|key| key.match_indices('/').map(|(at, _)| &key[..at]));
        let folders = HashSet::<_>::from_iter(folders);
        let is_marker = |key: &str| folders.contains(key) || key.ends_with("_$folder$");
        let doubtful = empty.iter().filter(|entry| !is_marker(&entry.key));
        let checks = Vec::from_iter(doubtful.map(|entry| self.head(&entry.key)));
        let checked: Vec<_> = stream::iter(checks).buffered(32).try_collect().await?;
        // A file with content that shares its name with a marker is there already.
        files.extend(checked.into_iter().flatten().filter(|entry| entry.size == 0));
        Ok(files)
    }

    async fn head(&self, key: &str) -> Result<Option<Entry>> {
        let path = &path(key)?;
        unless_absent(self.call(|store| async move { Ok(entry(store.head(path).await?)) }).await)
    }
}

#[async_trait]
impl Tree for Bucket {
    async fn file(&self, key: &str) -> Result<Option<Entry>> {
        let path = &path(key)?;
        // The answer to HEAD has no body, and so does not say why it is a refusal.
        let first_byte = self.call(|store| async move {
            let answer = store.get_opts(path, GetOptions::new().with_range(Some(0..1))).await;
            match answer.map_err(Failure::from) {
                Ok(answer) => {
                    let entry = entry(answer.meta.clone());
                    // Reading it frees the connection for the next request.
                    Ok(answer.bytes().await.map(|_| entry)?)
                }
                // It is empty, which servers say in several ways.
                Err(failure) if failure.status() == 416 || failure.is_garbled() => {
                    Ok(entry(store.head(path).await?))
                }
                Err(failure) => Err(failure),
            }
        });
        unless_absent(first_byte.await)
    }

    async fn files(&self, start: &str, deep: bool) -> Result<Vec<Entry>> {
        // For Azure, `object_store` leaves out a key that is the whole prefix.
        let prefix = match self.site.service {
            Service::Azure => start.strip_suffix(|last| last != '/').unwrap_or(start),
            _ => start,
        };
        let prefix = Some(prefix).filter(|prefix| !prefix.is_empty());
        let delimiter = (!deep).then_some("/".into());
        let mut options = PaginatedListOptions { delimiter, ..Default::default() };
        let mut entries = Vec::new();
        loop {
            let asked = &options;
            let page = self
                .call(|store| async move { Ok(store.list_paginated(prefix, asked.clone()).await?) })
                .await?;
            let found = page.result.objects.into_iter().map(entry);
            entries.extend(found.filter(|entry| entry.key.starts_with(start)));
            match page.page_token.filter(|token| !token.is_empty()) {
                None => return self.without_markers(entries).await,
                token if token == options.page_token => return Err(Failure::garbled()),
                token => options.page_token = token,
            }
        }
    }
}

pub(super) fn path(key: &str) -> Result<Path> {
    Ok(Path::parse(key).map_err(object_store::Error::from)?)
}

fn entry(meta: ObjectMeta) -> Entry {
    Entry { version: version(&meta).to_owned(), size: meta.size, key: meta.location.into() }
}

fn version(meta: &ObjectMeta) -> &str {
    bare_etag(meta.e_tag.as_deref().unwrap_or_default())
}

fn exactly(length: u64, bytes: Bytes) -> Result<Bytes> {
    if bytes.len() as u64 == length { Ok(bytes) } else { Err(Failure::cut_short()) }
}
