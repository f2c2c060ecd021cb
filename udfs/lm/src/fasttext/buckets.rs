//! From n-grams to rows of the input matrix, by way of their hashes.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::header::Header;
use crate::Result;
use crate::bytes::Cursor;

/// Takes rows, some at a time.
pub type Visit<'a> = &'a mut dyn FnMut(&[u32]);

const FNV_START: u32 = 2_166_136_261;
const BATCH: usize = 64;

/// As many bits as a model has buckets by default.
const SIEVE_WORDS: usize = 1 << 15;

/// One step of FNV-1a. fastText extends the byte's sign.
#[inline(always)]
fn fnv(hash: u32, byte: u8) -> u32 {
    (hash ^ byte as i8 as u32).wrapping_mul(16_777_619)
}

/// What word n-grams are hashed from.
pub fn word_hash(word: &[u8]) -> u32 {
    word.iter().copied().fold(FNV_START, fnv)
}

/// The buckets that are left in a pruned model.
struct Kept {
    /// Their new numbers.
    numbers: HashMap<u32, u32>,
    /// A bit for each, which rules out most of the others without a branch.
    sieve: Vec<u64>,
}

pub struct Buckets {
    count: NonZeroU32,
    first_row: u32,
    kept: Option<Kept>,
    word_ngram: usize,
    char_ngrams: RangeInclusive<usize>,
}

impl Buckets {
    /// Reads `kept` pairs of an old number and a new one. A model that is not pruned has -1.
    pub fn read(
        cursor: &mut Cursor<'_>,
        header: &Header,
        first_row: u32,
        kept: i64,
    ) -> Result<Option<Self>> {
        let read_pair = |_| Ok((cursor.count32()? as u32, cursor.count32()? as u32));
        let numbers: HashMap<u32, u32> = (0..kept).map(read_pair).collect::<Result<_>>()?;
        let kept = (kept >= 0).then(|| {
            let mut sieve = vec![0; SIEVE_WORDS];
            for bucket in numbers.keys() {
                sieve[*bucket as usize / 64 % SIEVE_WORDS] |= 1 << (bucket % 64);
            }
            Kept { numbers, sieve }
        });
        let (word_ngram, char_ngrams) = (header.word_ngram, header.char_ngrams.clone());
        let count = NonZeroU32::new(header.buckets);
        Ok(count.map(|count| Self { count, first_row, kept, word_ngram, char_ngrams }))
    }

    /// The number of rows that they refer to.
    pub fn rows(&self) -> usize {
        match &self.kept {
            Some(kept) => kept.numbers.values().max().map_or(0, |last| *last as usize + 1),
            None => self.count.get() as usize,
        }
    }

    pub fn have_word_ngrams(&self) -> bool {
        self.word_ngram > 1
    }

    /// The rows of each run of words, given the words' hashes.
    pub fn word_ngrams(&self, hashes: &[u32], visit: Visit<'_>) {
        let mut batch = Batch::new(self, visit);
        // Here too fastText extends the sign.
        let widen = |hash: &u32| *hash as i32 as u64;
        for (first, hash) in hashes.iter().enumerate() {
            let mut hash = widen(hash);
            for next in hashes[first..].iter().take(self.word_ngram).skip(1) {
                hash = hash.wrapping_mul(116_049_371).wrapping_add(widen(next));
                batch.push((hash % u64::from(self.count.get())) as u32);
            }
        }
        batch.flush();
    }

    /// The rows of the n-grams of `<word>`, by start and then by length, less the lone brackets.
    pub fn char_ngrams(&self, word: &[u8], visit: Visit<'_>) {
        let (shortest, longest) = (*self.char_ngrams.start(), *self.char_ngrams.end());
        if shortest > longest {
            return;
        }
        let mut batch = Batch::new(self, visit);
        let is_inside_char = |at: usize| word.get(at).is_some_and(|byte| byte & 0xc0 == 0x80);
        let mut extend = |mut hash: u32, mut at: usize, mut length: usize| {
            while length < longest && at <= word.len() {
                hash = fnv(hash, word.get(at).copied().unwrap_or(b'>'));
                at += 1;
                if !is_inside_char(at) {
                    length += 1;
                    if length >= shortest {
                        batch.push(hash % self.count);
                    }
                }
            }
        };
        extend(fnv(FNV_START, b'<'), 0, 1);
        (0..word.len()).filter(|at| !is_inside_char(*at)).for_each(|at| extend(FNV_START, at, 0));
        batch.flush();
    }
}

/// Buckets that are still to be turned into rows.
struct Batch<'a> {
    owner: &'a Buckets,
    visit: Visit<'a>,
    buckets: [u32; BATCH],
    count: usize,
}

impl<'a> Batch<'a> {
    fn new(owner: &'a Buckets, visit: Visit<'a>) -> Self {
        Self { owner, visit, buckets: [0; BATCH], count: 0 }
    }

    #[inline(always)]
    fn push(&mut self, bucket: u32) {
        self.buckets[self.count] = bucket;
        self.count += 1;
        if self.count == BATCH {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let mut rows = &mut self.buckets[..std::mem::take(&mut self.count)];
        if let Some(Kept { numbers, sieve }) = &self.owner.kept {
            let passes = |it: u32| sieve[it as usize / 64 % SIEVE_WORDS] >> (it % 64) & 1 == 1;
            rows = retain(rows, |bucket| (bucket, passes(bucket)));
            rows = retain(rows, |it| numbers.get(&it).map_or((0, false), |number| (*number, true)));
        }
        rows.iter_mut().for_each(|row| *row += self.owner.first_row);
        (self.visit)(rows);
    }
}

/// Replaces each value, and moves those that are to stay to the front.
#[inline(always)]
fn retain(values: &mut [u32], replace: impl Fn(u32) -> (u32, bool)) -> &mut [u32] {
    let mut count = 0;
    for index in 0..values.len() {
        let (value, stays) = replace(values[index]);
        values[count] = value;
        count += usize::from(stays);
    }
    &mut values[..count]
}
