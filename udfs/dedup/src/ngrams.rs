//! Finds the texts that share a run of words with an evaluation set.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hash, Hasher};
use std::num::NonZeroUsize;
use std::ops::Range;

use crate::words::Words;

/// The n-grams of some items.
///
/// Words are runs of letters, digits and marks, compared in lower case, so what lies between them
/// does not matter. Each character of Han, kana, Thai, Lao, Khmer and Myanmar is a word.
pub struct NgramIndex {
    ngram: NonZeroUsize,
    items: HashMap<Fingerprint, u32, BuildHasherDefault<Prehashed>>,
}

impl NgramIndex {
    /// For runs of `ngram` words.
    pub fn new(ngram: NonZeroUsize) -> Self {
        Self { ngram, items: HashMap::default() }
    }

    /// Adds a text of an item. Returns false if it is too short to have an n-gram.
    pub fn add(&mut self, item: u32, text: &str) -> bool {
        let mut any = false;
        scan(text, self.ngram, |fingerprint, _| {
            let first = self.items.entry(fingerprint).or_insert(item);
            (*first, any) = (item.min(*first), true);
            None::<()>
        });
        any
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        // The table is at most seven eighths full, and has a control byte for each slot.
        self.items.capacity() * 8 / 7 * (size_of::<(Fingerprint, u32)>() + 1)
    }

    /// The text's first n-gram that is in the index: the least item that has it, and its bytes.
    pub fn find(&self, text: &str) -> Option<(u32, Range<usize>)> {
        scan(text, self.ngram, |fingerprint, bytes| Some((*self.items.get(&fingerprint)?, bytes)))
    }
}

/// Visits the n-grams in order, until `visit` returns something.
///
/// The hash of an n-gram is a polynomial in its words' hashes, so each next one takes two products.
/// Words are read in batches, because lookups that follow each other closely wait for their cache
/// misses together.
fn scan<T>(
    text: &str,
    ngram: NonZeroUsize,
    mut visit: impl FnMut(Fingerprint, Range<usize>) -> Option<T>,
) -> Option<T> {
    const BASE: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
    const BATCH: usize = 256;
    let (mut unread, overlap) = (Words::new(text), ngram.get() - 1);
    let mut words = Vec::with_capacity((text.len() / 2).min(2 * BATCH));
    words.extend(unread.by_ref().take(overlap));
    let (mut sum, mut oldest_factor) = (0u128, 1u128);
    for (word, _) in &words {
        sum = sum.wrapping_mul(BASE).wrapping_add(*word);
        oldest_factor = oldest_factor.wrapping_mul(BASE);
    }
    loop {
        for word in unread.by_ref().take(BATCH.max(overlap)) {
            words.push(word);
        }
        if words.len() <= overlap {
            return None;
        }
        for ((oldest, first), (newest, last)) in words.iter().zip(&words[overlap..]) {
            sum = sum.wrapping_mul(BASE).wrapping_add(*newest);
            let fingerprint = Fingerprint([96, 64, 32].map(|shift| (sum >> shift) as u32));
            if let Some(found) = visit(fingerprint, first.start..last.end) {
                return Some(found);
            }
            sum = sum.wrapping_sub(oldest.wrapping_mul(oldest_factor));
        }
        words.drain(..words.len() - overlap);
    }
}

/// With 96 bits, a terabyte of text meets an index of a billion n-grams with a chance of under one in
/// a hundred million of any false match.
#[derive(PartialEq, Eq)]
struct Fingerprint([u32; 3]);

impl Hash for Fingerprint {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.0[0]) << 32 | u64::from(self.0[1]));
    }
}

/// A fingerprint is a hash already.
#[derive(Default)]
struct Prehashed(u64);

impl Hasher for Prehashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| hash.rotate_left(8) ^ u64::from(byte));
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
