//! Counts a very long text an eighth of the hash space at a time, in about three bytes for each n-gram.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::num::NonZeroUsize;

use foldhash::fast::RandomState;

/// Marks an empty bucket and the end of a chain.
const NONE: u32 = u32::MAX;

/// Gives the [levels](super::Repeats::levels) of the runs of `n` symbols, of which there is at least one.
pub fn count<T: Copy + Into<u32>>(
    symbols: &[T],
    n: NonZeroUsize,
    same: impl Fn(usize, usize) -> bool,
) -> Vec<u32> {
    struct Entry {
        position: u32,
        count: u32,
        next: u32,
        /// More bits of the hash, to spare a look at the sequence.
        tag: u32,
    }

    let hashes = hashes(symbols, n);
    let size = (hashes.len() / 8).max(2).next_power_of_two();
    let bucket_of = |hash: u64| (hash << 3 >> (64 - size.ilog2())) as usize;
    let mut buckets = vec![NONE; size];
    let mut entries: Vec<Entry> = Vec::new();
    let mut levels = Vec::new();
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
        for repeats in entries.drain(..).map(|entry| entry.count as usize - 1) {
            levels.resize(levels.len().max(repeats), 0);
            levels[..repeats].iter_mut().for_each(|level| *level += 1);
        }
        buckets.fill(NONE);
    }
    levels
}

/// A rolling hash of each run of `n` symbols. Use the top bits.
fn hashes<T: Copy + Into<u32>>(
    symbols: &[T],
    n: NonZeroUsize,
) -> impl ExactSizeIterator<Item = u64> + Clone {
    // A random base leaves no text that is slow on every run.
    let base = RandomState::default().hash_one(n) | 1;
    let wide = |symbol: T| u64::from(symbol.into());
    let (head, entering) = symbols.split_at(n.get() - 1);
    let (mut hash, weight) = head.iter().fold((0_u64, base), |(hash, weight), &symbol| {
        (hash.wrapping_add(wide(symbol)).wrapping_mul(base), weight.wrapping_mul(base))
    });
    entering.iter().zip(symbols).map(move |(&entering, &leaving)| {
        let full = hash.wrapping_add(wide(entering)).wrapping_mul(base);
        hash = full.wrapping_sub(wide(leaving).wrapping_mul(weight));
        full
    })
}
