//! A file that a stage appends to, and that the job's end reads once.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::PathBuf;

use datafusion::common::Result;

use crate::io::output::Written;
use crate::io::write_error;
use crate::resources::TempDir;

/// Each stage has its own, so that the order of the records does not depend on which runs first.
#[derive(Debug, Default)]
pub struct Tape {
    file: Option<File>,
    /// Where it is, if it must outlast the process.
    pub path: Option<PathBuf>,
}

impl Tape {
    /// Gives the number of `bytes`.
    pub fn append(&mut self, bytes: &[u8], folder: &TempDir) -> Result<u64> {
        let mut append = || match (&mut self.file, &self.path) {
            _ if bytes.is_empty() => Ok(()),
            (Some(file), _) => file.write_all(bytes),
            (none, Some(path)) => none.insert(Written::reopen(path, 0)?).write_all(bytes),
            (none, None) => none.insert(folder.file()?).write_all(bytes),
        };
        append().map(|()| bytes.len() as u64).map_err(|error| match &self.path {
            Some(path) => write_error(path, error),
            None => folder.error(error),
        })
    }

    /// Goes on after the first `bytes` that an earlier job has left.
    pub fn restore(&mut self, bytes: u64) -> io::Result<()> {
        let path = self.path.as_ref().filter(|_| bytes > 0);
        self.file = path.map(|path| Written::reopen(path, bytes)).transpose()?;
        Ok(())
    }

    pub fn take(&mut self) -> io::Result<BufReader<Box<dyn Read + Send>>> {
        Ok(BufReader::new(match self.file.take() {
            Some(mut file) => file.rewind().map(|()| Box::new(file) as _)?,
            None => Box::new(io::empty()),
        }))
    }
}
