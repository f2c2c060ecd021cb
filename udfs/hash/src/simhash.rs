//! SimHash: the bits that are set in more than half of the shingles' hashes.

use crate::digest::digests;
use crate::lanes::{Kernel, Lanes, Level, WIDTH};
use crate::md5::Md5;
use crate::shingles::Shingles;

/// The hashes in a vector.
const HASHES: usize = WIDTH / 2;
/// The most hashes, in whole vectors, whose bits can be counted in bytes.
const BYTE_FULL: usize = u8::MAX as usize / HASHES * HASHES;

/// Signs rows in order. It holds the count for the latest row, whose next piece may yet come.
#[derive(Default)]
pub struct SimHash {
    row: usize,
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    hashes: u32,
    /// At `[bit][byte]`, how many hashes have that bit of that byte of the digest set.
    ones: [[u32; 8]; 8],
}

impl SimHash {
    /// Takes the shingles into their rows' signatures, which start as 0.
    pub fn update(&mut self, level: Level, shingles: &Shingles, signatures: &mut [u64]) {
        let hashes = digests::<Md5, _>(level, shingles, |[first, second, ..]| [first, second]);
        for (row, own) in &shingles.pieces {
            if *row != self.row {
                *self = Self { row: *row, tally: Tally::default() };
            }
            let (hashes, signature) = (&hashes[own.clone()], &mut signatures[*row]);
            level.run(Vote { tally: &mut self.tally, hashes, signature });
        }
    }
}

struct Vote<'a> {
    tally: &'a mut Tally,
    hashes: &'a [[u32; 2]],
    signature: &'a mut u64,
}

impl Kernel for Vote<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        for hashes in self.hashes.chunks(BYTE_FULL) {
            self.tally.count::<V>(hashes);
        }
        *self.signature = self.tally.majority();
    }
}

impl Tally {
    #[inline(always)]
    fn count<V: Lanes>(&mut self, hashes: &[[u32; 2]]) {
        self.hashes += hashes.len() as u32;
        let (vectors, rest) = hashes.as_flattened().as_chunks::<WIDTH>();
        let mut last = [0; WIDTH];
        last[..rest.len()].copy_from_slice(rest);
        for (bit, ones) in (0..).zip(&mut self.ones) {
            let lowest = V::splat(0x0101_0101);
            let mut sums = V::new(last).shift_right(bit).and(lowest);
            for &vector in vectors {
                sums = sums.add(V::new(vector).shift_right(bit).and(lowest));
            }
            let mut total = 0;
            for &[first, second] in sums.numbers().as_chunks().0 {
                total += u64::from(first) | u64::from(second) << 32;
            }
            for (ones, sum) in ones.iter_mut().zip(total.to_le_bytes()) {
                *ones += u32::from(sum);
            }
        }
    }

    #[inline(always)]
    fn majority(&self) -> u64 {
        let mut bytes = [0; 8];
        for (bit, ones) in self.ones.iter().enumerate() {
            for (byte, &ones) in bytes.iter_mut().zip(ones) {
                *byte |= u8::from(ones > self.hashes / 2) << bit;
            }
        }
        u64::from_be_bytes(bytes)
    }
}

#[cfg(test)]
mod tests {
    use ::md5::Digest;

    use super::*;
    use crate::testing::{by_row, for_levels, shingles};

    fn plain(shingles: &[&[u8]]) -> u64 {
        let hash = |shingle| u128::from_be_bytes(::md5::Md5::digest(shingle).into()) >> 64;
        let hashes: Vec<u128> = shingles.iter().map(hash).collect();
        let ones = |bit: u32| hashes.iter().filter(|&hash| hash >> bit & 1 == 1).count();
        (0..64).filter(|&bit| 2 * ones(bit) > hashes.len()).map(|bit| 1 << bit).sum()
    }

    #[test]
    fn signs_as_a_plain_count_does() {
        for_levels(|level, random| {
            let shingles = shingles(random);
            let plain: Vec<u64> = by_row(&shingles).iter().map(|row| plain(row)).collect();
            let mut found = vec![0; plain.len()];
            SimHash::default().update(level, &shingles, &mut found);
            assert_eq!(found, plain);
        });
    }

    #[test]
    fn one_shingle_repeated_overflows_no_count() {
        for_levels(|level, random| {
            let (mut shingles, mut found) = (Shingles::default(), [0]);
            shingles.push(0, b"abc", &vec![[0, 3]; 1 + random.up_to(1000) as usize]);
            SimHash::default().update(level, &shingles, &mut found);
            assert_eq!(found, [0x9001_5098_3cd2_4fb0]);
        });
    }
}
