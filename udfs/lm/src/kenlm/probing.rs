//! The probing layout: an array of unigrams, then a hash table for each greater length.
//!
//! A bucket is a 64-bit key and a probability; then a back-off, except for the longest n-grams;
//! then perhaps a rest cost, which only decoders use. A key of 0 marks an empty bucket, and
//! collisions go to the next one. A probability's sign is set if no n-gram ends with this one.

use std::num::NonZeroU64;

use foldhash::HashMap;
use memmap2::Mmap;

use super::header::Header;
use super::{Entry, SIGN, Tables, Weights, Word};
use crate::bytes::{self, Cursor, f32_at, prefetch, u64_at};
use crate::{Error, Result};

const KEY_BYTES: usize = 8;

/// The most full buckets in a row. Even a table that is 99% full stays below it, while noise in
/// place of a table would make each look-up read all of it.
const MAX_RUN: usize = 1 << 20;

/// The key of the n-gram that is `word` and then the words of `suffix`. A unigram's is its number.
pub fn key(suffix: u64, word: Word) -> u64 {
    let word = (u64::from(word.0) + 1).wrapping_mul(17_894_857_484_156_487_943);
    suffix.wrapping_mul(8_978_948_897_894_561_157) ^ word
}

#[derive(Clone, Copy)]
struct Table {
    start: usize,
    buckets: NonZeroU64,
    width: usize,
}

impl Table {
    fn new(start: usize, buckets: usize, width: usize) -> Self {
        Self { start, buckets: NonZeroU64::new(buckets as u64).unwrap_or(NonZeroU64::MIN), width }
    }

    fn end(&self) -> usize {
        self.start + self.buckets.get() as usize * self.width
    }

    fn home(&self, key: u64) -> usize {
        self.start + (key % self.buckets) as usize * self.width
    }

    /// The first bucket from `offset` on that has this key or is empty, and whether it has the key.
    #[inline(always)]
    fn probe(&self, bytes: &[u8], mut offset: usize, key: u64) -> Result<(usize, bool)> {
        let end = self.end();
        for _ in 0..MAX_RUN {
            let found = u64_at(bytes, offset);
            if found == key || found == 0 {
                return Ok((offset, found == key));
            }
            offset = if offset + self.width == end { self.start } else { offset + self.width };
        }
        Err(Error::Damaged("a hash table has no empty buckets"))
    }
}

pub struct Probing {
    unigrams: usize,
    unigram_width: usize,
    /// From the bigrams up.
    tables: Vec<Table>,
}

impl Probing {
    pub fn read(cursor: &mut Cursor<'_>, header: &Header, has_rest_costs: bool) -> Result<Self> {
        let unigram_width = if has_rest_costs { 12 } else { 8 };
        // There is room for the unknown word whether or not it was counted.
        let unigrams = cursor.span(header.counts[0] + 1, unigram_width)?.start;
        let mut tables = Vec::new();
        for (length, count) in (2..).zip(&header.counts[1..]) {
            let width = KEY_BYTES + if length == header.counts.len() { 4 } else { unigram_width };
            let buckets = header.buckets(*count);
            let table = Table::new(cursor.span(buckets, width)?.start, buckets, width);
            for sample in 0..16 {
                table.probe(cursor.bytes, table.home(key(0, Word(sample))), 0)?;
            }
            tables.push(table);
        }
        Ok(Self { unigrams, unigram_width, tables })
    }

    /// Lays out these n-grams in memory. Their probabilities' signs are flags already.
    pub fn build(unigrams: &[Weights], longer: Vec<HashMap<u64, Weights>>) -> Result<(Mmap, Self)> {
        let mut end = unigrams.len() * 8;
        let place = |ngrams: &HashMap<u64, Weights>| {
            let table = Table::new(end, ngrams.len() * 3 / 2 + 1, KEY_BYTES + 8);
            end = table.end();
            table
        };
        let tables: Vec<Table> = longer.iter().map(place).collect();
        let mut bytes = bytes::zeroed(end)?;
        let write = |bytes: &mut [u8], weights: &Weights| {
            bytes[..4].copy_from_slice(&weights.probability.to_le_bytes());
            bytes[4..8].copy_from_slice(&weights.backoff.to_le_bytes());
        };
        for (bytes, weights) in bytes.chunks_mut(8).zip(unigrams) {
            write(bytes, weights);
        }
        for (table, ngrams) in tables.iter().zip(longer) {
            for (key, weights) in ngrams {
                let (offset, _) = table.probe(&bytes, table.home(key), key)?;
                bytes[offset..][..KEY_BYTES].copy_from_slice(&key.to_le_bytes());
                write(&mut bytes[offset + KEY_BYTES..], &weights);
            }
        }
        Ok((bytes.make_read_only()?, Self { unigrams: 0, unigram_width: 8, tables }))
    }
}

/// For one of the longest n-grams only the probability means anything, and only that is used.
#[inline(always)]
fn entry(bytes: &[u8], offset: usize, key: u64) -> Entry<u64> {
    let flagged = f32_at(bytes, offset).to_bits();
    let probability = f32::from_bits(flagged | SIGN);
    Entry {
        weights: Weights { probability, backoff: f32_at(bytes, offset + 4) },
        longer: (flagged & SIGN == 0).then_some(key),
    }
}

impl Tables for Probing {
    type Node = u64;
    /// A key, and its home bucket.
    type Search = (u64, usize);

    #[inline(always)]
    fn unigram(&self, bytes: &[u8], word: Word) -> Entry<u64> {
        entry(bytes, self.unigrams + word.index() * self.unigram_width, word.0.into())
    }

    #[inline(always)]
    fn start(&self, bytes: &[u8], length: usize, suffix: u64, word: Word) -> (u64, usize) {
        let key = key(suffix, word);
        let home = self.tables[length - 2].home(key);
        prefetch(bytes, home);
        // The search often runs on into the next cache line.
        prefetch(bytes, home + 63);
        (key, home)
    }

    #[inline(always)]
    fn finish(
        &self,
        bytes: &[u8],
        length: usize,
        (key, home): (u64, usize),
    ) -> Result<Option<Entry<u64>>> {
        let (offset, is_found) = self.tables[length - 2].probe(bytes, home, key)?;
        Ok(is_found.then(|| entry(bytes, offset + KEY_BYTES, key)))
    }
}
