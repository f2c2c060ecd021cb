//! Turns a [`Place`](super::Place) into the bytes of a file as it is stored, for progress.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dj_sql_formats::Content;

/// The stored bytes of one file that have been read, and the rows or bytes of lines that they gave.
#[derive(Debug, Default)]
pub struct Scale {
    stored: AtomicU64,
    given: AtomicU64,
}

struct Counted {
    content: Content,
    scale: Arc<Scale>,
    count: fn(&Scale) -> &AtomicU64,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.content.read(buffer)?;
        (self.count)(&self.scale).fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}

impl Scale {
    pub fn note(&self, stored: u64, given: u64) {
        self.stored.fetch_add(stored, Ordering::Relaxed);
        self.given.fetch_add(given, Ordering::Relaxed);
    }

    /// Counts what is read of `content` as stored bytes.
    pub fn stored(self: &Arc<Self>, content: Content) -> Content {
        Box::new(Counted { content, scale: self.clone(), count: |scale| &scale.stored })
    }

    /// Counts what is read of `content` as what they gave.
    pub fn given(self: &Arc<Self>, content: Content) -> Content {
        Box::new(Counted { content, scale: self.clone(), count: |scale| &scale.given })
    }

    pub fn bytes_read(&self) -> u64 {
        self.stored.load(Ordering::Relaxed)
    }

    /// About how many stored bytes come before this offset.
    pub fn bytes_before(&self, offset: u64) -> u64 {
        let given = self.given.load(Ordering::Relaxed);
        let bytes = (u128::from(offset) * u128::from(self.bytes_read())).checked_div(given.into());
        bytes.map_or(0, |bytes| u64::try_from(bytes).unwrap_or(u64::MAX))
    }
}
