//! From words to rows of the input matrix: first a row for each known word, then the buckets.

use std::hash::BuildHasher;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::header::Header;
use crate::bytes::Cursor;
use crate::{Error, Result, require};

/// The word that ends every text.
pub const END: &[u8] = b"</s>";

/// A file does not record the prefix that it was trained with, so fastText assumes this one.
const LABEL_PREFIX: &[u8] = b"__label__";

/// After its spelling an entry has a NUL, a 64-bit count and a byte that is 1 for a label.
const ENTRY_TAIL: usize = 10;

const FNV_START: u32 = 2_166_136_261;
const VACANT: u32 = u32::MAX;

/// One step of FNV-1a. fastText extends the byte's sign.
#[inline(always)]
fn fnv(hash: u32, byte: u8) -> u32 {
    (hash ^ byte as i8 as u32).wrapping_mul(16_777_619)
}

pub struct Dictionary {
    pub labels: Vec<String>,
    /// How often each label came in training.
    pub label_counts: Vec<i64>,
    words: u32,
    /// Where each entry starts in the file, words before labels, and where the last one ends.
    starts: Vec<usize>,
    /// A hash table of indices into `starts`. Millions of words then load without being copied.
    slots: Vec<u32>,
    hasher: RandomState,
    buckets: Option<NonZeroU32>,
    /// In a pruned model, the new numbers of the buckets that are left.
    kept: Option<HashMap<u32, u32>>,
    word_ngram: usize,
    char_ngrams: RangeInclusive<usize>,
}

impl Dictionary {
    pub fn read(cursor: &mut Cursor<'_>, header: &Header) -> Result<Self> {
        let (entries, words, labels) = (cursor.count32()?, cursor.count32()?, cursor.count32()?);
        require(labels > 0 && entries == words + labels, "its words and labels do not add up")?;
        let (_tokens, kept) = (cursor.i64()?, cursor.i64()?);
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
        let mut read_pair = |_| Ok((cursor.count32()? as u32, cursor.count32()? as u32));
        let kept = (kept >= 0).then(|| (0..kept).map(&mut read_pair).collect::<Result<_>>());
        let mut dictionary = Self {
            labels,
            label_counts,
            words: words as u32,
            starts,
            slots: vec![VACANT; (2 * entries).next_power_of_two()],
            hasher: RandomState::default(),
            buckets: NonZeroU32::new(header.buckets),
            kept: kept.transpose()?,
            word_ngram: header.word_ngram,
            char_ngrams: header.char_ngrams.clone(),
        };
        for entry in 0..entries as u32 {
            let slot = dictionary.slot(cursor.bytes, dictionary.spelling(cursor.bytes, entry));
            dictionary.slots[slot] = entry;
        }
        Ok(dictionary)
    }

    /// The number of rows that it refers to.
    pub fn rows(&self) -> usize {
        let buckets = match &self.kept {
            Some(kept) => kept.values().max().map_or(0, |last| last + 1),
            None => self.buckets.map_or(0, NonZeroU32::get),
        };
        self.words as usize + buckets as usize
    }

    pub fn has_word_ngrams(&self) -> bool {
        self.word_ngram > 1
    }

    /// Calls `visit` with the rows of a word and of its character n-grams, some at a time, and
    /// returns its hash. A label in the text has neither.
    pub fn rows_of_word(
        &self,
        bytes: &[u8],
        word: &[u8],
        visit: &mut dyn FnMut(&[u32]),
    ) -> Option<u32> {
        match self.slots[self.slot(bytes, word)] {
            entry if entry < self.words => visit(&[entry]),
            VACANT if !word.starts_with(LABEL_PREFIX) => {}
            _ => return None,
        }
        if let Some(buckets) = self.buckets.filter(|_| word != END) {
            self.rows_of_char_ngrams(word, buckets, visit);
        }
        Some(word.iter().copied().fold(FNV_START, fnv))
    }

    /// Calls `visit` with the row of each run of words, given the words' hashes.
    pub fn rows_of_word_ngrams(&self, hashes: &[u32], mut visit: impl FnMut(u32)) {
        let Some(buckets) = self.buckets else { return };
        // Here too fastText extends the sign.
        let widen = |hash: &u32| *hash as i32 as u64;
        for (first, hash) in hashes.iter().enumerate() {
            let mut hash = widen(hash);
            for next in hashes[first..].iter().take(self.word_ngram).skip(1) {
                hash = hash.wrapping_mul(116_049_371).wrapping_add(widen(next));
                if let Some(row) = self.row_of_bucket((hash % u64::from(buckets.get())) as u32) {
                    visit(row);
                }
            }
        }
    }

    /// The n-grams are those of `<word>`, by start and then by length, less the lone brackets.
    fn rows_of_char_ngrams(&self, word: &[u8], buckets: NonZeroU32, visit: &mut dyn FnMut(&[u32])) {
        let (shortest, longest) = (*self.char_ngrams.start(), *self.char_ngrams.end());
        if shortest > longest {
            return;
        }
        let is_inside_char = |at: usize| word.get(at).is_some_and(|byte| byte & 0xc0 == 0x80);
        let (mut rows, mut count) = ([0; 64], 0);
        let mut emit = |hash: u32| {
            if let Some(row) = self.row_of_bucket(hash % buckets) {
                rows[count] = row;
                count += 1;
                if count == rows.len() {
                    visit(&rows[..std::mem::take(&mut count)]);
                }
            }
        };
        let from_bracket = (fnv(FNV_START, b'<'), 0, 1);
        let from_chars = (0..word.len()).filter(|at| !is_inside_char(*at));
        for (mut hash, mut at, mut length) in
            [from_bracket].into_iter().chain(from_chars.map(|at| (FNV_START, at, 0)))
        {
            while length < longest && at <= word.len() {
                hash = fnv(hash, word.get(at).copied().unwrap_or(b'>'));
                at += 1;
                if !is_inside_char(at) {
                    length += 1;
                    if length >= shortest {
                        emit(hash);
                    }
                }
            }
        }
        visit(&rows[..count]);
    }

    #[inline(always)]
    fn row_of_bucket(&self, bucket: u32) -> Option<u32> {
        let bucket = match &self.kept {
            Some(kept) => *kept.get(&bucket)?,
            None => bucket,
        };
        Some(self.words + bucket)
    }

    fn spelling<'a>(&self, bytes: &'a [u8], entry: u32) -> &'a [u8] {
        &bytes[self.starts[entry as usize]..self.starts[entry as usize + 1] - ENTRY_TAIL]
    }

    /// The slot that has this word, or the vacant one where it belongs.
    fn slot(&self, bytes: &[u8], word: &[u8]) -> usize {
        let mask = self.slots.len() - 1;
        let mut slot = self.hasher.hash_one(word) as usize & mask;
        while self.slots[slot] != VACANT && self.spelling(bytes, self.slots[slot]) != word {
            slot = (slot + 1) & mask;
        }
        slot
    }
}
