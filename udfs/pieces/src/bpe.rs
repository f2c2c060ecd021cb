//! Joins neighbours into pieces, the best-scoring first, and of equals the leftmost.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use crate::file::{Entry, Kind};
use crate::trie::Trie;

pub struct Bpe {
    indices: Trie,
    /// For each piece, an integer that sorts as its score does, and whether it is unused.
    pieces: Vec<(i32, bool)>,
}

/// A stretch of a word, kept at the offset where it starts.
#[derive(Clone, Copy, Default)]
struct Symbol {
    /// Zero where none starts.
    end: u32,
    previous: u32,
    /// A user-defined piece joins no other.
    is_frozen: bool,
}

/// Space that is used again for each word.
#[derive(Default)]
pub struct Scratch {
    symbols: Vec<Symbol>,
    /// The rank, start and end of the pieces that two neighbours would make.
    agenda: BinaryHeap<(i32, Reverse<u32>, u32)>,
}

impl Bpe {
    pub fn new(entries: &[Entry<'_>]) -> Self {
        let pieces = entries.iter().map(|entry| {
            let bits = entry.score.to_bits().cast_signed();
            (if bits < 0 { bits ^ i32::MAX } else { bits }, entry.kind == Kind::Unused)
        });
        let indices = Trie::new(entries.iter().map(|entry| entry.text).zip(0..));
        Self { indices, pieces: pieces.collect() }
    }

    /// Calls `emit` with the end of each piece of `word`, and with whether the model knows it.
    pub fn cut(
        &self,
        word: &str,
        user_defined: &Trie,
        Scratch { symbols, agenda }: &mut Scratch,
        mut emit: impl FnMut(usize, bool),
    ) {
        let piece = |start: u32, end: u32| {
            let index = self.indices.get(&word.as_bytes()[start as usize..end as usize])?;
            Some(self.pieces[index as usize])
        };
        let pair = |symbols: &[Symbol], start: u32| {
            let left = symbols[start as usize];
            let right =
                symbols.get(left.end as usize).filter(|it| !it.is_frozen && !left.is_frozen)?;
            Some((piece(start, right.end)?.0, Reverse(start), right.end))
        };
        symbols.clear();
        symbols.resize(word.len(), Symbol::default());
        let (mut start, mut previous) = (0, 0);
        while start < word.len() {
            let whole = user_defined.longest(&word.as_bytes()[start..]);
            let end = whole.map_or_else(|| word.ceil_char_boundary(start + 1), |it| start + it.0);
            symbols[start] = Symbol { end: end as u32, previous, is_frozen: whole.is_some() };
            if start > 0 {
                agenda.extend(pair(symbols, previous));
            }
            (previous, start) = (start as u32, end);
        }

        // Where the unused pieces were joined. They are taken apart again at the end.
        let mut seams = HashMap::new();
        while let Some((_, Reverse(start), end)) = agenda.pop() {
            let Symbol { end: seam, previous, .. } = symbols[start as usize];
            if seam == 0 || symbols.get(seam as usize).is_none_or(|right| right.end != end) {
                continue;
            }
            (symbols[start as usize].end, symbols[seam as usize].end) = (end, 0);
            if let Some(next) = symbols.get_mut(end as usize) {
                next.previous = start;
            }
            if let Some((_, true)) = piece(start, end) {
                seams.insert((start, end), seam);
            }
            agenda.extend(pair(symbols, previous).filter(|_| start > 0));
            agenda.extend(pair(symbols, start));
        }

        let mut start = 0;
        while let Some(&Symbol { end, .. }) = symbols.get(start as usize) {
            if let Some(&seam) = seams.get(&(start, end)) {
                (symbols[start as usize].end, symbols[seam as usize].end) = (seam, end);
            } else {
                emit(end as usize, matches!(piece(start, end), Some((_, false))));
                start = end;
            }
        }
    }
}
