//! The outcomes of requests, on the disk.
//!
//! Files are only ever appended to, each time in one write, so processes need no lock. An entry is
//! written before the line that points to it, and has a checksum, so whatever a crash leaves is at
//! worst a miss. Entries share files, because tens of millions would use up a disk's inodes.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::outcome::Outcome;

/// The folder of this format. A change to keys or entries needs another.
const VERSION: &str = "v1";

/// 128 bits of SHA-256, in hexadecimal.
pub(crate) fn digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Makes a folder, and any above it, that only the user can read.
pub(crate) fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The place of one outcome.
pub(crate) struct Entry<'a> {
    key: &'a str,
    folder: PathBuf,
}

impl<'a> Entry<'a> {
    /// `key` is a [`digest`].
    pub fn new(cache: &Path, key: &'a str) -> Self {
        Self { key, folder: cache.join(VERSION).join(&key[..2]) }
    }

    fn index(&self) -> PathBuf {
        self.folder.join(format!("{}.index", &self.key[2..4]))
    }

    fn replies(&self) -> PathBuf {
        self.folder.join("replies")
    }

    /// The first that is sound, so that every later run sees the same.
    pub fn read(&self) -> Option<Outcome> {
        let index = fs::read(self.index()).ok()?;
        String::from_utf8_lossy(&index).split(self.key).skip(1).find_map(|rest| {
            let mut numbers = rest.split_ascii_whitespace().map(str::parse::<u64>);
            let (offset, length) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
            let (mut file, mut line) = (File::open(self.replies()).ok()?, String::new());
            file.seek(SeekFrom::Start(offset)).ok()?;
            file.take(length).read_to_string(&mut line).ok()?;
            let (checksum, json) = line.trim_end().split_once(' ')?;
            serde_json::from_str(json).ok().filter(|_| checksum == digest(&[self.key, json]))
        })
    }

    /// `json` is an [`Outcome`].
    pub fn write(&self, json: &str) -> io::Result<()> {
        make_private(&self.folder)?;
        let line = format!("{} {json}\n", digest(&[self.key, json]));
        let offset = append(&self.replies(), &line)?;
        append(&self.index(), &format!("{} {offset} {}\n", self.key, line.len())).map(drop)
    }
}

/// Where the line starts.
fn append(path: &Path, line: &str) -> io::Result<u64> {
    let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
    file.write_all(line.as_bytes())?;
    Ok(file.stream_position()?.saturating_sub(line.len() as u64))
}
