//! Cheap hashes, and tables that err only towards "maybe". They spare most words an exact test.

use std::ops::Range;

/// The first eight bytes of `bytes[range]`, mixed with its length.
#[inline(always)]
pub fn fingerprint(bytes: &[u8], range: Range<usize>) -> u64 {
    let rest = &bytes[range.start..];
    let eight = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
    let length = range.len();
    let mask = u64::MAX >> (64 - 8 * length.clamp(1, 8));
    (u64::from_le_bytes(eight) & mask).wrapping_add((length as u64) << 56)
}

#[cold]
fn padded(few: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| few.get(index).copied().unwrap_or(0))
}

/// One fingerprint for two.
#[inline(always)]
pub fn pair(first: u64, second: u64) -> u64 {
    mix(first).rotate_left(32) ^ second
}

/// Use the top bits.
#[inline(always)]
fn mix(fingerprint: u64) -> u64 {
    fingerprint.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A set of up to a few thousand fingerprints.
pub struct Sieve(Box<[u64; 1024]>);

impl Sieve {
    /// False only if `fingerprint` is not in the set.
    #[inline(always)]
    pub fn may_hold(&self, fingerprint: u64) -> bool {
        let bit = mix(fingerprint) >> 48;
        self.0[bit as usize / 64] >> (bit % 64) & 1 == 1
    }

    /// Adds `fingerprint`. False only if it was not in the set.
    #[inline(always)]
    pub fn add(&mut self, fingerprint: u64) -> bool {
        let (may_have_held, bit) = (self.may_hold(fingerprint), mix(fingerprint) >> 48);
        self.0[bit as usize / 64] |= 1 << (bit % 64);
        may_have_held
    }
}

impl Default for Sieve {
    fn default() -> Self {
        Self(Box::new([0; 1024]))
    }
}

impl FromIterator<u64> for Sieve {
    fn from_iter<T: IntoIterator<Item = u64>>(fingerprints: T) -> Self {
        let mut sieve = Self::default();
        for fingerprint in fingerprints {
            sieve.add(fingerprint);
        }
        sieve
    }
}

/// For each of `fingerprints`, a number that is at least how often it occurs.
pub fn counts_at_most(fingerprints: impl ExactSizeIterator<Item = u64>) -> Vec<u32> {
    // Sparse enough that few share a bucket, until the table would outgrow the cache.
    let total = fingerprints.len();
    let size = (total * 8).min(1 << 16).max(total).max(2).next_power_of_two();
    let shift = 64 - size.ilog2();
    let mut buckets: Vec<u32> = fingerprints.map(|it| (mix(it) >> shift) as u32).collect();
    let mut counts = vec![0; size];
    for &bucket in &buckets {
        counts[bucket as usize] += 1;
    }
    for bucket in &mut buckets {
        *bucket = counts[*bucket as usize];
    }
    buckets
}
