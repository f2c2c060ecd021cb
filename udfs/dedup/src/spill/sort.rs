//! Sorts a bucket of any size, by splitting it on its highest varying bits until it fits in cache.

use std::io;
use std::mem::replace;

use super::buckets::{Bucket, Buckets, Digit};
use super::{List, nested};

/// The most bytes that are sorted without being split further.
const CACHE: usize = 1 << 20;

type Visit<'a, const N: usize> = &'a mut dyn FnMut(&[[u64; N]]) -> io::Result<()>;

impl<const N: usize> Buckets<N> {
    /// Empties a bucket, and visits its records in order. Equal ones may be visited as one.
    pub fn drain_sorted(
        &self,
        index: usize,
        memory: usize,
        mut visit: impl FnMut([u64; N]) -> io::Result<()>,
    ) -> io::Result<()> {
        self.sort(self.take(index), memory, &mut |run| run.iter().copied().try_for_each(&mut visit))
    }

    /// Does so for each bucket in turn.
    pub fn drain_all_sorted(
        &self,
        memory: usize,
        mut visit: impl FnMut([u64; N]) -> io::Result<()>,
    ) -> io::Result<()> {
        (0..self.count()).try_for_each(|index| self.drain_sorted(index, memory, &mut visit))
    }

    /// Empties a bucket, and visits each run of two or more records that have the same `key`, which
    /// must be their leading bits. A run has what `member` makes of each record, in order.
    pub fn drain_groups<K: PartialEq, const M: usize>(
        &self,
        index: usize,
        memory: usize,
        key: impl Fn([u64; N]) -> K,
        member: impl Fn([u64; N]) -> [u64; M],
        mut visit: impl FnMut(&List<M>) -> io::Result<()>,
    ) -> io::Result<()> {
        let (mut group, mut first) = (List::new(&self.scratch, memory / 4), None);
        self.drain_sorted(index, memory / 4 * 3, |record| {
            if let Some(first) = first.filter(|&first| key(first) == key(record)) {
                if group.is_empty() {
                    group.push(member(first))?;
                }
                return group.push(member(record));
            }
            first = Some(record);
            if !group.is_empty() {
                visit(&group)?;
                group.clear();
            }
            Ok(())
        })?;
        if group.is_empty() { Ok(()) } else { visit(&group) }
    }

    fn sort(&self, bucket: Bucket<N>, memory: usize, visit: Visit<N>) -> io::Result<()> {
        let Some((sample, varying)) = bucket.spread else { return Ok(()) };
        let leaf = ((memory / 3).min(CACHE) / (N * 8)).max(4);
        let bits = if bucket.len <= leaf {
            bucket.len.ilog2() + 1
        } else {
            ((bucket.len / leaf).ilog2() + 3).min(Self::widest_digit(memory))
        };
        let Some(digit) = Digit::leading(&varying, bits) else { return visit(&[sample]) };
        let mut dealt = Vec::new();
        if bucket.len <= leaf {
            let mut records = Vec::with_capacity(bucket.len);
            self.pages(&bucket, |page| {
                records.extend_from_slice(page);
                Ok(())
            })?;
            let mut start = 0;
            for end in digit.deal(&records, &mut dealt) {
                dealt[replace(&mut start, end) as usize..end as usize].sort_unstable();
            }
            drop((bucket, records));
            return visit(&dealt);
        }
        let parts = Self::by_digit(&self.scratch, memory / 3 * 2, digit);
        self.pages(&bucket, |page| parts.extend(page, &mut dealt))?;
        drop((bucket, dealt));
        (0..parts.count()).try_for_each(|part| parts.sort(parts.take(part), nested(memory), visit))
    }
}
