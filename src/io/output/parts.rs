//! The files of an output while they are written.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::common::Result;
use serde::{Deserialize, Serialize};

use super::{Output, STAGE, Staged};
use crate::io::write_error;

/// A series of files in a [claimed](super::Claim) folder.
#[derive(Debug, Clone)]
pub struct Shelf {
    pub folder: PathBuf,
    /// The numbers of the stage, and of the series among that stage's.
    pub stage: usize,
    pub series: usize,
}

/// How far a series has got.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Written {
    /// The sizes of the files before the last.
    pub closed: Arc<Vec<u64>>,
    /// The size of the last.
    pub bytes: u64,
    /// Its size before compression.
    pub filled: u64,
    /// The checksum of those bytes, if it is one member of gzip.
    #[serde(default)]
    pub checksum: u32,
    /// In a WebDataset, the count and the last keys of its [`Naming`](dj_sql_formats::webdataset::Naming).
    #[serde(default)]
    pub named: (u64, [String; 2]),
}

impl Shelf {
    pub fn path(&self, index: usize) -> PathBuf {
        self.folder.join(format!("{STAGE}{}-{}-{index}.part", self.stage, self.series))
    }
}

impl Written {
    /// Opens the file at `path` to go on after its first `bytes`, and drops any others.
    pub fn reopen(path: &Path, bytes: u64) -> io::Result<File> {
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        // ext4 writes a file that has been cut to nothing back at once, when it is closed.
        if file.metadata()?.len() != bytes {
            file.set_len(bytes)?;
        }
        file.seek(SeekFrom::End(0)).map(|_| file)
    }
}

pub struct Parts {
    pub output: Output,
    shelf: Shelf,
    /// For each file, its [`Staged::plain_bytes`].
    filled: Vec<u64>,
}

impl Parts {
    pub fn new(output: Output, shelf: Shelf) -> Self {
        Self { output, shelf, filled: Vec::new() }
    }

    /// Opens the last file, to go on where a job has stopped.
    pub fn resume(&mut self, written: &Written) -> Result<File> {
        self.filled = vec![0; written.closed.len()];
        self.open(written.bytes)
    }

    pub fn open_next(&mut self) -> Result<File> {
        self.open(0)
    }

    fn open(&mut self, bytes: u64) -> Result<File> {
        let file = Written::reopen(&self.shelf.path(self.filled.len()), bytes);
        self.filled.push(0);
        file.map_err(|error| write_error(&self.output.path, error))
    }

    /// Hears how full the last file is.
    pub fn close(&mut self, filled: u64) {
        self.filled.pop();
        self.filled.push(filled);
    }

    /// A shard's name has their number in it, which is known only now.
    pub fn finish(self) -> Vec<Staged> {
        let Self { output, shelf, filled } = self;
        let staged = |(index, bytes): (usize, &u64)| {
            Staged::claimed(shelf.path(index), output.file(index, filled.len()), *bytes)
        };
        filled.iter().enumerate().map(staged).collect()
    }
}
