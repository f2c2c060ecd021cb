//! From words to rows of the input matrix: first a row for each known word, then the buckets.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use super::buckets::{Buckets, Visit, word_hash};
use super::header::Header;
use crate::bytes::{Cursor, prefetch};
use crate::{Error, Result, require};

/// The word that ends every text.
pub const END: &[u8] = b"</s>";

/// A file does not record the prefix that it was trained with, so fastText assumes this one.
pub const LABEL_PREFIX: &str = "__label__";

/// After its spelling an entry has a NUL, a 64-bit count and a byte that is 1 for a label.
const ENTRY_TAIL: usize = 10;

const VACANT: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Slot {
    entry: u32,
    /// Part of its hash, which saves reading the spellings of other words.
    tag: u32,
}

pub struct Dictionary {
    pub labels: Vec<String>,
    /// How often each label came in training.
    pub label_counts: Vec<i64>,
    pub buckets: Option<Buckets>,
    words: u32,
    /// Where each entry starts in the file, words before labels, and where the last one ends.
    starts: Vec<usize>,
    /// A hash table that leaves the spellings in the file, since there can be millions.
    slots: Vec<Slot>,
    hasher: RandomState,
}

impl Dictionary {
    pub fn read(cursor: &mut Cursor<'_>, header: &Header) -> Result<Self> {
        let (entries, words, labels) = (cursor.count32()?, cursor.count32()?, cursor.count32()?);
        require(labels > 0 && entries == words + labels, "its words and labels do not add up")?;
        let (_tokens, kept_buckets) = (cursor.i64()?, cursor.i64()?);
        let mut starts = vec![cursor.span(0, 0)?.start];
        let (mut labels, mut label_counts) = (Vec::new(), Vec::new());
        for entry in 0..entries {
            let length = memchr::memchr(0, cursor.rest()).ok_or(Error::Truncated)?;
            let spelling = cursor.span(length, 1)?;
            starts.push(spelling.end + ENTRY_TAIL);
            let (_nul, count, kind) = (cursor.byte()?, cursor.i64()?, cursor.byte()?);
            require(kind == u8::from(entry >= words), "its words and labels are mixed")?;
            if entry >= words {
                labels.push(String::from_utf8_lossy(&cursor.bytes[spelling]).into_owned());
                label_counts.push(count);
            }
        }
        let mut dictionary = Self {
            labels,
            label_counts,
            buckets: Buckets::read(cursor, header, words as u32, kept_buckets)?,
            words: words as u32,
            starts,
            slots: vec![Slot { entry: VACANT, tag: 0 }; (2 * entries).next_power_of_two()],
            hasher: RandomState::default(),
        };
        for entry in 0..entries as u32 {
            let (at, tag) = dictionary.find(cursor.bytes, dictionary.spelling(cursor.bytes, entry));
            dictionary.slots[at] = Slot { entry, tag };
        }
        Ok(dictionary)
    }

    /// The number of rows that it refers to.
    pub fn rows(&self) -> usize {
        self.words as usize + self.buckets.as_ref().map_or(0, Buckets::rows)
    }

    /// Visits the rows of a word and of its character n-grams, and returns its hash. A label in the
    /// text has neither.
    pub fn rows_of(&self, bytes: &[u8], word: &[u8], visit: Visit<'_>) -> Option<u32> {
        match self.slots[self.find(bytes, word).0].entry {
            entry if entry < self.words => visit(&[entry]),
            VACANT if !word.starts_with(LABEL_PREFIX.as_bytes()) => {}
            _ => return None,
        }
        if let Some(buckets) = self.buckets.as_ref().filter(|_| word != END) {
            buckets.char_ngrams(word, visit);
        }
        Some(word_hash(word))
    }

    pub fn prefetch(&self, word: &[u8]) {
        prefetch(&self.slots, self.hasher.hash_one(word) as usize & (self.slots.len() - 1));
    }

    fn spelling<'a>(&self, bytes: &'a [u8], entry: u32) -> &'a [u8] {
        &bytes[self.starts[entry as usize]..self.starts[entry as usize + 1] - ENTRY_TAIL]
    }

    /// The slot that has this word, or the vacant one where it belongs; and the word's tag.
    fn find(&self, bytes: &[u8], word: &[u8]) -> (usize, u32) {
        let (hash, mask) = (self.hasher.hash_one(word), self.slots.len() - 1);
        let (mut at, tag) = (hash as usize & mask, (hash >> 32) as u32);
        loop {
            let Slot { entry, tag: own } = self.slots[at];
            if entry == VACANT || (own == tag && self.spelling(bytes, entry) == word) {
                return (at, tag);
            }
            at = (at + 1) & mask;
        }
    }
}
