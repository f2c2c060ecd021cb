//! The list of the shards and partitions that a job has written, by which the next one removes them.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use datafusion::common::Result;
use serde::{Deserialize, Serialize};

use super::{Output, Staged, folder_tag};
use crate::io::blob::Blob;
use crate::io::storage::Storage;
use crate::io::write_error;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct List {
    version: u32,
    shards: Vec<Shard>,
}

/// The size and the time, or the ETag, tell a file that was written here from another with its name.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Shard {
    name: PathBuf,
    bytes: u64,
    modified: String,
}

impl Shard {
    fn of(output: &Output, path: &Path, blob: &Blob) -> Self {
        let name = path.strip_prefix(output.folder()).unwrap_or(path).to_owned();
        Self { name, bytes: blob.bytes, modified: blob.modified.clone() }
    }
}

fn list_path(output: &Output, run_folder: &Path) -> PathBuf {
    // Two folders of partitions have files with the same names, even if they are side by side.
    let place = if output.is_partitioned() && run_folder != output.run_folder() {
        output.path.join("data")
    } else {
        output.path.clone()
    };
    run_folder.join(format!("shards{}.json", folder_tag(&place, run_folder)))
}

fn listed(output: &Output, run_folder: &Path, storage: &Storage) -> Option<Vec<Shard>> {
    let text = storage.read(&list_path(output, run_folder)).ok()?;
    let list = serde_json::from_slice::<List>(&text).ok()?;
    (list.version == VERSION).then_some(list.shards)
}

/// A shard that `output` would replace, though it may be that of an output with another name.
pub fn foreign(output: &Output, run_folder: &Path, storage: &Storage) -> Result<Option<PathBuf>> {
    if !output.shares_shards() {
        return Ok(None);
    }
    let own = listed(output, run_folder, storage).into_iter().flatten();
    let own: HashSet<PathBuf> = own.map(|shard| output.folder().join(shard.name)).collect();
    Ok(output.old_parts(storage)?.into_iter().map(|it| it.0).find(|path| !own.contains(path)))
}

/// Removes the earlier parts of `output`, but for those that `is_input` holds for. Gives the list
/// with the `written` ones in their place, and the files that are left and look like parts of it.
pub fn replace(
    output: &Output,
    written: &HashSet<PathBuf>,
    run_folder: &Path,
    storage: &Storage,
    is_input: impl Fn(&Path) -> bool,
) -> Result<(Option<Staged>, Vec<PathBuf>)> {
    let old = listed(output, run_folder, storage);
    let is_listed = old.is_some();
    // The others are another output's, if they share the run folder.
    let (own, mut shards): (Vec<_>, Vec<_>) =
        old.into_iter().flatten().partition(|it| output.has_part(&it.name));
    let own: HashMap<&Path, &Shard> = own.iter().map(|shard| (&*shard.name, shard)).collect();
    let present = match output.old_parts(storage) {
        // Writing one file needs no right to list its folder.
        Err(_) if output.is_one_file() && own.is_empty() => Vec::new(),
        present => present?,
    };
    let mut left = Vec::new();
    for (path, blob) in present {
        let shard = Shard::of(output, &path, &blob);
        let is_old = own.get(&*shard.name) == Some(&&shard);
        if written.contains(&path) {
            shards.push(shard);
        } else if is_old && !is_input(&path) {
            storage.remove(&path).map_err(|error| write_error(&path, error))?;
            let mut folders = path.ancestors().take(shard.name.iter().count()).skip(1);
            folders.all(|emptied| fs::remove_dir(emptied).is_ok());
        } else {
            shards.extend(is_old.then_some(shard));
            left.push(path);
        }
    }
    left.extend(Some(output.path.clone()).filter(|whole| !output.is_one_file() && whole.is_file()));
    let list = (is_listed || !shards.is_empty()).then(|| {
        let list = List { version: VERSION, shards };
        let fill = |out: &mut dyn std::io::Write| out.write_all(&serde_json::to_vec_pretty(&list)?);
        Staged::filled(&list_path(output, run_folder), storage, fill)
    });
    Ok((list.transpose()?, left))
}
