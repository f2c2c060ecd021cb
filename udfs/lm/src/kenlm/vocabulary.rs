//! Words and their numbers. The files know a word by its hash alone.

use foldhash::HashMap;

use super::header::{Header, rebuild};
use crate::bytes::{Cursor, array_at, u64_at};
use crate::{Result, require};

/// A word of one model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Word(pub(super) u32);

impl Word {
    pub(super) const UNKNOWN: Self = Self(0);

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// Every word but the unknown one.
#[derive(Default)]
pub struct Vocabulary(HashMap<u64, Word>);

impl Vocabulary {
    /// A version and a count, then buckets of a hash and a number. A hash of 0 is an empty bucket.
    pub fn read_hashed(cursor: &mut Cursor<'_>, header: &Header) -> Result<Self> {
        if cursor.i32()? != 0 {
            return Err(rebuild("has a vocabulary that KenLM 0.3 does not write"));
        }
        cursor.i32()?;
        let buckets = cursor.items::<12>(header.buckets(header.counts[0]))?.iter();
        let words: HashMap<u64, Word> = buckets
            .map(|bucket| (u64_at(bucket, 0), Word(u32::from_le_bytes(array_at(bucket, 8)))))
            .filter(|(hash, _)| *hash != 0)
            // Of a word that the ARPA file listed twice, the first counts.
            .rev()
            .collect();
        let in_range = words.values().all(|word| word.index() <= header.counts[0]);
        require(in_range, "a word has no unigram")?;
        Ok(Self(words))
    }

    /// A count, then room for a hash per unigram. They are sorted, and numbered from 1.
    pub fn read_sorted(cursor: &mut Cursor<'_>, header: &Header) -> Result<Self> {
        let count = cursor.count64()?;
        // The header counts the unknown word even if the ARPA file lacked it.
        let hashes = cursor.items::<8>(header.counts[0])?;
        require(count < hashes.len(), "a word has no unigram")?;
        let hashes = hashes[..count].iter().copied().map(u64::from_le_bytes);
        require(hashes.clone().is_sorted(), "its words are out of order")?;
        Ok(Self(hashes.zip((1..).map(Word)).collect()))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn find(&self, spelling: &[u8]) -> Option<Word> {
        self.0.get(&murmur(spelling)).copied()
    }

    /// Gives a spelling this number, unless it has one.
    pub fn insert(&mut self, spelling: &[u8], word: Word) {
        self.0.entry(murmur(spelling)).or_insert(word);
    }
}

/// Austin Appleby's MurmurHash64A, with a seed of 0.
fn murmur(bytes: &[u8]) -> u64 {
    const FACTOR: u64 = 0xc6a4_a793_5bd1_e995;
    let scale = |value: u64| value.wrapping_mul(FACTOR);
    let fold = |value: u64| value ^ (value >> 47);
    let (blocks, tail) = bytes.as_chunks();
    let mut hash = blocks.iter().fold(scale(bytes.len() as u64), |hash, block| {
        scale(hash ^ scale(fold(scale(u64::from_le_bytes(*block)))))
    });
    if !tail.is_empty() {
        hash = scale(hash ^ tail.iter().rfold(0, |value, byte| value << 8 | u64::from(*byte)));
    }
    fold(scale(fold(hash)))
}
