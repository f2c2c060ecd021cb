//! The bytes of one file, wherever it is.

use std::fs::{File, Metadata};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use dj_sql_formats::Content;
use dj_sql_store::{Object, Ranges};

#[derive(Debug, Clone)]
pub struct Blob {
    pub bytes: u64,
    /// When it was last written, its ETag, or a hash of its content.
    pub modified: String,
    origin: Origin,
}

#[derive(Debug, Clone)]
enum Origin {
    /// With the time of its last change of any kind.
    Local(PathBuf, (i64, i64)),
    /// A copy of what came through a pipe.
    Piped(Arc<File>),
    Remote(Object),
}

impl Blob {
    pub fn local(path: PathBuf, file: &Metadata) -> Self {
        let modified = format!("{}.{:09}", file.mtime(), file.mtime_nsec());
        Self {
            bytes: file.len(),
            modified,
            origin: Origin::Local(path, (file.ctime(), file.ctime_nsec())),
        }
    }

    pub fn piped(copy: File, bytes: u64, digest: u128) -> Self {
        Self { bytes, modified: format!("{digest:032x}"), origin: Origin::Piped(Arc::new(copy)) }
    }

    pub fn remote(object: Object) -> Self {
        let (bytes, modified) = (object.size(), object.version().to_owned());
        Self { bytes, modified, origin: Origin::Remote(object) }
    }

    /// It changes when the content does, even if the time of writing is put back.
    pub fn stamp(&self) -> String {
        let Self { bytes, modified, origin } = self;
        match origin {
            Origin::Local(_, (seconds, nanos)) => {
                format!("{bytes} {modified} {seconds}.{nanos:09}")
            }
            _ => format!("{bytes} {modified}"),
        }
    }

    /// Whether it is a local file that is no longer as it was. A store refuses to give such a one.
    pub fn has_changed(&self) -> bool {
        let Origin::Local(path, _) = &self.origin else { return false };
        let now = path.metadata().map(|file| Self::local(path.clone(), &file));
        !now.is_ok_and(|now| now.bytes == self.bytes && now.modified == self.modified)
    }

    /// Says that it will soon be read.
    pub fn prefetch(&self) {
        if let Origin::Remote(object) = &self.origin {
            object.prefetch();
        }
    }

    /// The fewest bytes that it pays to leave out with a new [reader](Self::reader). That of a store
    /// has fetched far ahead.
    pub fn least_jump(&self) -> u64 {
        if matches!(self.origin, Origin::Remote(_)) { 32 << 20 } else { 32 << 10 }
    }

    /// All that follows `offset`.
    pub fn reader(&self, offset: u64) -> io::Result<Content> {
        Ok(match &self.origin {
            Origin::Local(path, _) => {
                let mut file = File::open(path)?;
                if offset > 0 {
                    file.seek(SeekFrom::Start(offset))?;
                }
                Box::new(file)
            }
            Origin::Piped(file) => Box::new(Cursor::new(file.clone(), offset)),
            Origin::Remote(object) => object.reader(offset),
        })
    }

    /// For reading anywhere, but mostly each of `ranges` from its start to its end.
    pub fn open(&self, ranges: Vec<Range<u64>>) -> io::Result<Opened> {
        let handle = match &self.origin {
            Origin::Local(path, _) => Handle::File(Arc::new(File::open(path)?)),
            Origin::Piped(file) => Handle::File(file.clone()),
            Origin::Remote(object) => Handle::Remote(object.ranges(ranges)),
        };
        Ok(Opened { bytes: self.bytes, handle })
    }
}

pub struct Opened {
    pub bytes: u64,
    handle: Handle,
}

enum Handle {
    File(Arc<File>),
    Remote(Ranges),
}

impl Opened {
    pub fn read(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        // Before any memory is taken: the numbers may come from a damaged file.
        if offset.checked_add(length as u64).is_none_or(|end| end > self.bytes) {
            return Err(io::Error::other("it is cut short or damaged"));
        }
        match &self.handle {
            Handle::File(file) => {
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, offset).map(|()| bytes.into())
            }
            Handle::Remote(ranges) => ranges.read(offset, length),
        }
    }

    pub fn reader(&self, offset: u64) -> Content {
        match &self.handle {
            Handle::File(file) => Box::new(BufReader::new(Cursor::new(file.clone(), offset))),
            Handle::Remote(ranges) => ranges.reader(offset),
        }
    }
}

/// One of several readers of an open file.
pub struct Cursor {
    file: Arc<File>,
    offset: u64,
}

impl Cursor {
    pub fn new(file: Arc<File>, offset: u64) -> Self {
        Self { file, offset }
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|read| self.offset += *read as u64)
    }
}
