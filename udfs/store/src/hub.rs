//! Data sets on the Hugging Face hub.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;

use async_trait::async_trait;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method};
use percent_encoding::utf8_percent_encode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::address::DataSet;
use crate::environment::{Environment, endpoint};
use crate::failure::{Failure, Result, header, unless_absent};
use crate::listing::{Entry, Tree};
use crate::transport::Transport;
use crate::web::{PATH, SEGMENT, Web, WebFile, follow};

const LARGEST_ANSWER: u64 = 256 << 20;

/// One revision of one data set.
pub(crate) struct Hub {
    web: Web,
    endpoint: String,
    set: DataSet,
}

#[derive(Deserialize)]
struct Commit {
    sha: String,
}

#[derive(Deserialize)]
struct Node {
    r#type: String,
    path: String,
    #[serde(default)]
    size: u64,
    #[serde(default)]
    oid: String,
}

impl Hub {
    pub fn new(environment: &Environment, transport: Transport, set: DataSet) -> Result<Self> {
        if environment.is_on("HF_HUB_OFFLINE") {
            let message =
                "HF_HUB_OFFLINE is set. Unset it, or download the files and name their folder.";
            return Err(Failure::invalid(message));
        }
        let server = environment.get("HF_ENDPOINT").unwrap_or("https://huggingface.co");
        let endpoint = endpoint("HF_ENDPOINT", server)?;
        let mut hub = Self { web: Web { advise, ..Web::open(transport) }, endpoint, set };
        if let Some(token) = token(environment) {
            let value = HeaderValue::try_from(format!("Bearer {token}"))
                .map_err(|_| Failure::invalid("HF_TOKEN has a stray character in it"))?;
            hub.web.authorization = Some((hub.url("")?.origin(), value));
        }
        Ok(hub)
    }

    /// At the commit that its revision names now.
    pub async fn pinned(mut self) -> Result<Self> {
        let url = self.api("revision", "?expand=sha")?;
        self.set.revision = self.ask::<Commit>(&url, None).await?.0.sha;
        Ok(self)
    }

    pub fn open(&self, entry: &Entry) -> Result<WebFile> {
        let (web, url) = self.download(&entry.key)?;
        Ok(WebFile::new(web, url, entry.size))
    }

    pub fn download(&self, key: &str) -> Result<(Web, Url)> {
        let revision = utf8_percent_encode(&self.set.revision, SEGMENT);
        let key = utf8_percent_encode(key, PATH);
        let url = self.url(&format!("datasets/{}/resolve/{revision}/{key}", self.set.name))?;
        Ok((self.web.clone(), url))
    }

    fn api(&self, call: &str, rest: &str) -> Result<Url> {
        let revision = utf8_percent_encode(&self.set.revision, SEGMENT);
        self.url(&format!("api/datasets/{}/{call}/{revision}{rest}", self.set.name))
    }

    fn url(&self, path: &str) -> Result<Url> {
        Url::parse(&format!("{}/{path}", self.endpoint)).map_err(|_| Failure::garbled())
    }

    /// The answer, and the URL of its next page.
    async fn ask<T: DeserializeOwned>(
        &self,
        url: &Url,
        form: Option<&str>,
    ) -> Result<(T, Option<Url>)> {
        let attempt = || async {
            let reply = match form {
                Some(form) => {
                    let kind = HeaderValue::from_static("application/x-www-form-urlencoded");
                    let headers = HeaderMap::from_iter([(CONTENT_TYPE, kind)]);
                    self.web.send(Method::POST, url, headers, Bytes::from(form.to_owned())).await?
                }
                None => self.web.fetch(url, HeaderMap::new()).await?,
            };
            let next = header(reply.headers(), "link").and_then(next_page);
            let next = next.map(|next| follow(url, next)).transpose()?;
            let answer = serde_json::from_slice(&reply.bytes(LARGEST_ANSWER).await?);
            Ok((answer.map_err(|_| Failure::garbled())?, next))
        };
        self.web.transport.retries.run(attempt).await
    }
}

#[async_trait]
impl Tree for Hub {
    async fn file(&self, key: &str) -> Result<Option<Entry>> {
        let form = format!("paths={}", utf8_percent_encode(key, SEGMENT));
        let (nodes, _) = self.ask(&self.api("paths-info", "")?, Some(&form)).await?;
        Ok(entries(nodes).find(|entry| entry.key == key))
    }

    async fn files(&self, start: &str, deep: bool) -> Result<Vec<Entry>> {
        let folder = start.rsplit_once('/').map(|(folder, _)| utf8_percent_encode(folder, SEGMENT));
        let folder = folder.map(|folder| format!("/{folder}")).unwrap_or_default();
        let mut url = self.api("tree", &format!("{folder}?recursive={deep}"))?;
        let Some(mut page) = unless_absent(self.ask(&url, None).await)? else {
            return Ok(Vec::new());
        };
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        loop {
            files.extend(entries(page.0));
            let Some(mut next) = page.1 else { return Ok(files) };
            // A mirror passes on the hub's own link, where the token must not go.
            if next.origin() != url.origin() {
                url.set_query(next.query());
                next = url.clone();
            }
            if !seen.insert(next.clone()) {
                return Err(Failure::garbled());
            }
            page = self.ask(&next, None).await?;
        }
    }
}

fn entries(nodes: Vec<Node>) -> impl Iterator<Item = Entry> {
    let files = nodes.into_iter().filter(|node| node.r#type == "file");
    files.map(|node| Entry { key: node.path, size: node.size, version: node.oid })
}

/// From `<URL>; rel="next"`.
fn next_page(links: &str) -> Option<&str> {
    let mut links = links.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, relation)| relation.contains("next")).map(|(url, _)| url)
}

/// From where `huggingface_hub` keeps it.
fn token(environment: &Environment) -> Option<String> {
    let saved = || {
        let cache = environment.path("XDG_CACHE_HOME").or_else(|| environment.in_home(".cache"));
        let home = environment.path("HF_HOME").or(cache.map(|cache| cache.join("huggingface")));
        let file = environment.path("HF_TOKEN_PATH").or(home.map(|home| home.join("token")))?;
        Some(fs::read_to_string(file).ok()?.trim().to_owned()).filter(|token| !token.is_empty())
    };
    environment.get("HF_TOKEN").map(str::to_owned).or_else(saved)
}

fn advise(failure: Failure) -> Failure {
    let message = match (failure.status(), failure.code()) {
        (_, "GatedRepo") => "the data set is gated. Accept its terms on the hub, and set HF_TOKEN.",
        (_, "RevisionNotFound") => "the data set has no such branch, tag or commit",
        (_, "EntryNotFound") => "the data set has no such file",
        (401 | 403, _) | (_, "RepoNotFound") => {
            let message =
                "there is no such data set, or it is private. Check the name and HF_TOKEN.";
            return Failure { kind: ErrorKind::PermissionDenied, ..failure.saying(message) };
        }
        (429, _) => "the hub limits requests (HF_TOKEN raises the limit)",
        _ => return failure,
    };
    failure.saying(message)
}
