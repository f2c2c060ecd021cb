//! Counts the n-grams of a sequence that occur more than once, exactly.
//!
//! A hash map would pay a probe and a mispredicted branch for every n-gram, though most occur
//! once. Here a first pass without branches chains each position to the last one in its bucket.
//! The table is sparse, so most positions find their bucket empty and are never compared.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::hint::black_box;
use std::num::NonZeroUsize;

use dj_sql_core::OperatorError;
use foldhash::fast::RandomState;

use crate::scan;

/// Beyond this many n-grams, saving memory matters more than saving time.
const MOST_CHAINED: usize = 1 << 21;
/// A thread keeps its tables for the next text unless they grew for more n-grams than this.
const MOST_RETAINED: usize = 1 << 18;
/// Marks an empty bucket and the end of a chain.
const NONE: u32 = u32::MAX;

/// How often the n-grams of a sequence occur.
#[derive(Debug, Default)]
pub struct Repeats {
    /// The number of n-grams, repeats included.
    pub total: usize,
    /// The count of each n-gram that occurs more than once, in no order.
    pub counts: Vec<u32>,
}

impl Repeats {
    /// Counts the runs of `n` symbols. `same` says whether the runs at two positions are equal; it
    /// may tell apart runs whose symbols are equal, so symbols can be hashes.
    pub fn count<T: Copy + Into<u64>>(
        symbols: &[T],
        n: NonZeroUsize,
        same: impl Fn(usize, usize) -> bool,
    ) -> Result<Self, OperatorError> {
        thread_local!(static CHAINS: RefCell<Chains> = RefCell::default());

        let total = symbols.len().saturating_sub(n.get() - 1);
        let counts = match total {
            0 | 1 => Vec::new(),
            2..=MOST_RETAINED => {
                CHAINS.with_borrow_mut(|chains| chains.count(hashes(symbols, n), same))
            }
            _ if total <= MOST_CHAINED => Chains::default().count(hashes(symbols, n), same),
            _ if total < NONE as usize => count_in_parts(hashes(symbols, n), same),
            _ => return Err(OperatorError::new("the text is too long to count its repetitions")),
        };
        Ok(Self { total, counts })
    }

    /// The number of n-grams that are equal to some other.
    pub fn repeated(&self) -> usize {
        self.counts.iter().map(|&count| count as usize).sum()
    }

    /// The number of different n-grams.
    pub fn distinct(&self) -> usize {
        self.total - self.repeated() + self.counts.len()
    }
}

/// A rolling hash of each run of `n` symbols, of which there is at least one. Use the top bits.
fn hashes<T: Copy + Into<u64>>(
    symbols: &[T],
    n: NonZeroUsize,
) -> impl ExactSizeIterator<Item = u64> + Clone {
    // A random base leaves no text that is slow on every run.
    let base = RandomState::default().hash_one(n) | 1;
    let (head, entering) = symbols.split_at(n.get() - 1);
    let (mut hash, weight) = head.iter().fold((0_u64, base), |(hash, weight), &symbol| {
        (hash.wrapping_add(symbol.into()).wrapping_mul(base), weight.wrapping_mul(base))
    });
    entering.iter().zip(symbols).map(move |(&entering, &leaving)| {
        let full = hash.wrapping_add(entering.into()).wrapping_mul(base);
        hash = full.wrapping_sub(leaving.into().wrapping_mul(weight));
        full
    })
}

#[derive(Default)]
struct Chains {
    /// For each bucket, the last position in it. Positions count on from text to text, so the
    /// table needs no clearing.
    buckets: Vec<i32>,
    /// The last position of the texts so far.
    last: i32,
    /// For each position of this text, the one before it in its bucket. Negative if there is none.
    earlier: Vec<i32>,
    /// For the latest position of each n-gram, how often it occurred before. Zero elsewhere.
    repeats: Vec<u32>,
}

impl Chains {
    fn count(
        &mut self,
        hashes: impl ExactSizeIterator<Item = u64>,
        same: impl Fn(usize, usize) -> bool,
    ) -> Vec<u32> {
        let total = hashes.len();
        // Sparse enough to spare most comparisons, until the table would outgrow the cache.
        let size = (total * 8).min(1 << 17).max(total).next_power_of_two();
        let shift = 64 - size.ilog2();
        if self.last.checked_add(total as i32).is_none() {
            self.buckets.fill(0);
            self.last = 0;
        }
        let start = self.last + 1;
        self.last += total as i32;
        let buckets = first(&mut self.buckets, size);
        let earlier = first(&mut self.earlier, total.next_multiple_of(64));
        let repeats = first(&mut self.repeats, total.next_multiple_of(64));
        earlier[total..].fill(-1);
        repeats.fill(0);

        // No address here depends on a load from the table, so many loads are under way at once.
        for (position, (hash, earlier)) in hashes.zip(earlier.iter_mut()).enumerate() {
            let bucket = &mut buckets[(hash >> shift) as usize];
            *earlier = std::mem::replace(bucket, start + position as i32) - start;
        }

        let mut matches = 0;
        for block in 0..earlier.len() / 64 {
            for index in scan::bits(which(&earlier.as_chunks().0[block], |link| link >= 0)) {
                let position = block * 64 + index;
                let mut link = position;
                while earlier[link] >= 0 {
                    let other = earlier[link] as usize;
                    if same(position, other) {
                        repeats[position] = std::mem::take(&mut repeats[other]) + 1;
                        // A chain then holds each n-gram once, however often it occurs.
                        earlier[link] = earlier[other];
                        matches += 1;
                        break;
                    }
                    link = other;
                }
            }
        }

        let mut counts = Vec::with_capacity(matches);
        for block in repeats.as_chunks().0 {
            counts
                .extend(scan::bits(which(block, |count| count != 0)).map(|index| block[index] + 1));
        }
        counts
    }
}

/// A bit for each item that is `wanted`.
#[inline(always)]
fn which<T: Copy>(block: &[T; 64], wanted: impl Fn(T) -> bool) -> u64 {
    scan::pack(&std::array::from_fn::<_, 64, _>(|index| u8::from(wanted(block[index]))))
}

/// The first `len` items of `table`, which grows if it must.
fn first<T: Copy + Default>(table: &mut Vec<T>, len: usize) -> &mut [T] {
    if table.len() < len {
        table.resize(len, T::default());
    }
    &mut table[..len]
}

/// Counts an eighth of the hash space at a time, in about three bytes for each n-gram.
fn count_in_parts(
    hashes: impl ExactSizeIterator<Item = u64> + Clone,
    same: impl Fn(usize, usize) -> bool,
) -> Vec<u32> {
    struct Entry {
        position: u32,
        count: u32,
        next: u32,
        /// More bits of the hash, to spare a look at the sequence.
        tag: u32,
    }

    let size = (hashes.len() / 8).max(2).next_power_of_two();
    let bucket_of = |hash: u64| (hash << 3 >> (64 - size.ilog2())) as usize;
    let mut buckets = vec![NONE; size];
    let mut entries: Vec<Entry> = Vec::new();
    let mut counts = Vec::new();
    let mut batch = [(0, 0); 256];
    for part in 0..8 {
        let mut hashes = hashes.clone().enumerate();
        while hashes.len() > 0 {
            let mut len = 0;
            for (position, hash) in hashes.by_ref().take(batch.len()) {
                batch[len] = (position, hash);
                len += usize::from(hash >> 61 == part);
            }
            // Reading ahead lets the cache misses of a batch overlap.
            for &(_, hash) in &batch[..len] {
                let last = entries.len().saturating_sub(1);
                let first = (buckets[bucket_of(hash)] as usize).min(last);
                black_box(entries.get(first).map(|entry| entry.next));
            }
            for &(position, hash) in &batch[..len] {
                let (bucket, tag) = (&mut buckets[bucket_of(hash)], (hash >> 8) as u32);
                let mut index = *bucket as usize;
                while let Some(entry) = entries.get(index)
                    && !(entry.tag == tag && same(position, entry.position as usize))
                {
                    index = entry.next as usize;
                }
                if let Some(entry) = entries.get_mut(index) {
                    entry.count += 1;
                } else {
                    let next = std::mem::replace(bucket, entries.len() as u32);
                    entries.push(Entry { position: position as u32, count: 1, next, tag });
                }
            }
        }
        counts.extend(entries.drain(..).map(|entry| entry.count).filter(|&count| count > 1));
        buckets.fill(NONE);
    }
    counts
}

/// The count of every run of `n` items, largest first.
#[cfg(test)]
pub fn plain_counts<T: Ord>(items: &[T], n: usize) -> Vec<u32> {
    let mut counts = std::collections::BTreeMap::new();
    items.windows(n).for_each(|run| *counts.entry(run).or_insert(0) += 1);
    let mut counts: Vec<u32> = counts.into_values().collect();
    counts.sort_by(|a, b| b.cmp(a));
    counts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::for_texts;

    #[test]
    fn both_methods_are_exact_even_when_all_hashes_collide() {
        for_texts(&["a", "b", "c", "abab", "aaaaaa"], 20, |text| {
            let bytes = text.as_bytes();
            for n in [1, 3, 7].into_iter().filter(|&n| n < bytes.len()) {
                let mut plain = plain_counts(bytes, n);
                plain.retain(|&count| count > 1);
                let same = |a: usize, b: usize| bytes[a..a + n] == bytes[b..b + n];
                for symbols in [bytes, &vec![0; bytes.len()]] {
                    let hashes = hashes(symbols, NonZeroUsize::new(n).unwrap());
                    let chained = Chains::default().count(hashes.clone(), same);
                    for mut counts in [chained, count_in_parts(hashes, same)] {
                        counts.sort_by(|a, b| b.cmp(a));
                        assert_eq!(counts, plain);
                    }
                }
            }
        });
    }

    #[test]
    fn an_earlier_text_leaves_no_trace_even_when_positions_start_again() {
        let text = b"abcabcab";
        for room in 0..20 {
            let mut chains = Chains { last: i32::MAX - room, ..Chains::default() };
            for _ in 0..4 {
                let mut counts =
                    chains.count(hashes(text, NonZeroUsize::MIN), |a, b| text[a] == text[b]);
                counts.sort();
                assert_eq!(counts, [2, 3, 3]);
            }
        }
    }
}
