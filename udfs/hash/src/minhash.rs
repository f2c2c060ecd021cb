//! MinHash: for each permutation, the least value that it gives to any shingle's hash.
//!
//! The value of a hash `h` is the low word of `x mod (2^61 - 1)`, where `x = (h * a + b) mod 2^64`.
//! That is the low word of `x` plus its top three bits, plus one if their sum with the other 61
//! reaches the prime. So the low word alone, which takes one narrow multiplication, gives the value
//! to within [`SLACK`]. Only the few hashes that it leaves in the running are worked out in full.

use crate::digest::digests;
use crate::lanes::{Kernel, Lanes, Level, WIDTH};
use crate::sha1::Sha1;
use crate::shingles::Shingles;
use crate::twister::Twister;

const PRIME: u64 = (1 << 61) - 1;
const SEED: u32 = 42;

/// The most by which a value exceeds the low word of `x`.
const SLACK: u32 = 8;
/// The hashes that stay in the running, or drop out, together.
const BUNCH: usize = 4;
/// The bunches that are estimated at a time, few enough to stay in the first-level cache.
const BUNCHES: usize = 256;
/// With fewer hashes than this, most bunches would stay in the running.
const WORTH_ESTIMATING: usize = 64;

/// Data-Juicer's permutations.
pub struct MinHash {
    /// Each one's `a` and `b`.
    pub(crate) permutations: Vec<[u64; 2]>,
    groups: Vec<Group>,
}

/// The low and high words of `a` and `b`, for a permutation in each lane.
#[derive(Default)]
struct Group {
    a: [[u32; WIDTH]; 2],
    b: [[u32; WIDTH]; 2],
}

impl MinHash {
    /// The first `count` of them.
    pub fn new(count: usize) -> Self {
        let mut random = Twister::new(SEED);
        let draw = |_| [1 + random.up_to(PRIME - 2), random.up_to(PRIME - 1)];
        Self::of((0..count).map(draw).collect())
    }

    fn of(permutations: Vec<[u64; 2]>) -> Self {
        let group = |members: &[[u64; 2]]| {
            let mut group = Group::default();
            // Spare lanes repeat a permutation, and so keep no other hashes in the running.
            for (lane, &[a, b]) in members.iter().cycle().take(WIDTH).enumerate() {
                (group.a[0][lane], group.a[1][lane]) = (a as u32, (a >> 32) as u32);
                (group.b[0][lane], group.b[1][lane]) = (b as u32, (b >> 32) as u32);
            }
            group
        };
        Self { groups: permutations.chunks(WIDTH).map(group).collect(), permutations }
    }

    /// The numbers in a signature.
    pub fn width(&self) -> usize {
        self.permutations.len()
    }

    /// Takes the shingles into their rows' signatures, which lie side by side and start as
    /// `u32::MAX`.
    pub fn update(&self, level: Level, shingles: &Shingles, signatures: &mut [u32]) {
        let hashes = digests::<Sha1, _>(level, shingles, |words| words[0].swap_bytes());
        for (row, own) in &shingles.pieces {
            let signature = &mut signatures[row * self.width()..][..self.width()];
            level.run(Lower { minhash: self, hashes: &hashes[own.clone()], signature });
        }
    }
}

fn value([a, b]: [u64; 2], hash: u32) -> u32 {
    (u64::from(hash).wrapping_mul(a).wrapping_add(b) % PRIME) as u32
}

#[cold]
fn lower_plainly(permutations: &[[u64; 2]], hashes: &[u32], signature: &mut [u32]) {
    for (least, &permutation) in signature.iter_mut().zip(permutations) {
        *least = hashes.iter().fold(*least, |least, &hash| least.min(value(permutation, hash)));
    }
}

struct Lower<'a> {
    minhash: &'a MinHash,
    hashes: &'a [u32],
    signature: &'a mut [u32],
}

impl Kernel for Lower<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self { minhash, hashes, signature } = self;
        let mut sieve = (hashes.len() >= WORTH_ESTIMATING).then(Sieve::<V>::new);
        for hashes in hashes.chunks(BUNCH * BUNCHES) {
            let members = minhash.permutations.chunks(WIDTH).zip(signature.chunks_mut(WIDTH));
            for (group, (permutations, own)) in minhash.groups.iter().zip(members) {
                let so_far = V::new(own.first_chunk().copied().unwrap_or_else(|| padded(own)));
                let running = match &mut sieve {
                    Some(sieve) => sieve.sift(group, hashes, so_far),
                    None => hashes,
                };
                match (group.least(running, so_far), own.first_chunk_mut()) {
                    (Some(least), Some(whole)) => *whole = least.numbers(),
                    (Some(least), None) => own.copy_from_slice(&least.numbers()[..own.len()]),
                    (None, _) => lower_plainly(permutations, hashes, own),
                }
            }
        }
    }
}

fn padded(numbers: &[u32]) -> [u32; WIDTH] {
    std::array::from_fn(|lane| numbers[lane % numbers.len()])
}

impl Group {
    /// The least values, or `None` if a low word is so great that the prime may be reached.
    #[inline(always)]
    fn least<V: Lanes>(&self, hashes: &[u32], mut least: V) -> Option<V> {
        let (a_low, a_high) = (V::new(self.a[0]), V::new(self.a[1]));
        let b = [V::new(self.b[0]), V::new(self.b[1])];
        let mut greatest_low = V::splat(0);
        for &hash in hashes {
            let [low, high] = a_low.mul_add_wide(hash, b);
            let top = high.add(a_high.mul(V::splat(hash))).shift_right(29);
            least = least.min(low.add(top));
            greatest_low = greatest_low.max(low);
        }
        (!V::splat(SLACK.wrapping_neg()).any_at_most(greatest_low)).then_some(least)
    }
}

/// Picks out the hashes that may have the least value in some lane.
struct Sieve<V> {
    estimates: [V; BUNCHES],
    running: [[u32; BUNCH]; BUNCHES + 1],
}

impl<V: Lanes> Sieve<V> {
    #[inline(always)]
    fn new() -> Self {
        Self { estimates: [V::splat(0); BUNCHES], running: [[0; BUNCH]; BUNCHES + 1] }
    }

    /// An estimate is the low word plus `SLACK`, so a value is at most that far below it. One that
    /// wraps around is the least in its lane. Its hash then stays, and [`Group::least`] notices.
    #[inline(always)]
    fn sift(&mut self, group: &Group, hashes: &[u32], mut least: V) -> &[u32] {
        let (a, b) = (V::new(group.a[0]), V::new(group.b[0]).add(V::splat(SLACK)));
        let (bunches, rest) = hashes.as_chunks::<BUNCH>();
        for (estimate, bunch) in self.estimates.iter_mut().zip(bunches) {
            *estimate = V::splat(u32::MAX);
            for &hash in bunch {
                *estimate = estimate.min(a.mul(V::splat(hash)).add(b));
            }
            least = least.min(*estimate);
        }
        let limit = least.min(V::splat(u32::MAX - SLACK)).add(V::splat(SLACK));
        let mut count = 0;
        for (estimate, bunch) in self.estimates.iter().zip(bunches) {
            self.running[count % BUNCHES] = *bunch;
            count += usize::from(estimate.any_at_most(limit));
        }
        for (slot, &hash) in self.running[count].iter_mut().zip(rest) {
            *slot = hash;
        }
        &self.running.as_flattened()[..count * BUNCH + rest.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{for_levels, plain_minhashes, shingles};

    #[test]
    fn draws_what_numpy_draws() {
        let permutations = MinHash::new(256).permutations;
        assert_eq!(permutations[0], [2297359619001564596, 1396682528897996046]);
        assert_eq!(permutations[255], [2092141031243851673, 797693216700694537]);
    }

    #[test]
    fn signs_as_the_formula_does() {
        for_levels(|level, random| {
            let (minhash, shingles) =
                (MinHash::new(1 + random.up_to(40) as usize), shingles(random));
            let plain = plain_minhashes(&minhash, &shingles);
            let mut found = vec![u32::MAX; plain.len()];
            minhash.update(level, &shingles, &mut found);
            assert_eq!(found, plain);
        });
    }

    /// Real permutations meet close calls and the prime once in millions of texts.
    #[test]
    fn close_calls_and_wrapping_values_are_exact() {
        for_levels(|level, random| {
            let first_low = [0, u32::MAX - 600, u32::MAX - 12][random.up_to(2) as usize];
            let permutation = |_| {
                let high = (random.up_to(7) << 61) | (PRIME >> 32 << 32);
                let low = first_low + random.up_to(12) as u32;
                [random.up_to(7) << 61 | random.up_to(2), high | u64::from(low)]
            };
            let minhash = MinHash::of((0..20).map(permutation).collect());
            let (count, spread) = (random.up_to(1500), 1 << random.up_to(10));
            let hashes: Vec<u32> = (0..count).map(|_| random.up_to(spread) as u32).collect();
            let (mut found, mut plain) = ([u32::MAX; 20], [u32::MAX; 20]);
            level.run(Lower { minhash: &minhash, hashes: &hashes, signature: &mut found });
            lower_plainly(&minhash.permutations, &hashes, &mut plain);
            assert_eq!(found, plain);
        });
    }
}
