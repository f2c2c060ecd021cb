//! Each thread's memory of the rows of recent words.
//!
//! It holds the rows' numbers and not their sum, so a result never depends on what is in it.

use std::cell::RefCell;
use std::num::NonZeroU128;
use std::sync::{Arc, Weak};

use super::buckets::Visit;
use crate::bytes::prefetch;

const SLOT_BITS: u32 = 16;

/// The most rows that it holds before it starts afresh.
const MAX_ROWS: usize = 1 << 21;

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Slot {
    word: Option<NonZeroU128>,
    first: u32,
    end: u32,
    hash: Option<u32>,
}

pub struct Cache {
    model: Weak<()>,
    slots: Vec<Slot>,
    rows: Vec<u32>,
}

thread_local! {
    static CACHES: RefCell<Vec<Cache>> = const { RefCell::new(Vec::new()) };
}

fn slot_of(word: NonZeroU128) -> usize {
    let folded = word.get() as u64 ^ ((word.get() >> 64) as u64).rotate_left(5);
    (folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize
}

impl Cache {
    /// Calls `work` with this thread's cache for the model.
    pub fn with(model: &Arc<()>, work: impl FnOnce(&mut Self)) {
        CACHES.with_borrow_mut(|caches| {
            caches.retain(|cache| cache.model.strong_count() > 0);
            let own = caches.iter().position(|cache| cache.model.as_ptr() == Arc::as_ptr(model));
            let own = own.unwrap_or_else(|| {
                let slots = vec![Slot::default(); 1 << SLOT_BITS];
                caches.push(Self { model: Arc::downgrade(model), slots, rows: Vec::new() });
                caches.len() - 1
            });
            work(&mut caches[own]);
        });
    }

    pub fn prefetch_slot(&self, word: NonZeroU128) {
        prefetch(&self.slots, slot_of(word));
    }

    /// Returns whether it has the word's rows.
    pub fn prefetch_rows(&self, word: NonZeroU128) -> bool {
        let slot = &self.slots[slot_of(word)];
        prefetch(&self.rows, slot.first as usize);
        prefetch(&self.rows, slot.end as usize);
        slot.word == Some(word)
    }

    /// A word's rows and hash. If it does not have them, `look_up` gives them.
    #[inline(always)]
    pub fn get(
        &mut self,
        word: NonZeroU128,
        look_up: impl FnOnce(Visit<'_>) -> Option<u32>,
    ) -> (&[u32], Option<u32>) {
        let index = slot_of(word);
        if self.slots[index].word != Some(word) {
            if self.rows.len() > MAX_ROWS {
                self.rows.clear();
                self.slots.fill(Slot::default());
            }
            let first = self.rows.len() as u32;
            let hash = look_up(&mut |rows| self.rows.extend_from_slice(rows));
            self.slots[index] = Slot { word: Some(word), first, end: self.rows.len() as u32, hash };
        }
        let slot = &self.slots[index];
        (&self.rows[slot.first as usize..slot.end as usize], slot.hash)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_each_word_its_own_rows_through_collisions_and_fresh_starts() {
        for (model, salt) in [(Arc::new(()), 1), (Arc::new(()), 2)] {
            Cache::with(&model, |cache| {
                for word in (1..60_000_u32).flat_map(|word| [word, word / 2 + 1]) {
                    let rows = [word * salt; 40];
                    let found = cache.get(NonZeroU128::new(word.into()).unwrap(), |visit| {
                        visit(&rows);
                        Some(word)
                    });
                    assert_eq!(found, (&rows[..], Some(word)));
                }
                assert!(cache.rows.len() < MAX_ROWS);
            });
        }
    }
}
