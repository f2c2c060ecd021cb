//! MD5, as RFC 1321 defines it.

use crate::digest::{digests, unroll};
use crate::lanes::{Function, Level, Word};

#[rustfmt::skip]
const SINES: [u32; 64] = [
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391,
];

const ROTATIONS: [[u32; 4]; 4] =
    [[7, 12, 17, 22], [5, 9, 14, 20], [4, 11, 16, 23], [6, 10, 15, 21]];

/// The MD5 of each message.
pub fn md5_each(level: Level, messages: &[&[u8]]) -> Vec<[u8; 16]> {
    digests::<Md5, _>(level, messages, |words| {
        let mut digest = [0; 16];
        digest.copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
        digest
    })
}

pub struct Md5;

impl Function for Md5 {
    const IS_BIG_ENDIAN: bool = false;
    const IS_SERIAL: bool = true;

    #[inline(always)]
    fn compress<W: Word>(state: &mut [W; 5], words: &mut [W; 16]) {
        let [mut a, mut b, mut c, mut d, _] = *state;
        unroll!(round in [0 1 2 3] {
            unroll!(step in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] {
                let (mixed, word) = match round {
                    0 => (b.select(c, d), step),
                    1 => (d.select(b, c), 5 * step + 1),
                    2 => (b.xor(c.xor(d)), 3 * step + 5),
                    _ => (c.xor(b.or(d.xor(W::splat(u32::MAX)))), 7 * step),
                };
                let sum = a.add(words[word % 16]).add(W::splat(SINES[16 * round + step])).add(mixed);
                (a, b, c, d) = (d, b.add(sum.rotate_left(ROTATIONS[round][step % 4])), b, c);
            });
        });
        for (word, last) in state.iter_mut().zip([a, b, c, d]) {
            *word = word.add(last);
        }
    }
}

#[cfg(test)]
mod tests {
    use ::md5::Digest;

    use super::*;
    use crate::testing::{for_levels, messages};

    #[test]
    fn equals_the_md5_crate() {
        for_levels(|level, random| {
            let messages = messages(random);
            let messages: Vec<&[u8]> = messages.iter().map(Vec::as_slice).collect();
            let plain =
                messages.iter().map(|message| <[u8; 16]>::from(::md5::Md5::digest(message)));
            assert_eq!(md5_each(level, &messages), plain.collect::<Vec<_>>());
        });
    }
}
