//! The trie layout: an array of records for each length.
//!
//! A record holds an n-gram's first word, its weights, and a pointer to the records of the longer
//! n-grams that end with it. Those are sorted by word, and stop where the next record's begin.
//! Unigrams are plain: two floats and a 64-bit pointer.

use super::header::Header;
use super::packed::{Coding, Pointers, bits_at, width_of};
use super::{Entry, Tables, Weights, Word};
use crate::bytes::{Cursor, f32_at, prefetch, u64_at};
use crate::{Result, require};

const UNIGRAM_BYTES: usize = 16;

/// The guesses after which a search falls back on halving, whose worst case is short.
const GUESSES: usize = 6;

/// The records of one length. Positions and widths are in bits.
struct Level {
    start: usize,
    count: usize,
    width: usize,
    /// Each with its position in a record.
    probability: (Coding, usize),
    backoff: (Coding, usize),
    pointers: Pointers,
}

pub struct Trie {
    unigrams: usize,
    words: usize,
    word_width: usize,
    /// From the bigrams up.
    levels: Vec<Level>,
}

/// The records from `first` to before `end`.
#[derive(Clone, Copy)]
pub struct Records {
    first: usize,
    end: usize,
}

impl Records {
    fn new(first: usize, end: usize) -> Option<Self> {
        (first != end).then_some(Self { first, end })
    }

    /// Where the record should be whose word is `rank` of the `words` that these can have. Words
    /// are numbered by their hashes, so they are spread evenly.
    #[inline(always)]
    fn guess(self, rank: usize, words: usize) -> usize {
        let count = self.end.wrapping_sub(self.first);
        self.first.wrapping_add(count.wrapping_mul(rank) / words)
    }
}

impl Trie {
    pub fn read(
        cursor: &mut Cursor<'_>,
        header: &Header,
        is_quantised: bool,
        has_short_pointers: bool,
    ) -> Result<Self> {
        let counts = &header.counts;
        let codings = Coding::read(cursor, counts.len(), is_quantised)?;
        let unigrams = cursor.span(counts[0] + 2, UNIGRAM_BYTES)?.start;
        let word_width = width_of(counts[0]);
        let mut levels = Vec::new();
        for (index, [probability, backoff]) in (1..).zip(codings) {
            // One more record ends the pointers of the last.
            let records = counts[index] + 1;
            let pointers = match counts.get(index + 1) {
                Some(most) if has_short_pointers => Pointers::read(cursor, records, *most)?,
                Some(most) => Pointers::whole(*most),
                None => Pointers::default(),
            };
            let width = word_width + probability.width() + backoff.width() + pointers.width;
            let start = 8 * cursor.span((records * width).div_ceil(8) + 8, 1)?.start;
            let (probability_at, backoff_at) = match is_quantised {
                true => (word_width + backoff.width(), word_width),
                false => (word_width, word_width + probability.width()),
            };
            let (probability, backoff) = ((probability, probability_at), (backoff, backoff_at));
            levels.push(Level {
                start,
                count: counts[index],
                width,
                probability,
                backoff,
                pointers,
            });
        }
        Ok(Self { unigrams, words: counts[0], word_width, levels })
    }

    #[inline(always)]
    fn find(&self, bytes: &[u8], level: &Level, mut left: Records, word: usize) -> Option<usize> {
        // The records that are left have words in `low..high`, and so has the one to be found.
        let (mut low, mut high, mut guesses) = (0, self.words.max(word + 1), 0);
        while left.first < left.end {
            let is_guessing = guesses < GUESSES;
            let record =
                if is_guessing { left.guess(word - low, high - low) } else { left.guess(1, 2) };
            guesses += 1;
            let found = bits_at(bytes, level.start + record * level.width, self.word_width);
            if found == word {
                return Some(record);
            } else if found < word {
                (left.first, low) = (record + 1, found + 1);
            } else {
                (left.end, high) = (record, found);
            }
        }
        None
    }
}

impl Tables for Trie {
    type Node = Records;
    type Search = (Records, Word);

    #[inline(always)]
    fn unigram(&self, bytes: &[u8], word: Word) -> Entry<Records> {
        let at = self.unigrams + word.index() * UNIGRAM_BYTES;
        let pointer = |at: usize| u64_at(bytes, at + 8) as usize;
        Entry {
            weights: Weights { probability: f32_at(bytes, at), backoff: f32_at(bytes, at + 4) },
            longer: Records::new(pointer(at), pointer(at + UNIGRAM_BYTES)),
        }
    }

    #[inline(always)]
    fn start(&self, bytes: &[u8], length: usize, records: Records, word: Word) -> Self::Search {
        let level = &self.levels[length - 2];
        let record = records.guess(word.index(), self.words).min(level.count);
        let offset = (level.start + record * level.width) / 8;
        prefetch(bytes, offset.wrapping_sub(32));
        prefetch(bytes, offset + 32);
        (records, word)
    }

    #[inline(always)]
    fn finish(
        &self,
        bytes: &[u8],
        length: usize,
        (records, word): Self::Search,
    ) -> Result<Option<Entry<Records>>> {
        let level = &self.levels[length - 2];
        let is_inside = records.first < records.end && records.end <= level.count;
        require(is_inside, "a pointer leads out of its table")?;
        Ok(self.find(bytes, level, records, word.index()).map(|record| {
            let start = |record: usize| level.start + record * level.width;
            let weight = |(coding, at): &(Coding, usize)| coding.decode(bytes, start(record) + at);
            let pointer = |record: usize| {
                level.pointers.decode(bytes, record, start(record + 1) - level.pointers.width)
            };
            let (probability, backoff) = (weight(&level.probability), weight(&level.backoff));
            let longer = Records::new(pointer(record), pointer(record + 1));
            Entry { weights: Weights { probability, backoff }, longer }
        }))
    }
}
