//! A folder that one job has to itself, for files that are not finished.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use datafusion::common::Result;
use xxhash_rust::xxh3::xxh3_64;

use super::Output;
use crate::io::storage::{Identity, Storage, address};
use crate::io::write_error;

/// What the name of every file in it starts with. No other file is ever removed.
pub const STAGE: &str = "stage-";
const LOCK: &str = "lock";
const LARGE_BYTES: u64 = 16 << 20;
const MOST_HANDLES: usize = 256;

/// The lock ends with the process, however that ends.
#[derive(Debug)]
pub struct Claim {
    pub folder: PathBuf,
    /// Whether the files outlast it.
    pub keeps: bool,
    _lock: File,
}

/// A folder of this machine and this user, which stands in for one beside an address in a store.
pub fn private_folder(address: &Path, storage: &Storage) -> io::Result<PathBuf> {
    // SAFETY: it has no arguments, and cannot fail.
    let user = unsafe { libc::geteuid() };
    let own = storage.temp_dir.0.join(format!("dj-sql-{user}"));
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&own)?;
    if fs::symlink_metadata(&own)?.uid() != user {
        return Err(io::Error::other(format!("{} is another user's", own.display())));
    }
    Ok(own.join(hidden_name(address)))
}

fn hidden_name(path: &Path) -> String {
    format!(".dj-sql-{:016x}.tmp", xxh3_64(path.as_os_str().as_encoded_bytes()))
}

impl Claim {
    /// A hidden folder beside `output`, without whatever a job that was killed has left there.
    pub fn beside(output: &Output, storage: &Storage) -> Result<Self> {
        let key = output.key();
        let folder = match address(&key) {
            Some(_) => private_folder(&key, storage),
            None => {
                let key = fs::canonicalize(&key).unwrap_or(key);
                Ok(key.with_file_name(hidden_name(key.file_name().unwrap_or_default().as_ref())))
            }
        };
        let claim = folder.and_then(|folder| Self::take(folder, false));
        claim
            .and_then(|it| it.clear().map(|_| it))
            .map_err(|error| write_error(&output.path, error))
    }

    pub fn take(folder: PathBuf, keeps: bool) -> io::Result<Self> {
        let path = folder.join(LOCK);
        for _ in 0..100 {
            fs::create_dir_all(&folder)?;
            let lock = match File::options().append(true).create(true).open(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            // Any other error is from a file system without locks, which must still be usable.
            if let Err(TryLockError::WouldBlock) = lock.try_lock() {
                break;
            }
            // Unless the job before has removed it meanwhile.
            let file = lock.metadata()?;
            if Identity::of(&path) == Some(Identity::Local(file.dev(), file.ino())) {
                return Ok(Self { folder, keeps, _lock: lock });
            }
        }
        Err(io::Error::other("another job is writing it"))
    }

    /// Freeing a large file can take seconds, and waits until the last handle to it is closed. So
    /// this gives such handles, and the names are gone at once.
    pub fn clear(&self) -> io::Result<Vec<File>> {
        let mut handles = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if entry.file_name().as_encoded_bytes().starts_with(STAGE.as_bytes()) {
                if handles.len() < MOST_HANDLES && entry.metadata()?.len() > LARGE_BYTES {
                    handles.extend(File::open(entry.path()));
                }
                fs::remove_file(entry.path())?;
            }
        }
        Ok(handles)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Twice, because a thread of a cancelled job may just be starting a file. Whatever cannot be
        // removed is left to the next job.
        for _ in 0..if self.keeps { 0 } else { 2 } {
            let _handles = self.clear();
            _ = fs::remove_file(self.folder.join(LOCK));
            if fs::remove_dir(&self.folder).is_ok() {
                break;
            }
        }
    }
}
