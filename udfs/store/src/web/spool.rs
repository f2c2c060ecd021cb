//! A local copy of a file whose server sends only the whole of it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytes::Bytes;

use crate::failure::{Failure, Result};
use crate::transport::Reply;

/// It grows only as far as it is read, in a temporary file that has no name.
#[derive(Default)]
pub(super) struct Spool {
    file: Option<File>,
    length: u64,
    /// The download under way, and how much of it has come.
    download: Option<(Reply, u64)>,
}

impl Spool {
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Grows to `end` or to the end of the file, and gives its length.
    pub async fn fill<F>(
        &mut self,
        end: u64,
        size: Option<u64>,
        open: impl Fn() -> F,
    ) -> Result<u64>
    where
        F: Future<Output = Result<Reply>>,
    {
        while self.length < end {
            let (mut reply, offset) = match self.download.take() {
                Some(download) => download,
                None => (open().await?, 0),
            };
            match reply.chunk().await? {
                Some(chunk) => {
                    let offset = self.add(offset, &chunk)?;
                    self.download = Some((reply, offset)).filter(|_| Some(offset) != size);
                }
                None if offset < size.unwrap_or(self.length) => return Err(Failure::cut_short()),
                None => break,
            }
        }
        Ok(self.length)
    }

    /// A download that broke starts again from the top, and must repeat what it sent before.
    fn add(&mut self, offset: u64, chunk: &[u8]) -> Result<u64> {
        let end = offset + chunk.len() as u64;
        let known = self.read(offset..end.min(self.length))?;
        let new = chunk.strip_prefix(&*known).ok_or_else(Failure::changed)?;
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile().map_err(unusable)?),
        };
        file.write_all_at(new, self.length).map_err(unusable)?;
        self.length += new.len() as u64;
        Ok(end)
    }

    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        if let Some(file) = &self.file {
            file.read_exact_at(&mut bytes, range.start).map_err(unusable)?;
        }
        Ok(bytes.into())
    }
}

fn unusable(error: io::Error) -> Failure {
    let cause = "its server sends only whole files, and a copy cannot be kept in TMPDIR";
    Failure::new(ErrorKind::Other, format!("{cause}: {error}"))
}
