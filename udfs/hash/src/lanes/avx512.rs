//! Lanes in one AVX-512 register.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Kernel, Lanes, WIDTH, Word};

#[target_feature(enable = "avx512f")]
pub fn run(kernel: impl Kernel) {
    kernel.run::<Avx512>();
}

#[derive(Clone, Copy)]
struct Avx512(__m512i);

/// Evaluates AVX-512F intrinsics that touch no memory.
macro_rules! avx512 {
    ($value:expr) => {
        // SAFETY: the type is private, so its methods are reached only through `run`, whose caller
        // has found AVX-512F.
        unsafe { $value }
    };
}

/// Methods that are one intrinsic.
macro_rules! intrinsics {
    ($($name:ident: $intrinsic:expr,)*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            Self(avx512!($intrinsic(self.0, other.0)))
        }
    )*};
}

impl Avx512 {
    intrinsics! {
        mul_even: _mm512_mul_epu32,
        add_pairs: _mm512_add_epi64,
        low_words: _mm512_unpacklo_epi32,
        high_words: _mm512_unpackhi_epi32,
        low_pairs: _mm512_unpacklo_epi64,
        high_pairs: _mm512_unpackhi_epi64,
        even_quarters: _mm512_shuffle_i32x4::<0b10_00_10_00>,
        odd_quarters: _mm512_shuffle_i32x4::<0b11_01_11_01>,
    }

    /// In each quarter, two words of `self` and two of `other`, numbered by two bits each.
    #[inline(always)]
    fn pick<const WORDS: i32>(self, other: Self) -> Self {
        let (a, b) = avx512!((_mm512_castsi512_ps(self.0), _mm512_castsi512_ps(other.0)));
        Self(avx512!(_mm512_castps_si512(_mm512_shuffle_ps::<WORDS>(a, b))))
    }
}

impl Word for Avx512 {
    intrinsics! {
        add: _mm512_add_epi32,
        and: _mm512_and_si512,
        or: _mm512_or_si512,
        xor: _mm512_xor_si512,
    }

    #[inline(always)]
    fn splat(number: u32) -> Self {
        Self(avx512!(_mm512_set1_epi32(number as i32)))
    }

    #[inline(always)]
    fn rotate_left(self, bits: u32) -> Self {
        Self(avx512!(_mm512_rolv_epi32(self.0, Self::splat(bits).0)))
    }
}

impl Lanes for Avx512 {
    intrinsics! {
        mul: _mm512_mullo_epi32,
        min: _mm512_min_epu32,
        max: _mm512_max_epu32,
    }

    #[inline(always)]
    fn new(numbers: [u32; WIDTH]) -> Self {
        // SAFETY: both types are 64 bytes that may hold any bits.
        Self(unsafe { transmute::<[u32; WIDTH], __m512i>(numbers) })
    }

    #[inline(always)]
    fn numbers(self) -> [u32; WIDTH] {
        // SAFETY: as in `new`.
        unsafe { transmute(self.0) }
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        Self(avx512!(_mm512_srlv_epi32(self.0, Self::splat(bits).0)))
    }

    #[inline(always)]
    fn any_at_most(self, other: Self) -> bool {
        avx512!(_mm512_cmple_epu32_mask(self.0, other.0)) != 0
    }

    #[inline(always)]
    fn mul_add_wide(self, factor: u32, [low, high]: [Self; 2]) -> [Self; 2] {
        let factor = Self::splat(factor);
        let first = self.low_words(self).mul_even(factor).add_pairs(low.low_words(high));
        let last = self.high_words(self).mul_even(factor).add_pairs(low.high_words(high));
        [first.pick::<0b10_00_10_00>(last), first.pick::<0b11_01_11_01>(last)]
    }

    #[inline(always)]
    fn zip_words(self, other: Self) -> [Self; 2] {
        [self.low_words(other), self.high_words(other)]
    }

    #[inline(always)]
    fn zip_pairs(self, other: Self) -> [Self; 2] {
        [self.low_pairs(other), self.high_pairs(other)]
    }

    #[inline(always)]
    fn unzip_quarters(self, other: Self) -> [Self; 2] {
        [self.even_quarters(other), self.odd_quarters(other)]
    }

    /// A byte shuffle would need AVX-512BW.
    #[inline(always)]
    fn swap_bytes(self) -> Self {
        Self::splat(0x00ff_00ff).select(self.rotate_left(8), self.rotate_left(24))
    }
}
