//! Which files a key, a folder or a glob stands for.

use std::io::ErrorKind;

use async_trait::async_trait;
use glob::{MatchOptions, Pattern};

use crate::failure::{Failure, Result};

/// As for local files, a wildcard does not match a hidden name.
const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};
const WILDCARDS: [char; 3] = ['*', '?', '['];

#[derive(Clone)]
pub(crate) struct Entry {
    pub key: String,
    pub size: u64,
    pub version: String,
}

/// A bucket, or a commit of a data set.
#[async_trait]
pub(crate) trait Tree: Send + Sync {
    async fn file(&self, key: &str) -> Result<Option<Entry>>;

    /// At least the files whose keys begin with `start`; unless `deep`, only those with no further
    /// slash.
    async fn files(&self, start: &str, deep: bool) -> Result<Vec<Entry>>;
}

/// What comes before the first wildcard, or `None` if there is no wildcard.
pub(crate) fn fixed_start(key: &str) -> Option<&str> {
    key.find(WILDCARDS).map(|at| &key[..at])
}

pub(crate) async fn find(tree: &dyn Tree, key: &str) -> Result<Option<Entry>> {
    if key.is_empty() || key.ends_with('/') { Ok(None) } else { tree.file(key).await }
}

pub(crate) async fn list(tree: &dyn Tree, key: &str) -> Result<Vec<Entry>> {
    let file = match find(tree, key).await {
        Ok(Some(file)) if file.size > 0 => return Ok(vec![file]),
        Err(failure) if failure.kind != ErrorKind::PermissionDenied => return Err(failure),
        // An empty object may mark a folder, and a policy may allow only what is under one.
        file => file,
    };
    let folder = if key.is_empty() || key.ends_with('/') { key.into() } else { format!("{key}/") };
    let mut found = tree.files(&folder, true).await?;
    if found.is_empty() {
        found = match file {
            Ok(None) | Err(_) if fixed_start(key).is_some() => expand(tree, key).await?,
            file => Vec::from_iter(file?),
        };
    }
    found.sort_by(|one, other| one.key.cmp(&other.key));
    Ok(found)
}

/// Brackets are a class of characters, or else, if that finds nothing, part of a name.
async fn expand(tree: &dyn Tree, glob: &str) -> Result<Vec<Entry>> {
    let glob = if glob.ends_with('/') { format!("{glob}**/*") } else { glob.to_owned() };
    if let Ok(pattern) = Pattern::new(&glob) {
        let found = matching(tree, &glob, fixed_start(&glob).unwrap_or(&glob), &pattern).await?;
        if !found.is_empty() || !glob.contains('[') {
            return Ok(found);
        }
    }
    let Some(wildcard) = glob.find(['*', '?']) else { return Ok(Vec::new()) };
    let pattern = Pattern::new(&glob.replace('[', "[[]"))
        .map_err(|error| Failure::invalid(format!("it is not a valid glob: {}", error.msg)))?;
    matching(tree, &glob, &glob[..wildcard], &pattern).await
}

async fn matching(
    tree: &dyn Tree,
    glob: &str,
    start: &str,
    pattern: &Pattern,
) -> Result<Vec<Entry>> {
    let deep = glob[start.len()..].contains('/') || glob.ends_with("**");
    let mut found = tree.files(start, deep).await?;
    found.retain(|entry| pattern.matches_with(&entry.key, MATCHING));
    Ok(found)
}
