//! Counts n-grams in tables that stay in the cache.
//!
//! A map would pay a probe and a mispredicted branch for every n-gram, though most occur once. Here
//! a first pass without branches chains each position to the last one in its bucket. The table is
//! sparse, so most positions find their bucket empty and are never compared.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;
use std::num::NonZeroUsize;

use foldhash::fast::RandomState;

use crate::scan;

/// The buckets for each n-gram, up to [`Lane::BUCKETS`].
const SPARSENESS: usize = 16;

/// What holds a hash or a position. With 16 bits, a vector takes twice as many, and so does the cache.
pub trait Lane: Copy + Default + Ord {
    const BITS: u32;
    /// A larger table would outgrow the cache, so it is only for a text with more n-grams than this.
    const BUCKETS: usize;

    /// The low bits of `value`.
    fn of(value: usize) -> Self;
    fn get(self) -> usize;
}

impl Lane for u16 {
    const BITS: u32 = 16;
    const BUCKETS: usize = 1 << 16;

    fn of(value: usize) -> Self {
        value as Self
    }

    fn get(self) -> usize {
        self.into()
    }
}

impl Lane for u32 {
    const BITS: u32 = 32;
    const BUCKETS: usize = 1 << 18;

    fn of(value: usize) -> Self {
        value as Self
    }

    fn get(self) -> usize {
        self as usize
    }
}

#[derive(Default)]
pub struct Chains<L> {
    /// For each bucket, the last position in it. Positions count on from text to text, starting
    /// at 1, so the table needs clearing only when they run out.
    buckets: Vec<L>,
    /// The last position of the texts so far.
    last: usize,
    /// Room for two values for each position.
    buffers: [Vec<L>; 2],
    /// All zero between texts.
    levels: Vec<u32>,
}

impl<L: Lane> Chains<L> {
    /// Gives the [levels](super::Repeats::levels) of the runs of `n` symbols, of which there is at
    /// least one. The number of symbols must fit in `L`.
    pub fn count<T: Copy + Into<u32>>(
        &mut self,
        symbols: &[T],
        n: NonZeroUsize,
        same: impl Fn(usize, usize) -> bool,
    ) -> Vec<u32> {
        let total = symbols.len() + 1 - n.get();
        let size = (total * SPARSENESS).min(L::BUCKETS).max(total).next_power_of_two();
        if L::of(self.last + total).get() != self.last + total {
            self.buckets.fill(L::default());
            self.last = 0;
        }
        let before = self.last;
        self.last += total;
        scan::widely!(move || {
            let (links, depths) = hash(symbols, n.get(), size.ilog2(), &mut self.buffers);
            // With all that a `u16` can reach, its bounds need no check.
            link(&mut links[..total], first(&mut self.buckets, size.max(L::BUCKETS)), before);
            let padded = total.next_multiple_of(64);
            links[total..padded].fill(L::default());
            let levels = first(&mut self.levels, total + 1);
            compare(&links[..padded], before, &mut depths[..padded], levels, same);
            levels[0] = 0;
            levels[1..].iter_mut().map(std::mem::take).take_while(|count| *count > 0).collect()
        })
    }
}

/// A hash of `bits` bits for each run of `n` symbols, and the other buffer. Each round joins the
/// hashes of two runs, so unlike a rolling hash it has no step that waits for the one before.
#[inline(always)]
fn hash<'a, L: Lane, T: Copy + Into<u32>>(
    symbols: &[T],
    n: usize,
    bits: u32,
    [a, b]: &'a mut [Vec<L>; 2],
) -> (&'a mut [L], &'a mut [L]) {
    // The rounds work on whole blocks, and what they make of the padding is never read.
    let padded = symbols.len().next_multiple_of(64);
    let (mut hashes, mut spare) = (first(a, padded + 64), first(b, padded + 64));
    // Random factors leave no text that is slow on every run.
    let state = RandomState::default();
    let factor = |round: usize| state.hash_one(round) as usize | 1;
    let mixer = factor(0) as u32;
    for (hash, &symbol) in hashes.iter_mut().zip(symbols) {
        let symbol: u32 = symbol.into();
        let fits = size_of::<T>() <= size_of::<L>();
        *hash = L::of(
            if fits { symbol } else { symbol.wrapping_mul(mixer) >> (32 - L::BITS) } as usize
        );
    }
    let mut covered = 1;
    while covered < n {
        let (step, factor) = (covered.min(n - covered), factor(covered));
        covered += step;
        let joined = &mut spare[..(symbols.len() + 1 - covered).next_multiple_of(64)];
        for ((joined, left), right) in joined.iter_mut().zip(&*hashes).zip(&hashes[step..]) {
            *joined = L::of(left.get().wrapping_mul(factor).wrapping_add(right.get()));
        }
        std::mem::swap(&mut hashes, &mut spare);
    }
    if bits < L::BITS {
        let (factor, shift) = (factor(n), (L::BITS - bits) % L::BITS);
        for hash in &mut hashes[..padded] {
            *hash = L::of(L::of(hash.get().wrapping_mul(factor)).get() >> shift);
        }
    }
    (hashes, spare)
}

/// Replaces each hash by the last position that had it. The first is the one after `before`.
#[inline(always)]
fn link<L: Lane>(hashes: &mut [L], buckets: &mut [L], before: usize) {
    let mut position = before;
    let mut swap = |hash: usize| {
        position += 1;
        std::mem::replace(&mut buckets[hash], L::of(position))
    };
    let (eights, rest) = hashes.as_chunks_mut::<8>();
    for eight in eights {
        // Where loads may not pass a store whose address is unknown, as in many virtual machines,
        // reading the hashes first halves the time.
        let hashes = eight.map(L::get);
        for (link, hash) in eight.iter_mut().zip(hashes) {
            *link = swap(hash);
        }
    }
    for link in rest {
        *link = swap(link.get());
    }
}

/// Finds each position's depth, which is how often its n-gram has occurred before, and counts the
/// positions of each depth in `levels`. A link of at most `before` leads nowhere.
#[inline(always)]
fn compare<L: Lane>(
    links: &[L],
    before: usize,
    depths: &mut [L],
    levels: &mut [u32],
    same: impl Fn(usize, usize) -> bool,
) {
    depths.fill(L::default());
    let floor = L::of(before);
    for (block, some) in links.as_chunks().0.iter().enumerate() {
        for index in scan::bits(scan::which(some, |link| link > floor)) {
            let (position, mut other) = (block * 64 + index, some[index].get() - before - 1);
            let depth = loop {
                let is_same = same(position, other);
                let next = select_unpredictable(is_same, 0, links[other].get());
                if next <= before {
                    break select_unpredictable(is_same, depths[other].get() + 1, 0);
                }
                other = next - before - 1;
            };
            depths[position] = L::of(depth);
            levels[depth] += 1;
        }
    }
}

/// The first `len` items of `table`, which grows if it must.
#[inline(always)]
fn first<T: Copy + Default>(table: &mut Vec<T>, len: usize) -> &mut [T] {
    if table.len() < len {
        table.resize(len, T::default());
    }
    &mut table[..len]
}
