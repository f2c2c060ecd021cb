//! Remembers some of the rows that are linked, to save work. Forgetting changes no result.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::key::{ROW_BITS, ROW_MASK};
use crate::spill::List;

/// A long chain is not worth following to its end.
const MOST_STEPS: usize = 8;
/// With so many, a tag identifies any row.
const ENOUGH_SLOTS: u64 = 1 << 17;

/// A union-find in a direct-mapped cache. A slot has a row's tag, and an earlier row of its cluster.
pub struct Joined {
    /// None if there is too little memory for a tag to identify a row.
    bits: Option<u32>,
    slots: OnceLock<Vec<AtomicU64>>,
}

impl Joined {
    /// For at most `met` different rows of `0..rows`.
    pub fn new(memory: usize, rows: u64, met: usize) -> Self {
        let useful = (rows * 2).min((met as u64 * 4).max(ENOUGH_SLOTS));
        let bits = (memory as u64 / 8).min(useful).checked_ilog2();
        let bits = bits.filter(|bits| (rows >> bits) + 1 < 1 << (64 - ROW_BITS));
        Self { bits, slots: OnceLock::new() }
    }

    /// The row's slot, and its tag, which is never zero.
    fn slot(&self, row: u64) -> Option<(&AtomicU64, u64)> {
        let bits = self.bits?;
        let slots = self.slots.get_or_init(|| (0..1u64 << bits).map(|_| 0.into()).collect());
        Some((&slots[row as usize & (slots.len() - 1)], ((row >> bits) + 1) << ROW_BITS))
    }

    fn leader(&self, mut row: u64) -> u64 {
        for _ in 0..MOST_STEPS {
            match self.slot(row).map(|(slot, tag)| slot.load(Relaxed) ^ tag) {
                Some(earlier) if earlier <= ROW_MASK => row = earlier,
                _ => break,
            }
        }
        row
    }

    /// Whether the rows need a link, which the caller must then make.
    pub fn join(&self, a: u64, b: u64) -> bool {
        let (a, b) = (self.leader(a), self.leader(b));
        if a != b
            && let Some((slot, tag)) = self.slot(a.max(b))
        {
            slot.store(tag | a.min(b), Relaxed);
        }
        a != b
    }

    /// Whether the rows are known to be in one cluster.
    pub fn all(&self, rows: &List<1>) -> io::Result<bool> {
        let (mut first, mut all) = (None, true);
        rows.for_each(|[row]| {
            if all {
                let leader = self.leader(row);
                all = *first.get_or_insert(leader) == leader;
            }
            Ok(())
        })?;
        Ok(all)
    }
}
