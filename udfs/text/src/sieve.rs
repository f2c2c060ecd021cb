//! Removes the characters of a set that an operator's arguments choose.

use std::borrow::Cow;

use crate::scan;
use crate::splice::Splice;

/// The characters to remove. The default one removes none.
#[derive(Default)]
pub struct Sieve {
    /// A bit for each character up to the last one listed: whether it is listed.
    bits: Vec<u64>,
    removes_unlisted: bool,
}

impl Sieve {
    /// Removes these characters.
    pub fn removing(characters: impl IntoIterator<Item = char>) -> Self {
        let mut bits = Vec::new();
        for code in characters.into_iter().map(|character| character as usize) {
            bits.resize(bits.len().max(code / 64 + 1), 0);
            bits[code / 64] |= 1 << (code % 64);
        }
        Self { bits, removes_unlisted: false }
    }

    /// Removes all other characters.
    pub fn keeping(characters: impl IntoIterator<Item = char>) -> Self {
        Self { removes_unlisted: true, ..Self::removing(characters) }
    }

    #[inline(always)]
    fn removes(&self, character: char) -> bool {
        let code = character as usize;
        let word = self.bits.get(code / 64).copied().unwrap_or(0);
        (word >> (code % 64) & 1 == 1) != self.removes_unlisted
    }

    /// What is left of `text`.
    pub fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let spares_ascii = !self.removes_unlisted && self.bits.iter().take(2).all(|&it| it == 0);
        let mut splice = Splice::new(text);
        for block in scan::blocks(text) {
            // A character that starts in a block can end in the next one.
            let mut removed = 0_u128;
            if !spares_ascii {
                let mut flags = [0; 64];
                for (flag, &byte) in flags.iter_mut().zip(&text.as_bytes()[block.offset..]) {
                    *flag = u8::from(self.removes((byte & 0x7f).into()));
                }
                removed |= u128::from(scan::pack(&flags) & block.mask(&[0..=0x7f]));
            }
            for index in scan::bits(block.mask(scan::LEADS)) {
                let character = scan::char_at(text, block.offset + index);
                if self.removes(character) {
                    removed |= ((1 << character.len_utf8()) - 1) << index;
                }
            }
            for index in scan::bits((removed & !(removed << 1)) as u64) {
                let start = block.offset + index;
                splice.cut(start..start + (removed >> index).trailing_ones() as usize);
            }
        }
        splice.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{AWKWARD, for_texts};

    #[test]
    fn removes_what_a_plain_loop_removes() {
        for listed in ["", "é😀中文", ".a\0 一𝒜"] {
            let (removing, keeping) =
                (Sieve::removing(listed.chars()), Sieve::keeping(listed.chars()));
            for_texts(AWKWARD, 80, |text| {
                assert_eq!(removing.apply(text), text.replace(|c| listed.contains(c), ""));
                assert_eq!(keeping.apply(text), text.replace(|c| !listed.contains(c), ""));
            });
        }
    }
}
