//! Seeded inputs, and the plain twins that several tests share.

use ::sha1::{Digest, Sha1};

use crate::twister::Twister;
use crate::{Level, MinHash, Shingles};

/// Calls `check` with the same hundred seeds at every level that the processor has.
pub fn for_levels(check: impl Fn(Level, &mut Twister)) {
    for name in Level::NAMES {
        match Level::named(name) {
            Some(level) => (0..100).for_each(|seed| check(level, &mut Twister::new(seed))),
            None => eprintln!("skipped: this processor lacks {name}"),
        }
    }
}

/// A size up to `2^bits`, as likely to be small as to be large.
fn size(random: &mut Twister, bits: u64) -> u64 {
    let most = 1 << random.up_to(bits);
    random.up_to(most)
}

fn bytes(random: &mut Twister, count: u64) -> Vec<u8> {
    (0..count).map(|_| random.word() as u8).collect()
}

/// Messages of mixed lengths, many of them near the end of a block.
pub fn messages(random: &mut Twister) -> Vec<Vec<u8>> {
    let count = random.up_to(70);
    let message = |_| {
        let length = [size(random, 11), 64 * random.up_to(2) + 54 + random.up_to(11)];
        let length = length[random.up_to(1) as usize];
        bytes(random, length)
    };
    (0..count).map(message).collect()
}

/// Overlapping shingles. Some rows have several pieces, and some have none.
pub fn shingles(random: &mut Twister) -> Shingles {
    let (mut shingles, mut row) = (Shingles::default(), 0);
    for _ in 0..=random.up_to(5) {
        let (length, count) = (size(random, 11), size(random, 11));
        let span = |_| {
            let start = random.up_to(length);
            [start as u32, length.min(start + size(random, 8)) as u32]
        };
        let spans: Vec<_> = (0..count).map(span).collect();
        shingles.push(row, &bytes(random, length), &spans);
        row += random.up_to(2) as usize;
    }
    shingles
}

/// The shingles of each row.
pub fn by_row(shingles: &Shingles) -> Vec<Vec<&[u8]>> {
    let mut rows = Vec::new();
    for (row, own) in &shingles.pieces {
        rows.resize(row + 1, Vec::new());
        for &[start, end] in &shingles.spans[own.clone()] {
            rows[*row].push(&shingles.bytes[start as usize..end as usize]);
        }
    }
    rows
}

/// The rows' signatures, side by side.
pub fn plain_minhashes(minhash: &MinHash, shingles: &Shingles) -> Vec<u32> {
    let hash = |shingle| u32::from_le_bytes(*Sha1::digest(shingle).first_chunk().unwrap());
    let mut signatures = Vec::new();
    for row in by_row(shingles) {
        let hashes: Vec<u128> = row.into_iter().map(|shingle| hash(shingle).into()).collect();
        for &[a, b] in &minhash.permutations {
            let value =
                |h| ((h * u128::from(a) + u128::from(b)) % (1 << 64) % ((1 << 61) - 1)) as u32;
            signatures.push(hashes.iter().map(value).min().unwrap_or(u32::MAX));
        }
    }
    signatures
}
