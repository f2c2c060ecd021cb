//! Writes the records that the phases exchange, and reads them without trusting them.

use std::io::{self, ErrorKind, Read, Write};
use std::slice::ChunksExact;

use crate::spill::Scratch;

/// In bytes. It fills one batch of a bucket's feed.
const LARGEST_CHUNK: usize = 256 << 10;

pub fn write<const N: usize>(out: &mut dyn Write, record: [u64; N]) -> io::Result<()> {
    out.write_all(record.map(u64::to_le_bytes).as_flattened())
}

/// Reads a stream to its end, and visits its records of `size` bytes, many at a time.
pub fn read(
    scratch: &Scratch,
    stream: &mut dyn Read,
    size: usize,
    mut visit: impl FnMut(ChunksExact<u8>) -> io::Result<()>,
) -> io::Result<()> {
    let memory = (scratch.memory() / 64 / scratch.threads()).min(LARGEST_CHUNK);
    let (full, mut chunk) = ((memory / size).max(1) * size, Vec::new());
    loop {
        scratch.proceed()?;
        chunk.clear();
        let length = Read::take(&mut *stream, full as u64).read_to_end(&mut chunk)?;
        if !length.is_multiple_of(size) {
            return Err(damaged("ends in the middle of a record"));
        }
        visit(chunk.chunks_exact(size))?;
        if length < full {
            return Ok(());
        }
    }
}

/// Those that a record starts with. It must be long enough.
pub fn numbers<const N: usize>(record: &[u8]) -> [u64; N] {
    let (numbers, _) = record.as_chunks();
    std::array::from_fn(|index| u64::from_le_bytes(numbers[index]))
}

/// The row that is `offset` after `first`, if it is one of the `rows`.
pub fn row(first: u64, offset: u64, rows: u64) -> io::Result<u64> {
    let row = first.checked_add(offset).filter(|&row| row < rows);
    row.ok_or_else(|| damaged("has a row beyond the last"))
}

pub fn line_index(index: u64) -> io::Result<u64> {
    u32::try_from(index).map(u64::from).map_err(|_| damaged("has an impossible line number"))
}

fn damaged(fault: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("The data for deduplication {fault}."))
}
