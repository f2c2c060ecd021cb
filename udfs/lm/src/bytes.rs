//! Mapped files, and the little-endian values in them.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;

use memmap2::{Mmap, MmapMut, MmapOptions};

use crate::{Error, Result};

/// Maps a file and reads it in. Look-ups land anywhere, so they would fetch all of it anyway, a
/// page at a time; and a prefetch does nothing on a page that is not mapped yet.
pub fn map(path: &Path) -> Result<Mmap> {
    let file = File::open(path)?;
    if file.metadata()?.is_dir() {
        return Err(io::Error::from(io::ErrorKind::IsADirectory).into());
    }
    // SAFETY: the map is only read, and a model's file does not change while a job uses it.
    Ok(unsafe { MmapOptions::new().populate().map(&file) }?)
}

/// Zeroed memory for a table that is read at random.
pub fn zeroed(length: usize) -> Result<MmapMut> {
    let memory = MmapMut::map_anon(length)?;
    // Only a hint: small pages work too.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

/// Starts to bring the item at `index`, if there is one, into the cache.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    let address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it faults on no address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// The bytes at `offset`, or zeros if they are not all there.
#[inline(always)]
pub fn array_at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

#[inline(always)]
pub fn u64_at(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(array_at(bytes, offset))
}

#[inline(always)]
pub fn f32_at(bytes: &[u8], offset: usize) -> f32 {
    f32::from_le_bytes(array_at(bytes, offset))
}

/// Walks through a file, and never past its end.
pub struct Cursor<'a> {
    pub bytes: &'a [u8],
    offset: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, offset: 0 }
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.offset..]
    }

    /// Steps over `count` items of `size` bytes, and says where they lie.
    pub fn span(&mut self, count: usize, size: usize) -> Result<Range<usize>> {
        let length = count.checked_mul(size).filter(|length| *length <= self.rest().len());
        let start = self.offset;
        self.offset += length.ok_or(Error::Truncated)?;
        Ok(start..self.offset)
    }

    pub fn items<const N: usize>(&mut self, count: usize) -> Result<&'a [[u8; N]]> {
        Ok(self.bytes[self.span(count, N)?].as_chunks().0)
    }

    pub fn floats(&mut self, count: usize) -> Result<Vec<f32>> {
        Ok(self.items(count)?.iter().copied().map(f32::from_le_bytes).collect())
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.items(1)?[0])
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_le_bytes)
    }

    pub fn i64(&mut self) -> Result<i64> {
        self.array().map(i64::from_le_bytes)
    }

    /// A count that is stored in 32 bits.
    pub fn count32(&mut self) -> Result<usize> {
        usize::try_from(self.i32()?).map_err(|_| Error::Damaged("a count is negative"))
    }

    /// A count that is stored in 64 bits.
    pub fn count64(&mut self) -> Result<usize> {
        usize::try_from(self.i64()?).map_err(|_| Error::Damaged("a count is negative"))
    }
}
