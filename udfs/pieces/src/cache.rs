//! Each thread's memory of how short words are split.

use std::cell::RefCell;

use crate::SPACE_MARK;

/// The bytes of the longest word that is remembered, its space mark included.
pub const MAX_WORD: usize = SPACE_MARK.len() + 15;
/// They take 2 MiB.
const SLOTS: usize = 1 << 15;
/// How many models a thread keeps a cache for.
const MODELS: usize = 4;

/// The pieces of a word, all of which the model knows.
#[derive(Clone, Copy)]
pub struct Split {
    /// It holds while the running sum is nearer to zero than this.
    pub limit: f32,
    /// A bit for each offset at which a piece ends.
    pub ends: u32,
    /// Those of the pieces in order, and then zeros.
    pub scores: [f32; 10],
}

impl Split {
    /// With no piece yet.
    pub const fn up_to(limit: f32) -> Self {
        Self { limit, ends: 0, scores: [0.0; 10] }
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Slot {
    /// The word after its mark, and its length in the top byte.
    key: u128,
    split: Split,
}

const NEVER: Split = Split::up_to(0.0);

pub struct Cache(Box<[Slot]>);

impl Cache {
    /// Runs `work` with this thread's cache for the model that has this `fingerprint`.
    pub fn with<T>(fingerprint: u128, work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static CACHES: RefCell<Vec<(u128, Cache)>> = RefCell::default());

        CACHES.with_borrow_mut(|caches| {
            let index = caches.iter().position(|it| it.0 == fingerprint).unwrap_or_else(|| {
                caches.truncate(MODELS - 1);
                let empty = Self(vec![Slot { key: 0, split: NEVER }; SLOTS].into());
                caches.insert(0, (fingerprint, empty));
                0
            });
            work(&mut caches[index].1)
        })
    }

    /// The split of the word that is the first `length` bytes of `rest`. `find` gives it for a
    /// word that is new, unless it cannot be remembered.
    #[inline(always)]
    pub fn split(
        &mut self,
        rest: &[u8],
        length: usize,
        find: impl FnOnce() -> Option<Split>,
    ) -> &Split {
        let Some(letters) = rest.strip_prefix(SPACE_MARK.as_bytes()).filter(|_| length <= MAX_WORD)
        else {
            return &NEVER;
        };
        let mask = (1 << (8 * (length - SPACE_MARK.len()))) - 1;
        let key = first_16(letters) & mask | (length as u128) << 120;
        let mixed = ((key >> 64) as u64).wrapping_mul(0xd6e8_feb8_6659_fd93) ^ key as u64;
        let hash = (mixed ^ mixed >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = &mut self.0[(hash >> (64 - SLOTS.ilog2())) as usize];
        if slot.key != key {
            *slot = Slot { key, split: find().unwrap_or(NEVER) };
        }
        &slot.split
    }
}

/// With zeros past the end. A fixed width avoids branching on a word's length.
#[inline(always)]
pub fn first_16(bytes: &[u8]) -> u128 {
    let padded = || std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
    u128::from_le_bytes(bytes.first_chunk().copied().unwrap_or_else(padded))
}
