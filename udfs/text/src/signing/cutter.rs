//! Slides a window over a text's tokens, and hands its shingles on in pieces of bounded size.

use dj_sql_hash::Span;

use crate::scan::{self, Block};

/// The tokens that are gathered before their shingles are handed on.
const PIECE: usize = 2048;

/// Space that is used again for each text.
#[derive(Default)]
pub struct Scratch {
    starts: Vec<u32>,
    spans: Vec<Span>,
}

/// Is told where each token of a text starts. A shingle is then a stretch of that text.
pub struct Cutter<'a, F> {
    /// The tokens, joined as they are in a shingle. It is shorter than 4 GiB.
    joined: &'a [u8],
    /// The bytes between two tokens.
    gap: u32,
    window: usize,
    scratch: &'a mut Scratch,
    take: F,
    has_shingles: bool,
}

impl<'a, F: FnMut(&[u8], &[Span])> Cutter<'a, F> {
    /// `take` gets each piece's bytes, and its shingles within them.
    pub fn new(
        joined: &'a [u8],
        gap: u32,
        window: usize,
        scratch: &'a mut Scratch,
        take: F,
    ) -> Self {
        scratch.starts.clear();
        Self { joined, gap, window, scratch, take, has_shingles: false }
    }

    /// The next token starts at this offset.
    pub fn token(&mut self, start: usize) {
        self.scratch.starts.push(start as u32);
        self.cut_if_due();
    }

    /// The next tokens start after the gap at each byte that `mask` picks.
    #[inline(always)]
    pub fn tokens(&mut self, mask: impl Fn(&Block) -> u64) {
        for block in scan::blocks(self.joined) {
            let first = block.offset as u32 + self.gap;
            for index in scan::bits(mask(&block)) {
                self.scratch.starts.push(first + index as u32);
            }
            self.cut_if_due();
        }
    }

    /// Says whether the text filled a window. If not, and `keep_short`, all of it is one shingle.
    pub fn finish(mut self, keep_short: bool) -> bool {
        let end = self.joined.len() as u32;
        self.scratch.starts.push(end + self.gap);
        self.cut();
        if keep_short && !self.has_shingles {
            (self.take)(self.joined, &[[0, end]]);
        }
        self.has_shingles
    }

    #[inline(always)]
    fn cut_if_due(&mut self) {
        if self.scratch.starts.len() >= self.window + PIECE {
            self.cut();
        }
    }

    /// Hands on every shingle whose end is known, which takes the start of the token after it.
    fn cut(&mut self) {
        let Scratch { starts, spans } = self.scratch;
        let Some(nexts @ [.., last]) = starts.get(self.window..) else { return };
        let (first, gap) = (starts[0], self.gap);
        spans.clear();
        spans.extend(
            starts.iter().zip(nexts).map(|(start, next)| [start - first, next - gap - first]),
        );
        (self.take)(&self.joined[first as usize..(last - gap) as usize], spans);
        starts.drain(..spans.len());
        self.has_shingles = true;
    }
}
