//! Tests 64 bytes at a time, so that kernels stop only at the bytes that concern them.

use std::ops::RangeInclusive;

/// A set of bytes. A test takes a few instructions for each range, so pass a constant with few.
pub type Bytes = &'static [RangeInclusive<u8>];

/// The bytes that start a character that is not ASCII.
pub const LEADS: Bytes = &[0xc0..=0xff];

/// Runs a closure with AVX2 and the instructions that count bits, where the processor has them. That
/// goes only for what is inlined into it.
macro_rules! widely {
    ($($kernel:tt)+) => {
        $crate::scan::run_widely(#[inline(always)] $($kernel)+)
    };
}
pub(crate) use widely;

/// See [`widely`].
#[inline(always)]
pub fn run_widely<T>(kernel: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn run<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
        use std::is_x86_feature_detected as has;
        if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt") {
            // SAFETY: the processor has all that `run` enables.
            return unsafe { run(kernel) };
        }
    }
    kernel()
}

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

    /// Bit `i` says whether byte `i` is in `set`.
    #[inline(always)]
    pub fn mask(&self, set: Bytes) -> u64 {
        let [a, b, c, d] = self.bytes.as_chunks().0 else { unreachable!() };
        let (a, b, c, d) = (lanes_in(a, set), lanes_in(b, set), lanes_in(c, set), lanes_in(d, set));
        (a | b << 16 | c << 32 | d << 48) & self.present
    }
}

/// Written out because the compiler vectorises the portable loop only for some sets.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn lanes_in(lanes: &[u8; 16], set: Bytes) -> u64 {
    use std::arch::x86_64::*;
    // SAFETY: every x86-64 processor has SSE2, and the load reads just the 16 bytes of `lanes`.
    unsafe {
        let lanes = _mm_loadu_si128(lanes.as_ptr().cast());
        let mut found = _mm_setzero_si128();
        for range in set {
            let above = _mm_sub_epi8(lanes, _mm_set1_epi8(*range.start() as i8));
            let capped = _mm_min_epu8(above, _mm_set1_epi8((range.end() - range.start()) as i8));
            found = _mm_or_si128(found, _mm_cmpeq_epi8(above, capped));
        }
        _mm_movemask_epi8(found) as u64
    }
}

#[cfg(not(target_arch = "x86_64"))]
use portable_lanes_in as lanes_in;

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
fn portable_lanes_in(lanes: &[u8; 16], set: Bytes) -> u64 {
    let mut found = [0; 16];
    for range in set {
        for (found, lane) in found.iter_mut().zip(lanes) {
            *found |= u8::from(lane.wrapping_sub(*range.start()) <= range.end() - range.start());
        }
    }
    pack(&found)
}

/// Bit `i` is `flags[i]`, which is 0 or 1. There are up to 64 flags, in whole eights.
#[inline(always)]
pub fn pack(flags: &[u8]) -> u64 {
    // The product lines up the eight low bits in its highest byte.
    let gather = |eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, &eight| mask << 8 | gather(eight))
}

/// A bit for each item that is `wanted`.
#[inline(always)]
pub fn which<T: Copy>(items: &[T; 64], wanted: impl Fn(T) -> bool) -> u64 {
    let mut mask = 0;
    for (index, items) in items.as_chunks::<16>().0.iter().enumerate() {
        let mut lanes = [0; 16];
        for (lane, &item) in lanes.iter_mut().zip(items) {
            *lane = if wanted(item) { 0xff } else { 0 };
        }
        mask |= lanes_in(&lanes, &[0x80..=0xff]) << (16 * index);
    }
    mask
}

/// The blocks of `text`, in order.
#[inline(always)]
pub fn blocks(text: &(impl AsRef<[u8]> + ?Sized)) -> impl Iterator<Item = Block> {
    let text = text.as_ref();
    (0..text.len().div_ceil(64)).map(
        #[inline(always)]
        |index| Block::at(text, index * 64),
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

/// The characters whose first byte is in `set`, with their offsets.
///
/// The set must hold no continuation byte. Prefer a `for` loop: an adapter that is not inlined
/// hides from the compiler that the set is a constant.
#[inline(always)]
pub fn chars(text: &str, set: Bytes) -> Chars<'_> {
    Chars { text, set, cursor: Cursor::default() }
}

/// The iterator that [`chars`] gives.
pub struct Chars<'a> {
    text: &'a str,
    set: Bytes,
    cursor: Cursor,
}

impl Iterator for Chars<'_> {
    type Item = (usize, char);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        while self.cursor.mask == 0 {
            let offset = self.cursor.next_block(self.text)?;
            self.cursor.mask = Block::at(self.text.as_bytes(), offset).mask(self.set);
        }
        let at = self.cursor.pop();
        Some((at, char_at(self.text, at)))
    }
}

/// The offsets of the bytes that `mask` picks, given each block and the block one byte further on.
#[inline(always)]
pub fn pairs(text: &str, mask: impl Fn(&Block, &Block) -> u64) -> impl Iterator<Item = usize> {
    let (bytes, mut cursor) = (text.as_bytes(), Cursor::default());
    std::iter::from_fn(move || {
        while cursor.mask == 0 {
            let offset = cursor.next_block(text)?;
            cursor.mask = mask(&Block::at(bytes, offset), &Block::at(bytes, offset + 1));
        }
        Some(cursor.pop())
    })
}

#[derive(Default)]
struct Cursor {
    /// The end of the current block.
    end: usize,
    /// Its bytes that are yet to be visited.
    mask: u64,
}

impl Cursor {
    #[inline(always)]
    fn next_block(&mut self, text: &str) -> Option<usize> {
        let offset = self.end;
        self.end += 64;
        (offset < text.len()).then_some(offset)
    }

    #[inline(always)]
    fn pop(&mut self) -> usize {
        let at = self.end - 64 + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        at
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{AWKWARD, for_texts};

    #[test]
    fn finds_what_a_plain_loop_finds() {
        for_texts(AWKWARD, 80, |text| {
            let plain = text.char_indices().filter(|(_, c)| *c == '\0' || !c.is_ascii());
            assert!(chars(text, &[0..=0, 0xc0..=0xff]).eq(plain));
            let found =
                pairs(text, |first, second| first.mask(&[b'.'..=b'.']) & second.mask(&[0..=b' ']));
            let plain = text.as_bytes().windows(2).enumerate();
            assert!(
                found.eq(plain
                    .filter(|(_, pair)| matches!(pair, [b'.', ..=b' ']))
                    .map(|(at, _)| at))
            );
        });
    }

    #[test]
    fn the_portable_test_agrees() {
        const SET: Bytes = &[0..=0, b'a'..=b'z', 0x7f..=0x80, 0xf0..=0xff];
        for start in 0..=u8::MAX {
            let lanes = std::array::from_fn(|lane| start.wrapping_add(lane as u8 * 17));
            assert_eq!(portable_lanes_in(&lanes, SET), lanes_in(&lanes, SET));
        }
    }
}
