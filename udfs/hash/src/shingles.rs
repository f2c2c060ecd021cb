//! The shingles of several texts, gathered so that short texts fill the lanes together.

use std::ops::Range;

use crate::digest::Messages;

/// The offsets of a shingle's first byte, and of the byte after its last.
pub type Span = [u32; 2];

/// Pieces of texts with their shingles, which may overlap. It holds less than 4 GiB.
#[derive(Default)]
pub struct Shingles {
    pub(crate) bytes: Vec<u8>,
    pub(crate) spans: Vec<Span>,
    /// The row of each piece, and which spans are its own.
    pub(crate) pieces: Vec<(usize, Range<usize>)>,
}

impl Shingles {
    /// Adds a piece of the text in `row`. The spans lie within `bytes`, and count from its start.
    pub fn push(&mut self, row: usize, bytes: &[u8], spans: &[Span]) {
        assert!(self.has_room(bytes.len().max(spans.len())), "too many shingles at once");
        let (offset, first) = (self.bytes.len() as u32, self.spans.len());
        self.bytes.extend_from_slice(bytes);
        self.spans.extend(spans.iter().map(|&[start, end]| [offset + start, offset + end]));
        self.pieces.push((row, first..self.spans.len()));
    }

    /// Whether a piece with up to so many bytes and spans can be added.
    pub fn has_room(&self, size: usize) -> bool {
        self.bytes.len().max(self.spans.len()) + size < u32::MAX as usize
    }

    /// Whether to hash it now: it keeps the lanes busy, and more would fall out of the cache.
    pub fn is_full(&self) -> bool {
        self.spans.len() >= 2048 || self.bytes.len() >= 1 << 18
    }

    /// Forgets all pieces.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
        self.pieces.clear();
    }
}

impl Messages for Shingles {
    fn count(&self) -> usize {
        self.spans.len()
    }

    #[inline(always)]
    fn get(&self, index: usize) -> (&[u8], usize) {
        let [start, end] = self.spans[index];
        (&self.bytes[start as usize..], (end - start) as usize)
    }
}
