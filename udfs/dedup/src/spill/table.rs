//! Bytes that are written and read at any offset, from any thread.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{PoisonError, RwLock};

use bytemuck::{cast_slice, cast_slice_mut};

use super::scratch::{Scratch, TempFile};

/// The first `memory` bytes are held, and the rest are in a file. What was never written is zero.
pub struct Table {
    memory: u64,
    head: RwLock<Vec<u8>>,
    tail: TempFile,
    tail_len: AtomicU64,
}

impl Table {
    /// All zeros.
    pub fn new(scratch: &Scratch, memory: usize) -> Self {
        let (head, tail_len) = Default::default();
        Self { memory: memory as u64, head, tail: scratch.file(), tail_len }
    }

    /// Writes all of `bytes`.
    pub fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (head, tail) = bytes.split_at(before(self.memory, offset, bytes.len()));
        if !head.is_empty() {
            let mut held = self.head.write().unwrap_or_else(PoisonError::into_inner);
            let end = offset as usize + head.len();
            if held.len() < end {
                held.resize(end, 0);
            }
            held[offset as usize..end].copy_from_slice(head);
        }
        if !tail.is_empty() {
            let offset = offset.saturating_sub(self.memory);
            self.tail.write(offset, tail)?;
            self.tail_len.fetch_max(offset + tail.len() as u64, Relaxed);
        }
        Ok(())
    }

    /// Fills all of `bytes`.
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        bytes.fill(0);
        let (head, tail) = bytes.split_at_mut(before(self.memory, offset, bytes.len()));
        if !head.is_empty() {
            let held = self.head.read().unwrap_or_else(PoisonError::into_inner);
            let held = held.get(offset as usize..).unwrap_or_default();
            let count = held.len().min(head.len());
            head[..count].copy_from_slice(&held[..count]);
        }
        let offset = offset.saturating_sub(self.memory);
        match before(self.tail_len.load(Relaxed), offset, tail.len()) {
            0 => Ok(()),
            count => self.tail.read(offset, &mut tail[..count]),
        }
    }

    /// Writes numbers of eight bytes, from the one with the index `first`.
    pub fn write_numbers(&self, first: u64, numbers: &[u64]) -> io::Result<()> {
        self.write(first * 8, cast_slice(numbers))
    }

    /// Reads the numbers of eight bytes with these indices.
    pub fn read_numbers(&self, range: Range<u64>) -> io::Result<Vec<u64>> {
        let mut numbers = vec![0; range.end.saturating_sub(range.start) as usize];
        self.read(range.start * 8, cast_slice_mut(&mut numbers))?;
        Ok(numbers)
    }
}

/// How many of the `len` bytes at `offset` lie before `limit`.
fn before(limit: u64, offset: u64, len: usize) -> usize {
    limit.saturating_sub(offset).min(len as u64) as usize
}
