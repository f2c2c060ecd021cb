//! Which share a key goes to. All of this is part of a stored format.

use xxhash_rust::xxh3::xxh3_64;

use crate::key::Key;

/// The keys of every part are dealt into this many shares. Fixed: it is part of a stored format.
pub const SHARES: usize = 1024;

const BITS: u32 = SHARES.ilog2();

/// The share is in the top bits of a record's first number, so sorting puts the shares in order.
pub fn of(first: u64) -> usize {
    (first >> (64 - BITS)) as usize
}

/// The least first number in a share.
pub fn start(share: usize) -> u64 {
    (share as u64) << (64 - BITS)
}

/// Moves the share away from the top bits, or a matcher's keys would all fall in a few buckets.
pub fn mix([high, low]: Key) -> Key {
    [high.rotate_left(BITS), low]
}

/// The distinct shares of a SimHash. Two hashes within `distance` bits are equal in one of
/// `distance + 1` blocks, so they have that block's share in common.
pub fn of_simhash(hash: u64, distance: u32, shares: &mut Vec<usize>) {
    // Of 65 blocks one is empty, and all hashes meet in its share.
    let blocks = u64::from(distance.min(64)) + 1;
    let below = |block: u64| ((1u128 << (block * 64 / blocks)) - 1) as u64;
    shares.clear();
    shares.extend((0..blocks).map(|block| {
        let value = hash & below(block + 1) & !below(block);
        of(xxh3_64([block, value].map(u64::to_le_bytes).as_flattened()))
    }));
    shares.sort_unstable();
    shares.dedup();
}
