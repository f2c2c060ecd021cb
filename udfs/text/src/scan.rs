//! Tests 64 bytes at a time, so that kernels stop only at the bytes that concern them.
//!
//! The compiler vectorises a test that has no branches: combine [`within`] and `==` with `|` and
//! `&`, not with `||`, `&&` or `matches!`.

/// Up to 64 bytes of a text.
pub struct Block {
    /// Where it starts in the text.
    pub offset: usize,
    bytes: [u8; 64],
    /// A bit for each byte that is not padding.
    present: u64,
}

impl Block {
    #[inline(always)]
    fn at(text: &[u8], offset: usize) -> Self {
        let rest = &text[offset..];
        if let Some(&bytes) = rest.first_chunk() {
            return Self { offset, bytes, present: u64::MAX };
        }
        let mut bytes = [0; 64];
        bytes[..rest.len()].copy_from_slice(rest);
        Self { offset, bytes, present: (1 << rest.len()) - 1 }
    }

    /// Bit `i` says whether byte `i` passes `test`.
    #[inline(always)]
    pub fn mask(&self, test: impl Fn(u8) -> bool) -> u64 {
        mask(|index| test(self.bytes[index])) & self.present
    }
}

#[inline(always)]
fn mask(test: impl Fn(usize) -> bool) -> u64 {
    let mut mask = 0;
    for start in [0, 16, 32, 48] {
        let mut lanes = [0; 16];
        for (index, lane) in lanes.iter_mut().enumerate() {
            *lane = if test(start + index) { 0xff } else { 0 };
        }
        mask |= u64::from(top_bits(lanes)) << start;
    }
    mask
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn top_bits(lanes: [u8; 16]) -> u16 {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};
    // SAFETY: every x86-64 processor has SSE2, and the unaligned load reads the 16 bytes of `lanes`.
    unsafe { _mm_movemask_epi8(_mm_loadu_si128(lanes.as_ptr().cast())) as u16 }
}

#[cfg(not(target_arch = "x86_64"))]
use portable_top_bits as top_bits;

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
fn portable_top_bits(lanes: [u8; 16]) -> u16 {
    // The product lines up the eight top bits in its highest byte.
    let gather = |half: u64| (half & 0x8080_8080_8080_8080).wrapping_mul(0x2_0408_1020_4081) >> 56;
    let lanes = u128::from_le_bytes(lanes);
    (gather(lanes as u64) | gather((lanes >> 64) as u64) << 8) as u16
}

/// Whether `byte` is in `first..=last`.
#[inline(always)]
pub fn within(byte: u8, first: u8, last: u8) -> bool {
    byte.wrapping_sub(first) <= last - first
}

/// Whether `byte` is an ASCII letter.
#[inline(always)]
pub fn is_letter(byte: u8) -> bool {
    within(byte | 0x20, b'a', b'z')
}

/// Whether `byte` starts a character that is not ASCII.
#[inline(always)]
pub fn is_lead(byte: u8) -> bool {
    byte >= 0xc0
}

/// The blocks of `text`, in order.
#[inline(always)]
pub fn blocks(text: &str) -> impl Iterator<Item = Block> {
    (0..text.len().div_ceil(64)).map(
        #[inline(always)]
        |index| Block::at(text.as_bytes(), index * 64),
    )
}

/// The indices of the set bits, lowest first.
#[inline(always)]
pub fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        index
    })
}

/// The character that starts at byte `at`.
#[inline(always)]
pub fn char_at(text: &str, at: usize) -> char {
    text[at..].chars().next().unwrap_or_default()
}

/// The characters whose first byte passes `test`, with their offsets. No continuation byte may pass.
#[inline(always)]
pub fn chars(text: &str, test: impl Fn(u8) -> bool) -> impl Iterator<Item = (usize, char)> {
    let mask_at = move |offset| Block::at(text.as_bytes(), offset).mask(&test);
    positions(text.len(), mask_at).map(
        #[inline(always)]
        |at| (at, char_at(text, at)),
    )
}

/// The offsets of the bytes that pass `test` together with the byte that follows.
#[inline(always)]
pub fn pairs(text: &str, test: impl Fn(u8, u8) -> bool) -> impl Iterator<Item = usize> {
    positions(text.len(), move |offset| {
        let first = Block::at(text.as_bytes(), offset);
        let second = Block::at(text.as_bytes(), offset + 1);
        mask(|index| test(first.bytes[index], second.bytes[index])) & second.present
    })
}

#[inline(always)]
fn positions(len: usize, mask_at: impl Fn(usize) -> u64) -> impl Iterator<Item = usize> {
    let (mut next, mut mask) = (0, 0_u64);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            while mask == 0 {
                if next >= len {
                    return None;
                }
                mask = mask_at(next);
                next += 64;
            }
            let at = next - 64 + mask.trailing_zeros() as usize;
            mask &= mask - 1;
            Some(at)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{AWKWARD, for_texts};

    #[test]
    fn finds_what_a_plain_loop_finds() {
        for_texts(AWKWARD, 80, |text| {
            let plain = text.char_indices().filter(|(_, c)| *c == '\0' || !c.is_ascii());
            assert!(chars(text, |byte| (byte == 0) | is_lead(byte)).eq(plain));
            let bytes = text.as_bytes();
            let plain = (1..bytes.len()).filter(|&at| bytes[at - 1] >= bytes[at]).map(|at| at - 1);
            assert!(pairs(text, |first, second| first >= second).eq(plain));
        });
    }

    #[test]
    fn the_portable_mask_has_a_bit_for_each_lane() {
        for mask in (0..=u16::MAX).step_by(7) {
            let lanes = std::array::from_fn(|lane| if mask >> lane & 1 == 1 { 0xff } else { 0 });
            assert_eq!(portable_top_bits(lanes), mask);
        }
    }
}
