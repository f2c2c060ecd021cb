//! Finds the texts that share a run of words with an evaluation set.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasherDefault, Hash, Hasher};
use std::num::NonZeroUsize;
use std::ops::Range;

use crate::words::Words;

/// The n-grams of some items.
///
/// Words are runs of letters, digits and marks, compared in lower case, so punctuation and spacing
/// do not matter. Each character of Han, kana, Thai, Lao, Khmer and Myanmar is a word.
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
        for (fingerprint, _) in ngrams(text, self.ngram) {
            let first = self.items.entry(fingerprint).or_insert(item);
            *first = item.min(*first);
            any = true;
        }
        any
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        // The table is at most seven eighths full, and has a control byte for each slot.
        self.items.capacity() * 8 / 7 * (size_of::<(Fingerprint, u32)>() + 1)
    }

    /// The text's first n-gram that is in the index: the least item that has it, and its bytes.
    pub fn find(&self, text: &str) -> Option<(u32, Range<usize>)> {
        ngrams(text, self.ngram).find_map(|(ngram, bytes)| Some((*self.items.get(&ngram)?, bytes)))
    }
}

/// The hash of an n-gram is a polynomial in its words' hashes, so each next one takes two products.
fn ngrams(text: &str, ngram: NonZeroUsize) -> impl Iterator<Item = (Fingerprint, Range<usize>)> {
    const BASE: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
    let mut window = VecDeque::with_capacity(ngram.get().min(64));
    let (mut sum, mut oldest_factor) = (0u128, 1u128);
    Words::new(text).filter_map(move |(word, bytes)| {
        sum = sum.wrapping_mul(BASE).wrapping_add(word);
        window.push_back((word, bytes.start));
        if window.len() < ngram.get() {
            oldest_factor = oldest_factor.wrapping_mul(BASE);
            return None;
        }
        let (oldest, start) = window.pop_front()?;
        let fingerprint = Fingerprint([96, 64, 32].map(|shift| (sum >> shift) as u32));
        sum = sum.wrapping_sub(oldest.wrapping_mul(oldest_factor));
        Some((fingerprint, start..bytes.end))
    })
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
