//! SHA-1, as FIPS 180-4 defines it.

use crate::digest::unroll;
use crate::lanes::{Function, Word};

const CONSTANTS: [u32; 4] = [0x5a82_7999, 0x6ed9_eba1, 0x8f1b_bcdc, 0xca62_c1d6];

pub struct Sha1;

impl Function for Sha1 {
    const IS_BIG_ENDIAN: bool = true;
    const IS_SERIAL: bool = false;

    #[inline(always)]
    fn compress<W: Word>(state: &mut [W; 5], words: &mut [W; 16]) {
        let [mut a, mut b, mut c, mut d, mut e] = *state;
        unroll!(round in [0 1 2 3] {
            unroll!(step in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19] {
                let at = 20 * round + step;
                if at >= 16 {
                    let near = words[(at + 13) % 16].xor(words[(at + 8) % 16]);
                    let far = words[(at + 2) % 16].xor(words[at % 16]);
                    words[at % 16] = near.xor(far).rotate_left(1);
                }
                let mixed = match round {
                    0 => b.select(c, d),
                    2 => c.xor(d).select(b, c),
                    _ => b.xor(c.xor(d)),
                };
                let sum = e.add(words[at % 16]).add(W::splat(CONSTANTS[round])).add(mixed);
                (a, b, c, d, e) = (sum.add(a.rotate_left(5)), a, b.rotate_left(30), c, d);
            });
        });
        for (word, last) in state.iter_mut().zip([a, b, c, d, e]) {
            *word = word.add(last);
        }
    }
}

#[cfg(test)]
mod tests {
    use ::sha1::Digest;

    use super::*;
    use crate::digest::digests;
    use crate::testing::{for_levels, messages};

    #[test]
    fn equals_the_sha1_crate() {
        for_levels(|level, random| {
            let messages = messages(random);
            let messages: Vec<&[u8]> = messages.iter().map(Vec::as_slice).collect();
            let found = digests::<Sha1, _>(level, &*messages, |words| words.map(u32::to_be_bytes));
            for (found, message) in found.iter().zip(messages) {
                assert_eq!(found.as_flattened(), &::sha1::Sha1::digest(message)[..16]);
            }
        });
    }
}
