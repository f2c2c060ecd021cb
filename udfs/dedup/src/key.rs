//! A hash and a row in 16 bytes, which sort by the hash and then by the row.

use std::io;

use xxhash_rust::xxh3::xxh3_128;

use crate::misuse;

/// That leaves 88 bits for the hash: among the 25 billion band keys of a billion rows, the chance of
/// any false match is one in a million.
pub const ROW_BITS: u32 = 40;
pub const ROW_MASK: u64 = (1 << ROW_BITS) - 1;

pub type Key = [u64; 2];

/// Equal bytes have equal hashes only in the same band.
pub fn new(bytes: &[u8], band: usize, row: u64) -> Key {
    // XXH3's own seed is only XORed into short inputs, so that related inputs would collide.
    const STRIDE: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
    let hash = xxh3_128(bytes).wrapping_add(STRIDE.wrapping_mul(band as u128));
    [(hash >> 64) as u64, hash as u64 & !ROW_MASK | row]
}

pub fn hash([high, low]: Key) -> [u64; 2] {
    [high, low >> ROW_BITS]
}

pub fn row([_, low]: Key) -> u64 {
    low & ROW_MASK
}

pub fn with_row([high, low]: Key, row: u64) -> Key {
    [high, low & !ROW_MASK | row]
}

/// The end of `count` rows, if they all fit in a key.
pub fn end_of_rows(first: u64, count: u64) -> io::Result<u64> {
    let end = first.checked_add(count).filter(|&end| end <= 1 << ROW_BITS);
    end.ok_or_else(|| misuse("At most 2^40 rows can be deduplicated together."))
}
