//! Chooses how to split SimHashes so that every near pair stays together at least once.
//!
//! If the bits are dealt into `distance + k` blocks, a near pair is equal in at least `k` of them.
//! So there is one table for each choice of `k` blocks, which groups the hashes by those bits.

/// Comparing a pair costs 1. This is the cost of placing a hash in a table.
const PLACING: f64 = 40.0;
/// So few hashes are compared sooner than a plan is made.
pub const FEW: usize = 256;
/// The most hashes that a plan needs to see.
pub const SAMPLE: usize = 512;
const MOST_TABLES: f64 = 4096.0;

/// The bits of each table for `count` hashes like `sample`, or None if it is cheaper to compare all
/// pairs. No table is without a bit that varies, so each splits the hashes.
pub fn tables(sample: &[u64], count: usize, distance: u32) -> Option<Vec<u64>> {
    let bits = telling_bits(sample);
    let information: f64 = bits.iter().map(|(_, weight)| weight).sum();
    let (distance, pairs_each) = (distance as usize, count as f64 / 2.0);
    let (mut best, mut least, mut tables) = (None, pairs_each / 2.0, 1.0);
    for blocks in distance + 1..=bits.len() {
        let equal = (blocks - distance) as f64;
        tables *= blocks as f64 / equal;
        let cost = tables * (PLACING + pairs_each / (information * equal / blocks as f64).exp2());
        if cost < least && tables <= MOST_TABLES {
            (best, least) = (Some(blocks), cost);
        }
    }
    let mut blocks = vec![(0, 0.0f64); best?];
    for (bit, weight) in bits {
        let lightest = blocks.iter_mut().min_by(|a, b| a.1.total_cmp(&b.1))?;
        *lightest = (lightest.0 | bit, lightest.1 + weight);
    }
    let blocks: Vec<u64> = blocks.into_iter().map(|(mask, _)| mask).collect();
    Some(unions(&blocks, blocks.len() - distance))
}

/// The bits that vary, each with its collision entropy, the greatest first. Real hashes are skewed,
/// and within a group some bits tell nothing.
fn telling_bits(sample: &[u64]) -> Vec<(u64, f64)> {
    let weigh = |bit: u64| {
        let ones = sample.iter().filter(|&hash| hash & bit != 0).count();
        let share = ones as f64 / sample.len() as f64;
        let weight = -(share.powi(2) + (1.0 - share).powi(2)).log2();
        (0 < ones && ones < sample.len()).then_some((bit, weight))
    };
    let mut bits: Vec<_> = (0..64).filter_map(|bit| weigh(1 << bit)).collect();
    bits.sort_by(|a, b| b.1.total_cmp(&a.1));
    bits
}

/// The union of each choice of `count` blocks.
fn unions(blocks: &[u64], count: usize) -> Vec<u64> {
    if count == 0 {
        return vec![0];
    }
    let starting_at = |first: usize| {
        unions(&blocks[first + 1..], count - 1).into_iter().map(move |rest| rest | blocks[first])
    };
    (0..=blocks.len() - count).flat_map(starting_at).collect()
}
