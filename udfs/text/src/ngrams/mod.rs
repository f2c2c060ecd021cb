//! Counts the n-grams of a sequence that occur more than once, exactly.

mod chains;
mod parts;

use std::cell::RefCell;
use std::num::NonZeroUsize;

use dj_sql_core::OperatorError;

use chains::Chains;

/// Beyond this many symbols, saving memory matters more than saving time.
const MOST_CHAINED: usize = 1 << 21;
/// A thread keeps its tables for the next text unless they grew for more symbols than this.
const MOST_RETAINED: usize = 1 << 18;

/// How often the n-grams of a sequence occur.
#[derive(Debug)]
pub struct Repeats {
    /// The number of n-grams, repeats included.
    pub total: usize,
    /// How many different ones occur at least twice, at least three times, and so on.
    levels: Vec<u32>,
}

impl Repeats {
    /// Counts the runs of `n` symbols. `same` says whether the runs at two positions are equal; it
    /// may tell apart runs whose symbols are equal, so symbols can be hashes.
    pub fn count<T: Copy + Into<u32>>(
        symbols: &[T],
        n: NonZeroUsize,
        same: impl Fn(usize, usize) -> bool,
    ) -> Result<Self, OperatorError> {
        thread_local! {
            static SHORT: RefCell<Chains<u16>> = RefCell::default();
            static LONG: RefCell<Chains<u32>> = RefCell::default();
        }

        let (total, length) = (symbols.len().saturating_sub(n.get() - 1), symbols.len());
        let levels = if total < 2 {
            Vec::new()
        } else if length <= u16::MAX.into() {
            SHORT.with_borrow_mut(|chains| chains.count(symbols, n, same))
        } else if length <= MOST_RETAINED {
            LONG.with_borrow_mut(|chains| chains.count(symbols, n, same))
        } else if length <= MOST_CHAINED {
            Chains::<u32>::default().count(symbols, n, same)
        } else if total < u32::MAX as usize {
            parts::count(symbols, n, same)
        } else {
            return Err(OperatorError::new("the text is too long to count its repetitions"));
        };
        Ok(Self { total, levels })
    }

    /// All occurrences of the `top` most frequent n-grams that occur more than once.
    pub fn repeated(&self, top: usize) -> usize {
        let levels = self.levels.first().into_iter().chain(&self.levels);
        levels.map(|&count| top.min(count as usize)).sum()
    }

    /// The number of different n-grams.
    pub fn distinct(&self) -> usize {
        self.total - self.levels.iter().map(|&count| count as usize).sum::<usize>()
    }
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

    fn plain_levels(bytes: &[u8], n: usize) -> Vec<u32> {
        let counts = plain_counts(bytes, n);
        (2..=counts[0])
            .map(|least| counts.partition_point(|&count| count >= least) as u32)
            .collect()
    }

    #[test]
    fn all_methods_are_exact_even_when_all_hashes_collide() {
        let chains = RefCell::new((Chains::<u16>::default(), Chains::<u32>::default()));
        for_texts(&["a", "b", "c", "abab", "aaaaaa"], 40, |text| {
            let (bytes, (short, long)) = (text.as_bytes(), &mut *chains.borrow_mut());
            for n in [1, 3, 7].into_iter().filter(|&n| n < bytes.len()) {
                let same = |a: usize, b: usize| bytes[a..a + n] == bytes[b..b + n];
                let (plain, n) = (plain_levels(bytes, n), NonZeroUsize::new(n).unwrap());
                for symbols in [bytes, &vec![0; bytes.len()]] {
                    assert_eq!(short.count(symbols, n, same), plain);
                    assert_eq!(long.count(symbols, n, same), plain);
                    assert_eq!(parts::count(symbols, n, same), plain);
                }
            }
        });
    }

    #[test]
    fn an_earlier_text_leaves_no_trace_even_when_positions_start_again() {
        for length in [65_535, 9, 65_526, 1, 2, 30_000, 30_000, 30_000, 65_536, 70_000] {
            for (period, n) in [(1, 1), (251, 1), (251, 10)] {
                let bytes = Vec::from_iter((0..length).map(|at: usize| (at % period) as u8));
                let same = |a: usize, b: usize| bytes[a..a + n] == bytes[b..b + n];
                let repeats = Repeats::count(&bytes, n.try_into().unwrap(), same).unwrap();
                assert_eq!(repeats.distinct(), period.min(repeats.total), "{length} {period} {n}");
            }
        }
    }
}
