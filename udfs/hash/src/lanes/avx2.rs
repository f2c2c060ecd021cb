//! Lanes in two AVX2 registers, whose independent work hides each other's latency.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Kernel, Lanes, WIDTH};

#[target_feature(enable = "avx2")]
pub fn run(kernel: impl Kernel) {
    kernel.run::<Avx2>();
}

#[derive(Clone, Copy)]
struct Avx2([__m256i; 2]);

/// Evaluates AVX2 intrinsics that touch no memory.
macro_rules! avx2 {
    ($value:expr) => {
        // SAFETY: the type is private, so its methods are reached only through `run`, whose caller
        // has found AVX2.
        unsafe { $value }
    };
}

/// Methods that apply one intrinsic to both registers.
macro_rules! lanewise {
    ($($name:ident: $intrinsic:ident,)*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            avx2!(Self([$intrinsic(self.0[0], other.0[0]), $intrinsic(self.0[1], other.0[1])]))
        }
    )*};
}

impl Avx2 {
    lanewise! {
        shift_each_left: _mm256_sllv_epi32,
        shift_each_right: _mm256_srlv_epi32,
        equals: _mm256_cmpeq_epi32,
        mul_even: _mm256_mul_epu32,
        add_pairs: _mm256_add_epi64,
        low_words: _mm256_unpacklo_epi32,
        high_words: _mm256_unpackhi_epi32,
        low_pairs: _mm256_unpacklo_epi64,
        high_pairs: _mm256_unpackhi_epi64,
    }

    /// In each quarter, two words of `self` and two of `other`, numbered by two bits each.
    #[inline(always)]
    fn pick<const WORDS: i32>(mut self, other: Self) -> Self {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            let (a, b) = avx2!((_mm256_castsi256_ps(*own), _mm256_castsi256_ps(other)));
            *own = avx2!(_mm256_castps_si256(_mm256_shuffle_ps::<WORDS>(a, b)));
        }
        self
    }
}

impl Lanes for Avx2 {
    lanewise! {
        add: _mm256_add_epi32,
        mul: _mm256_mullo_epi32,
        and: _mm256_and_si256,
        or: _mm256_or_si256,
        xor: _mm256_xor_si256,
        min: _mm256_min_epu32,
        max: _mm256_max_epu32,
    }

    #[inline(always)]
    fn new(numbers: [u32; WIDTH]) -> Self {
        // SAFETY: both types are 64 bytes that may hold any bits.
        Self(unsafe { transmute::<[u32; WIDTH], [__m256i; 2]>(numbers) })
    }

    #[inline(always)]
    fn numbers(self) -> [u32; WIDTH] {
        // SAFETY: as in `new`.
        unsafe { transmute(self.0) }
    }

    #[inline(always)]
    fn splat(number: u32) -> Self {
        Self([avx2!(_mm256_set1_epi32(number as i32)); 2])
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        self.shift_each_right(Self::splat(bits))
    }

    #[inline(always)]
    fn rotate_left(self, bits: u32) -> Self {
        self.shift_each_left(Self::splat(bits)).or(self.shift_right(32 - bits))
    }

    #[inline(always)]
    fn any_at_most(self, other: Self) -> bool {
        let [first, last] = self.min(other).equals(self).0;
        avx2!(_mm256_movemask_epi8(_mm256_or_si256(first, last))) != 0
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
        use _mm256_permute2x128_si256 as halves;
        let ([ab, cd], [ef, gh]) = (self.0, other.0);
        avx2!([
            Self([halves::<0x20>(ab, cd), halves::<0x20>(ef, gh)]),
            Self([halves::<0x31>(ab, cd), halves::<0x31>(ef, gh)]),
        ])
    }
}
