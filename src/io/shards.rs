//! The list of the shards that a job has written, by which the next one removes them.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use datafusion::common::Result;
use serde::{Deserialize, Serialize};

use super::output::Output;
use super::{staged, write_error};

/// Its name in the run folder.
pub const SHARDS: &str = "shards.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct List {
    version: u32,
    shards: Vec<Shard>,
}

/// The size and the time tell a file that was written here from another with its name.
#[derive(PartialEq, Serialize, Deserialize)]
struct Shard {
    name: String,
    bytes: u64,
    modified: (i64, i64),
}

impl Shard {
    fn at(path: &Path) -> Option<Self> {
        let (name, file) = (path.file_name()?.to_str()?, fs::symlink_metadata(path).ok()?);
        Some(Self {
            name: name.to_owned(),
            bytes: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
        })
    }
}

fn listed(run_folder: &Path) -> Vec<Shard> {
    let text = fs::read(run_folder.join(SHARDS)).unwrap_or_default();
    serde_json::from_slice::<List>(&text).map(|list| list.shards).unwrap_or_default()
}

/// A shard that `output` would replace, though it may be that of an output with another name.
pub fn foreign(output: &Output, run_folder: &Path) -> Option<PathBuf> {
    if !output.shares_shards() {
        return None;
    }
    let own: HashSet<String> = listed(run_folder).into_iter().map(|shard| shard.name).collect();
    let is_own =
        |path: &Path| path.file_name().is_some_and(|it| own.contains(&*it.to_string_lossy()));
    output.old_shards().into_iter().find(|path| !is_own(path))
}

/// Removes the earlier shards of `output`, but for those that `is_input` holds for, and lists the
/// ones among `written` in their place. Gives the files that are left, and look like part of it.
pub fn replace(
    output: &Output,
    written: &[PathBuf],
    run_folder: &Path,
    is_input: impl Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>> {
    let path = run_folder.join(SHARDS);
    let new = written.iter().filter_map(|file| Shard::at(file));
    let mut shards: Vec<Shard> = new.filter(|shard| output.has_shard(&shard.name)).collect();
    let names: HashSet<String> = shards.iter().map(|it| it.name.clone()).collect();
    for shard in listed(run_folder).into_iter().filter(|it| !names.contains(&it.name)) {
        let file = output.path.with_file_name(&shard.name);
        if !output.has_shard(&shard.name) || is_input(&file) {
            // Another output's, if they share the run folder.
            shards.push(shard);
        } else if Shard::at(&file) == Some(shard) {
            fs::remove_file(&file).map_err(|error| write_error(&file, error))?;
        }
    }
    if !shards.is_empty() || path.exists() {
        let list = List { version: VERSION, shards };
        staged::write(&path, |out| out.write_all(&serde_json::to_vec_pretty(&list)?))?;
    }
    let mut left = output.old_shards();
    left.retain(|file| !names.contains(&*file.file_name().unwrap_or_default().to_string_lossy()));
    left.extend(output.shard_size.and(Some(output.path.clone())).filter(|whole| whole.exists()));
    Ok(left)
}
