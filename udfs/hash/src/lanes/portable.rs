//! Lanes as an array, which the compiler vectorises as far as the target allows.

use std::array::from_fn;

use super::{Kernel, Lanes, WIDTH};

pub fn run(kernel: impl Kernel) {
    kernel.run::<Portable>();
}

#[derive(Clone, Copy)]
struct Portable([u32; WIDTH]);

impl Portable {
    #[inline(always)]
    fn each(mut self, other: Self, operation: impl Fn(u32, u32) -> u32) -> Self {
        for lane in 0..WIDTH {
            self.0[lane] = operation(self.0[lane], other.0[lane]);
        }
        self
    }

    /// Two vectors, whose lanes `source` finds by half and lane: in which input, and where.
    #[inline(always)]
    fn shuffle(self, other: Self, source: impl Fn(usize, usize) -> (usize, usize)) -> [Self; 2] {
        let mut halves = [self; 2];
        for (half, Self(numbers)) in halves.iter_mut().enumerate() {
            for (lane, number) in numbers.iter_mut().enumerate() {
                let (input, at) = source(half, lane);
                *number = if input == 0 { self.0[at] } else { other.0[at] };
            }
        }
        halves
    }
}

impl Lanes for Portable {
    #[inline(always)]
    fn new(numbers: [u32; WIDTH]) -> Self {
        Self(numbers)
    }

    #[inline(always)]
    fn numbers(self) -> [u32; WIDTH] {
        self.0
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.each(other, u32::wrapping_add)
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.each(other, u32::wrapping_mul)
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        self.each(other, |a, b| a & b)
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        self.each(other, |a, b| a | b)
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        self.each(other, |a, b| a ^ b)
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.each(other, u32::min)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.each(other, u32::max)
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        self.each(self, |a, _| a >> bits)
    }

    #[inline(always)]
    fn rotate_left(self, bits: u32) -> Self {
        self.each(self, |a, _| a.rotate_left(bits))
    }

    #[inline(always)]
    fn any_at_most(self, other: Self) -> bool {
        self.0.iter().zip(&other.0).fold(false, |any, (a, b)| any | (a <= b))
    }

    #[inline(always)]
    fn mul_add_wide(self, factor: u32, [low, high]: [Self; 2]) -> [Self; 2] {
        let sums: [u64; WIDTH] =
            from_fn(|lane| u64::from(self.0[lane]) * u64::from(factor) + u64::from(low.0[lane]));
        let carried = Self(from_fn(|lane| (sums[lane] >> 32) as u32));
        [Self(from_fn(|lane| sums[lane] as u32)), carried.add(high)]
    }

    #[inline(always)]
    fn zip_words(self, other: Self) -> [Self; 2] {
        self.shuffle(other, |half, lane| (lane % 2, lane / 4 * 4 + half * 2 + lane % 4 / 2))
    }

    #[inline(always)]
    fn zip_pairs(self, other: Self) -> [Self; 2] {
        self.shuffle(other, |half, lane| (lane % 4 / 2, lane / 4 * 4 + half * 2 + lane % 2))
    }

    #[inline(always)]
    fn unzip_quarters(self, other: Self) -> [Self; 2] {
        self.shuffle(other, |half, lane| (lane / 8, lane % 8 / 4 * 8 + half * 4 + lane % 4))
    }
}
