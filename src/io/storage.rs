//! The places where files are: this machine, its pipes, and object stores.
//!
//! An address in a store is kept as a path, whose folder and name can be taken in the same way.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use datafusion::common::Result;
use dj_sql_store::{S3Keys, Stores};
use xxhash_rust::xxh3::Xxh3;

use super::blob::Blob;
use super::read_error;
use crate::lock;
use crate::resources::TempDir;

/// The location of standard input.
pub const STDIN: &str = "-";
/// The most that [`Storage::read`] takes from a store.
const MOST_BYTES: u64 = 1 << 30;

/// The address, if `path` is one.
pub fn address(path: &Path) -> Option<&str> {
    path.to_str().filter(|it| dj_sql_store::is_remote(it))
}

/// The folder that `path` is in, from the root.
pub fn folder_of(path: &Path) -> PathBuf {
    let whole = address(path).map_or_else(|| std::path::absolute(path).ok(), |it| Some(it.into()));
    whole.and_then(|it| it.parent().map(Path::to_owned)).unwrap_or_default()
}

/// `path` with a leading `~/` as the home folder, as a shell would have it.
pub fn expand_home(path: &str) -> String {
    match (path.strip_prefix("~/"), std::env::var("HOME")) {
        (Some(rest), Ok(home)) => format!("{home}/{rest}"),
        _ => path.to_owned(),
    }
}

/// What a file is, under any of its names.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Identity {
    Local(u64, u64),
    /// The first letter of the scheme, which all of one store's have in common, and the rest.
    Remote(u8, PathBuf),
}

impl Identity {
    pub fn of(path: &Path) -> Option<Self> {
        match address(path) {
            Some(address) => Some(Self::Remote(
                address.as_bytes()[0].to_ascii_lowercase(),
                address.split_once("://")?.1.into(),
            )),
            None if path == STDIN => Self::of("/dev/stdin".as_ref()),
            None => fs::metadata(path).ok().map(|file| Self::Local(file.dev(), file.ino())),
        }
    }
}

fn is_stdin(path: &Path) -> bool {
    ["/dev/stdin", "/dev/fd/0", STDIN].iter().any(|it| path == *it)
}

/// Whether what `path` gives can be read only once.
pub fn is_pipe(path: &Path) -> bool {
    is_stdin(path)
        || path.starts_with("/dev/fd")
        || fs::metadata(path).is_ok_and(|it| it.file_type().is_fifo())
}

#[derive(Debug, Clone)]
pub struct Storage {
    pub stores: Stores,
    pub temp_dir: TempDir,
    /// A hash of each file that `recipe()` has read, as it last was.
    pub recipes: Arc<Mutex<HashMap<String, u64>>>,
    /// The keys that recipes have given, each with where it is for.
    lent: Arc<Mutex<Vec<(String, S3Keys)>>>,
    /// What has come through each pipe, or why it cannot be read.
    pipes: Arc<Mutex<HashMap<PathBuf, Result<Blob, &'static str>>>>,
}

impl Storage {
    pub fn new(temp_dir: TempDir) -> Self {
        Self {
            stores: Stores::default(),
            temp_dir,
            recipes: Arc::default(),
            lent: Arc::default(),
            pipes: Arc::default(),
        }
    }

    /// See [`Stores::use_keys`].
    pub fn lend_keys(&self, prefix: &str, keys: S3Keys) {
        self.stores.use_keys(prefix, keys.clone());
        let mut lent = lock(&self.lent);
        lent.retain(|(other, _)| other != prefix);
        lent.push((prefix.to_owned(), keys));
    }

    pub fn lent_keys(&self) -> Vec<(String, S3Keys)> {
        lock(&self.lent).clone()
    }

    /// Keeps standard input from being read as data.
    pub fn reserve_stdin(&self, why: &'static str) {
        lock(&self.pipes).insert(STDIN.into(), Err(why));
    }

    /// All that comes through the pipe at `path`. It is kept, because a table is read more than once.
    pub fn piped(&self, path: &Path) -> Result<Blob> {
        let is_stdin = is_stdin(path);
        let (key, mut pipes) = (if is_stdin { STDIN.as_ref() } else { path }, lock(&self.pipes));
        if let Some(known) = pipes.get(key) {
            return known.clone().map_err(|why| read_error(path, why));
        }
        pipes.insert(key.to_owned(), Err("an earlier statement has used up a part of it"));
        let blob = match is_stdin {
            true => self.copy(io::stdin(), path),
            false => self.copy(File::open(path).map_err(|error| read_error(path, error))?, path),
        }?;
        pipes.insert(key.to_owned(), Ok(blob.clone()));
        Ok(blob)
    }

    fn copy(&self, mut pipe: impl Read, path: &Path) -> Result<Blob> {
        let failed = |error| self.temp_dir.error(error);
        let mut copy = self.temp_dir.file().map_err(failed)?;
        let (mut digest, mut bytes, mut block) = (Xxh3::new(), 0, Vec::new());
        loop {
            block.clear();
            let read = (&mut pipe).take(1 << 20).read_to_end(&mut block);
            if read.map_err(|error| read_error(path, error))? == 0 {
                return Ok(Blob::piped(copy, bytes, digest.digest128()));
            }
            copy.write_all(&block).map_err(failed)?;
            digest.update(&block);
            bytes += block.len() as u64;
        }
    }

    /// A small file.
    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        match address(path) {
            Some(address) => self.stores.get(address, MOST_BYTES).map(Vec::from),
            None => fs::read(path),
        }
    }

    pub fn remove(&self, path: &Path) -> io::Result<()> {
        address(path).map_or_else(|| fs::remove_file(path), |it| self.stores.delete(it))
    }
}
