//! The Hugging Face cache, shared with `huggingface_hub`, and downloads into it.
//!
//! The `hf-hub` crate would bring some 300 packages, and ignores `HF_HUB_OFFLINE`.

mod settings;
#[cfg(test)]
mod tests;

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use dj_sql_core::{Origin, Progress};

use crate::Failure;
use crate::atomic::{beside, make_parent, write_whole};
use crate::client::{Client, with_retries};
pub(crate) use settings::Settings;

/// One revision of a model. Once any file of it is cached, the others come from that commit.
pub(crate) struct HubModel {
    name: String,
    /// A branch, a tag, a pull request's `refs/pr/N`, or a commit.
    revision: String,
    /// Stays, even if another process moves the revision on.
    commit: OnceLock<String>,
    /// Holds `refs/REVISION`, `blobs/HASH`, `snapshots/COMMIT/FILE` and `.no_exist/COMMIT/FILE`.
    cache: PathBuf,
    settings: Settings,
    client: Client,
}

impl HubModel {
    /// `None` unless `name` has the form `owner/model` or `owner/model@revision`.
    pub fn new(name: &str, settings: Settings) -> Option<Self> {
        let (name, revision) = name.split_once('@').unwrap_or((name, "main"));
        let is_name = is_plain_path(name) && name.split('/').count() <= 2 && !name.contains("--");
        (is_name && is_plain_path(revision)).then(|| Self {
            name: name.to_owned(),
            revision: revision.to_owned(),
            commit: if is_hash(revision) { revision.to_owned().into() } else { OnceLock::new() },
            cache: settings.cache.join(format!("models--{}", name.replace('/', "--"))),
            client: Client::of_hub(&settings),
            settings,
        })
    }

    /// Where `file`, which [`is_plain_path`], is in the cache. `None` if the model lacks it.
    pub fn fetch(
        &self,
        file: &str,
        progress: Option<&dyn Progress>,
    ) -> Result<Option<PathBuf>, Failure> {
        let commit = self.commit();
        if let Some(commit) = commit {
            let cached = self.entry("snapshots", commit, file);
            if cached.is_file() {
                return Ok(Some(cached));
            }
        }
        if self.is_offline() || self.is_known_to_lack(file) {
            return Ok(None);
        }
        if progress.is_some_and(|progress| !progress.may_download()) {
            return Err("it is not in the cache".into());
        }
        let report = |done, total| {
            if let Some(progress) = progress {
                progress.download(&format!("{}/{file}", self.name), done, total);
            }
        };
        let stored = with_retries(|| self.download(commit, file, &report))?;
        if let (None, Some(commit)) = (&stored, commit) {
            // This only saves asking again, so a cache that is read-only does no harm.
            let _ = write_whole(&self.entry(".no_exist", commit, file), "");
        }
        Ok(stored)
    }

    /// Under this `name`, which may have a revision in it.
    pub fn origin(&self, name: &str) -> Origin {
        Origin { name: name.to_owned(), address: Some(self.address()), path: self.cache.clone() }
    }

    fn address(&self) -> String {
        format!("{}/{}", self.settings.endpoint, self.name)
    }

    /// Whether the cache records that the model has no such file.
    pub fn is_known_to_lack(&self, file: &str) -> bool {
        self.commit().is_some_and(|commit| self.entry(".no_exist", commit, file).exists())
    }

    fn commit(&self) -> Option<&str> {
        let recorded = || {
            let commit = fs::read_to_string(self.reference()).ok()?;
            is_hash(commit.trim()).then(|| self.commit.get_or_init(|| commit.trim().to_owned()))
        };
        self.commit.get().or_else(recorded).map(String::as_str)
    }

    fn reference(&self) -> PathBuf {
        self.cache.join("refs").join(&self.revision)
    }

    pub fn is_offline(&self) -> bool {
        self.settings.offline
    }

    fn entry(&self, kind: &str, commit: &str, file: &str) -> PathBuf {
        self.cache.join(kind).join(commit).join(file)
    }

    /// Each step is atomic, so other processes may read the cache or download the same file.
    fn download(
        &self,
        known_commit: Option<&str>,
        file: &str,
        report: &dyn Fn(u64, Option<u64>),
    ) -> Result<Option<PathBuf>, Failure> {
        let at = |revision: &str| format!("{}/resolve/{revision}/{file}", self.address());
        let revision = self.revision.replace('/', "%2F");
        let Some(about) = self.client.describe(&at(known_commit.unwrap_or(&revision)))? else {
            return Ok(None);
        };
        let commit = known_commit.or(about.commit.as_deref().filter(|commit| is_hash(commit)));
        let commit = commit.ok_or("the server names no commit, so it is not a model hub")?;
        let unwritable = |error| format!("cannot write to {}: {error}", self.cache.display());

        let entry = self.entry("snapshots", commit, file);
        let hash = about.etag.filter(|etag| is_hash(etag));
        let target = hash.as_ref().map_or(entry.clone(), |it| self.cache.join("blobs").join(it));
        let mut partial = beside(&target).map_err(unwritable)?;
        self.client.download(&at(commit), about.size, &mut partial, report)?;
        let finish = || {
            partial.as_file().sync_all()?;
            partial.persist(target)?;
            if let Some(hash) = hash {
                let to_cache = "../".repeat(file.split('/').count() + 1);
                let link = |path: &Path| symlink(format!("{to_cache}blobs/{hash}"), path);
                tempfile::Builder::new().make_in(make_parent(&entry)?, link)?.persist(&entry)?;
            }
            if known_commit.is_none() {
                write_whole(&self.reference(), commit)?;
                self.commit.get_or_init(|| commit.to_owned());
            }
            io::Result::Ok(())
        };
        finish().map_err(unwritable)?;
        Ok(Some(entry))
    }
}

/// Whether `path` means the same in a URL and on disk, and stays below the folder it starts from.
pub(crate) fn is_plain_path(path: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    path.split('/').all(|part| !matches!(part, "" | "." | "..") && part.bytes().all(is_plain))
}

/// The server's commits and tags become file names.
fn is_hash(text: &str) -> bool {
    (40..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
