//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::common::Result;
use dj_sql_store::Upload;
use futures::{StreamExt, TryStreamExt, stream};
use tempfile::TempPath;

use super::STAGE;
use crate::io::storage::{Storage, address};
use crate::io::write_error;
use crate::pool;

/// How many files are sent to a store at once.
const UPLOADS: usize = 4;
const COMPLETIONS: usize = 16;

/// A file that does not have its name yet.
#[derive(Debug)]
pub struct Staged {
    file: PathBuf,
    /// Removes the file, unless that is up to a [`Claim`](super::Claim).
    owner: Option<TempPath>,
    path: PathBuf,
    /// For a part of an output, the bytes that count towards the size of a shard.
    pub plain_bytes: u64,
}

/// All that is slow or likely to fail has been done.
enum Ready {
    Local(Staged),
    Remote(Upload, Staged),
}

impl Staged {
    /// Creates the file, with a hidden name beside its final one, and its folder.
    pub fn create(path: &Path, storage: &Storage) -> Result<(Self, File)> {
        let folder = match address(path) {
            Some(_) => Ok(storage.temp_dir.0.clone()),
            None => target(path).map(|(target, _)| target.with_file_name("")),
        };
        Self::owning(folder.and_then(|it| hidden_file(&it)), path)
    }

    /// A file with what `fill` writes.
    pub fn filled(
        path: &Path,
        storage: &Storage,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Self> {
        let (staged, mut file) = Self::create(path, storage)?;
        fill(&mut file).map(|()| staged).map_err(|error| write_error(path, error))
    }

    /// Like [`Self::create`], in a claimed folder, where a job that is killed leaves nothing for good.
    pub fn create_in(folder: &Path, path: &Path) -> Result<(Self, File)> {
        Self::check(path)?;
        Self::owning(new_file(folder, STAGE), path)
    }

    fn owning(created: io::Result<(File, TempPath)>, path: &Path) -> Result<(Self, File)> {
        let (file, owner) = created.map_err(|error| write_error(path, error))?;
        let staged = Self::claimed(owner.to_path_buf(), path.to_owned(), 0);
        Ok((Self { owner: Some(owner), ..staged }, file))
    }

    /// A `file` in a folder that is cleared by another.
    pub fn claimed(file: PathBuf, path: PathBuf, plain_bytes: u64) -> Self {
        Self { file, owner: None, path, plain_bytes }
    }

    /// Leaves the file where it is, and gives that place.
    pub fn keep(self) -> io::Result<PathBuf> {
        self.owner.map_or(Ok(self.file), |owner| Ok(owner.keep()?))
    }

    /// Fails if a file at `path` plainly could not be replaced.
    pub fn check(path: &Path) -> Result<()> {
        address(path)
            .map_or_else(|| target(path).map(drop), |_| Ok(()))
            .map_err(|it| write_error(path, it))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn prepare(mut self, storage: &Storage, cancelled: &AtomicBool) -> io::Result<Ready> {
        if let Some(address) = address(&self.path) {
            return Ok(Ready::Remote(storage.stores.upload(&self.file, address, cancelled)?, self));
        }
        let (target, existing) = target(&self.path)?;
        let folder = target.with_file_name(".");
        if fs::metadata(&folder)?.dev() != fs::metadata(&self.file)?.dev() {
            let (mut copy, owner) = hidden_file(&folder)?;
            let mut file = File::open(&self.file)?;
            while io::copy(&mut (&mut file).take(64 << 20), &mut copy)? > 0 {
                if cancelled.load(Ordering::Relaxed) {
                    return Err(io::ErrorKind::Interrupted.into());
                }
            }
            (self.file, self.owner) = (owner.to_path_buf(), Some(owner));
        }
        if let Some(existing) = existing {
            fs::set_permissions(&self.file, existing.permissions())?;
        }
        self.path = target;
        Ok(Ready::Local(self))
    }

    fn rename(&self) -> io::Result<()> {
        match fs::rename(&self.file, &self.path) {
            // Two mounts of one file system.
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                let (_, copy) = hidden_file(&self.path.with_file_name("."))?;
                fs::copy(&self.file, &copy).and_then(|_| fs::rename(&copy, &self.path))
            }
            renamed => renamed,
        }
    }
}

/// Gives the files their names, in place of what was there. None gets it until all can, and the last
/// gets it last.
pub async fn publish(
    files: Vec<Staged>,
    storage: &Storage,
    cancelled: &Arc<AtomicBool>,
) -> Result<()> {
    let prepare = |file: Staged| {
        let (path, storage, cancelled) = (file.path.clone(), storage.clone(), cancelled.clone());
        pool::wait_on(move || {
            file.prepare(&storage, &cancelled).map_err(|it| write_error(&path, it))
        })
    };
    let mut ready: Vec<Ready> =
        stream::iter(files).map(prepare).buffered(UPLOADS).try_collect().await?;
    let last = ready.pop();
    commit(ready).await?;
    commit(Vec::from_iter(last)).await
}

async fn commit(files: Vec<Ready>) -> Result<()> {
    let (mut local, mut remote) = (Vec::new(), Vec::new());
    for file in files {
        match file {
            Ready::Local(file) => local.push(file),
            Ready::Remote(upload, file) => remote.push((upload, file)),
        }
    }
    // A small file is read only now, so all of `file` must be moved.
    let complete = |(upload, file): (Upload, Staged)| {
        pool::wait_on(move || upload.complete().map_err(|it| write_error(file.path(), it)))
    };
    stream::iter(remote).map(complete).buffered(COMPLETIONS).try_collect::<()>().await?;
    // Without waiting in between, so that a signal cannot leave a mix of old and new.
    local.iter().try_for_each(|file| file.rename().map_err(|error| write_error(&file.path, error)))
}

/// The file that `path` leads to, whose folder it creates, and what is there now.
fn target(path: &Path) -> io::Result<(PathBuf, Option<fs::Metadata>)> {
    // A link is written through, and a device or a pipe is never replaced by a file.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let existing = match fs::metadata(&target) {
        Ok(existing) if existing.is_file() => Some(existing),
        Ok(_) => return Err(io::Error::other("it exists and is not a regular file")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    fs::create_dir_all(target.parent().unwrap_or(Path::new("")))?;
    // A name that is too long shows only once its folder is there.
    match fs::symlink_metadata(&target) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok((target, existing)),
    }
}

fn hidden_file(folder: &Path) -> io::Result<(File, TempPath)> {
    new_file(folder, ".dj-sql-")
}

fn new_file(folder: &Path, prefix: &str) -> io::Result<(File, TempPath)> {
    // Not tempfile's own way to create it, whose permissions let no one else read the output.
    let mut builder = tempfile::Builder::new();
    let file = builder.prefix(prefix).suffix(".tmp").make_in(folder, |it| File::create_new(it));
    Ok(file?.into_parts())
}
