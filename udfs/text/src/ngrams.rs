//! Counts the n-grams of a sequence that occur more than once, exactly.
//!
//! A hash map would pay a probe and a mispredicted branch for every n-gram, though most occur
//! once. Here a first pass without branches chains each position to the last one in its bucket.
//! The table is sparse, so most positions find their bucket empty and are never compared.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::num::NonZeroUsize;

use dj_sql_core::OperatorError;
use foldhash::fast::RandomState;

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
    /// For each bucket, the last position in it.
    buckets: Vec<u32>,
    /// For each position, the one before it in its bucket.
    earlier: Vec<u32>,
    /// The positions that found their bucket taken.
    suspects: Vec<u32>,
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
        let size = (total * 4).min(1 << 17).max(total).next_power_of_two();
        let shift = 64 - size.ilog2();
        let buckets = first(&mut self.buckets, size);
        let earlier = first(&mut self.earlier, total);
        let suspects = first(&mut self.suspects, total);
        let repeats = first(&mut self.repeats, total);
        buckets.fill(NONE);
        repeats.fill(0);

        let mut found = 0;
        for (position, (hash, earlier)) in hashes.zip(earlier.iter_mut()).enumerate() {
            let last = std::mem::replace(&mut buckets[(hash >> shift) as usize], position as u32);
            *earlier = last;
            suspects[found] = position as u32;
            found += usize::from(last != NONE);
        }
        let suspects = &mut suspects[..found];

        for &position in &*suspects {
            let position = position as usize;
            let mut link = position;
            while earlier[link] != NONE {
                let other = earlier[link] as usize;
                if same(position, other) {
                    repeats[position] = std::mem::take(&mut repeats[other]) + 1;
                    // A chain then holds each n-gram once, however often it occurs.
                    earlier[link] = earlier[other];
                    break;
                }
                link = other;
            }
        }

        let mut kept = 0;
        for index in 0..suspects.len() {
            let repeats = repeats[suspects[index] as usize];
            suspects[kept] = repeats + 1;
            kept += usize::from(repeats > 0);
        }
        suspects[..kept].to_vec()
    }
}

/// The first `len` items of `table`, which grows if it must.
fn first(table: &mut Vec<u32>, len: usize) -> &mut [u32] {
    if table.len() < len {
        table.resize(len, 0);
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
    let shift = 64 - size.ilog2();
    let (mut buckets, mut entries, mut counts) = (vec![NONE; size], Vec::new(), Vec::new());
    for part in 0..8 {
        for (position, hash) in hashes.clone().enumerate().filter(|(_, hash)| hash >> 61 == part) {
            let (bucket, tag) = (&mut buckets[(hash << 3 >> shift) as usize], (hash >> 8) as u32);
            let mut index = *bucket;
            loop {
                let Some(entry): Option<&mut Entry> = entries.get_mut(index as usize) else {
                    let next = std::mem::replace(bucket, entries.len() as u32);
                    entries.push(Entry { position: position as u32, count: 1, next, tag });
                    break;
                };
                if entry.tag == tag && same(position, entry.position as usize) {
                    entry.count += 1;
                    break;
                }
                index = entry.next;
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
}
