//! The bytes of an open file, wherever they are.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use dj_sql_core::Access;
use xxhash_rust::xxh3::Xxh3;

/// A buffer for a header, and one for a whole file.
pub(crate) const GLANCE: usize = 4 << 10;
pub(crate) const GULP: usize = 64 << 10;

pub(crate) enum Content<'a> {
    Memory(Cow<'a, [u8]>),
    /// With its length.
    File(Arc<File>, u64),
}

pub(crate) trait Input: BufRead + Seek {}

impl<T: BufRead + Seek> Input for T {}

impl Content<'_> {
    pub fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File(_, length) => *length,
        }
    }

    pub fn reader(&self, buffer: usize) -> Box<dyn Input + '_> {
        match self {
            Self::Memory(bytes) => Box::new(Cursor::new(&**bytes)),
            Self::File(file, length) => {
                Box::new(BufReader::with_capacity(buffer, Shared { file, length: *length, at: 0 }))
            }
        }
    }

    /// As a file, which is what FFmpeg needs to seek.
    pub fn file(&self, access: &Access) -> io::Result<Arc<File>> {
        match self {
            Self::File(file, _) => Ok(file.clone()),
            Self::Memory(bytes) => {
                let mut file = tempfile::tempfile_in(&access.temp_dir)?;
                file.write_all(bytes)?;
                Ok(Arc::new(file))
            }
        }
    }

    pub fn hash(&self) -> io::Result<u128> {
        let (mut reader, mut hasher) = (self.reader(GULP), Xxh3::new());
        while let bytes @ [_, ..] = reader.fill_buf()? {
            let length = bytes.len();
            hasher.update(bytes);
            reader.consume(length);
        }
        Ok(hasher.digest128())
    }
}

/// Reads without moving the file's own position, which other threads share.
struct Shared<'a> {
    file: &'a File,
    length: u64,
    at: u64,
}

impl Read for Shared<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Files under /proc have a length of 0, and some never end.
        let room = buffer.len().min(self.length.saturating_sub(self.at) as usize);
        let count = if room == 0 { 0 } else { self.file.read_at(&mut buffer[..room], self.at)? };
        self.at += count as u64;
        Ok(count)
    }
}

impl Seek for Shared<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.at.checked_add_signed(offset),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}

/// The next `N` bytes.
pub(crate) fn next<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

/// Moves on by `count` bytes, and keeps the buffer if they are in it.
pub(crate) fn skip(input: &mut impl Input, count: u64) -> io::Result<()> {
    match usize::try_from(count) {
        Ok(count) if count <= input.fill_buf()?.len() => input.consume(count),
        _ => _ = input.seek(SeekFrom::Current(count.try_into().unwrap_or(i64::MAX)))?,
    }
    Ok(())
}
