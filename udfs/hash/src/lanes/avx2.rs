//! Lanes in two AVX2 registers, whose independent work hides each other's latency.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Function, Kernel, Lanes, WIDTH, Word, compress_in_parts};

#[target_feature(enable = "avx2")]
pub fn run(kernel: impl Kernel) {
    kernel.run::<Avx2>();
}

type Avx2 = [Half; 2];

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Half(__m256i);

/// Evaluates AVX2 intrinsics that touch no memory.
macro_rules! avx2 {
    ($value:expr) => {
        // SAFETY: `Half` is private, so its methods are reached only through `run`, whose caller
        // has found AVX2.
        unsafe { $value }
    };
}

/// Methods that are one intrinsic.
macro_rules! intrinsics {
    ($($name:ident: $intrinsic:expr,)*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            Self(avx2!($intrinsic(self.0, other.0)))
        }
    )*};
}

/// Applies a method of [`Half`] to both halves of two vectors.
macro_rules! both {
    ($own:ident.$method:ident($other:expr)) => {
        [$own[0].$method($other[0]), $own[1].$method($other[1])]
    };
}

impl Half {
    intrinsics! {
        mul: _mm256_mullo_epi32,
        min: _mm256_min_epu32,
        max: _mm256_max_epu32,
        shift_left: _mm256_sllv_epi32,
        shift_right: _mm256_srlv_epi32,
        equals: _mm256_cmpeq_epi32,
        mul_even: _mm256_mul_epu32,
        add_pairs: _mm256_add_epi64,
        low_words: _mm256_unpacklo_epi32,
        high_words: _mm256_unpackhi_epi32,
        low_pairs: _mm256_unpacklo_epi64,
        high_pairs: _mm256_unpackhi_epi64,
        even_quarters: _mm256_permute2x128_si256::<0x20>,
        odd_quarters: _mm256_permute2x128_si256::<0x31>,
    }

    /// In each quarter, two words of `self` and two of `other`, numbered by two bits each.
    #[inline(always)]
    fn pick<const WORDS: i32>(self, other: Self) -> Self {
        let (a, b) = avx2!((_mm256_castsi256_ps(self.0), _mm256_castsi256_ps(other.0)));
        Self(avx2!(_mm256_castps_si256(_mm256_shuffle_ps::<WORDS>(a, b))))
    }

    #[inline(always)]
    fn mul_add_wide(self, factor: Self, low: Self, high: Self) -> [Self; 2] {
        let first = self.low_words(self).mul_even(factor).add_pairs(low.low_words(high));
        let last = self.high_words(self).mul_even(factor).add_pairs(low.high_words(high));
        [first.pick::<0b10_00_10_00>(last), first.pick::<0b11_01_11_01>(last)]
    }
}

impl Word for Half {
    intrinsics! {
        add: _mm256_add_epi32,
        and: _mm256_and_si256,
        or: _mm256_or_si256,
        xor: _mm256_xor_si256,
    }

    #[inline(always)]
    fn splat(number: u32) -> Self {
        Self(avx2!(_mm256_set1_epi32(number as i32)))
    }

    #[inline(always)]
    fn rotate_left(self, bits: u32) -> Self {
        self.shift_left(Self::splat(bits)).or(self.shift_right(Self::splat(32 - bits)))
    }
}

impl Lanes for Avx2 {
    #[inline(always)]
    fn new(numbers: [u32; WIDTH]) -> Self {
        // SAFETY: both types are 64 bytes that may hold any bits.
        unsafe { transmute(numbers) }
    }

    #[inline(always)]
    fn numbers(self) -> [u32; WIDTH] {
        // SAFETY: as in `new`.
        unsafe { transmute(self) }
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        both!(self.mul(other))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        both!(self.min(other))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        both!(self.max(other))
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        both!(self.shift_right(Self::splat(bits)))
    }

    #[inline(always)]
    fn any_at_most(self, other: Self) -> bool {
        let [first, last] = both!(self.equals(self.min(other)));
        avx2!(_mm256_movemask_epi8(first.or(last).0)) != 0
    }

    #[inline(always)]
    fn mul_add_wide(self, factor: u32, [low, high]: [Self; 2]) -> [Self; 2] {
        let first = self[0].mul_add_wide(Half::splat(factor), low[0], high[0]);
        let last = self[1].mul_add_wide(Half::splat(factor), low[1], high[1]);
        [[first[0], last[0]], [first[1], last[1]]]
    }

    #[inline(always)]
    fn zip_words(self, other: Self) -> [Self; 2] {
        [both!(self.low_words(other)), both!(self.high_words(other))]
    }

    #[inline(always)]
    fn zip_pairs(self, other: Self) -> [Self; 2] {
        [both!(self.low_pairs(other)), both!(self.high_pairs(other))]
    }

    #[inline(always)]
    fn unzip_quarters(self, other: Self) -> [Self; 2] {
        let (first, last) = ([self[0], other[0]], [self[1], other[1]]);
        [both!(first.even_quarters(last)), both!(first.odd_quarters(last))]
    }

    /// Two states at once spill out of the registers, which pays only where there is latency to hide.
    #[inline(always)]
    fn compress<F: Function>(state: &mut [Self; 5], words: &mut [Self; 16]) {
        if F::IS_SERIAL {
            F::compress(state, words);
        } else {
            compress_in_parts::<F, _, _>(state, words, 2, |halves, at| &mut halves[at]);
        }
    }
}
