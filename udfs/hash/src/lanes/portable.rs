//! Lanes as an array, which the compiler vectorises as far as the target allows.

use std::array::from_fn;
use std::ops::{BitAnd, BitOr, BitXor};

use super::{Function, Kernel, Lanes, WIDTH, Word, compress_in_parts};

pub fn run(kernel: impl Kernel) {
    kernel.run::<Portable>();
}

type Portable = [u32; WIDTH];

macro_rules! operators {
    ($($name:ident: $function:expr,)*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            $function(self, other)
        }
    )*};
}

impl Word for u32 {
    operators! {
        add: u32::wrapping_add,
        and: BitAnd::bitand,
        or: BitOr::bitor,
        xor: BitXor::bitxor,
        rotate_left: u32::rotate_left,
    }

    #[inline(always)]
    fn splat(number: u32) -> Self {
        number
    }
}

#[inline(always)]
fn each(mut own: Portable, other: Portable, operation: impl Fn(u32, u32) -> u32) -> Portable {
    for lane in 0..WIDTH {
        own[lane] = operation(own[lane], other[lane]);
    }
    own
}

/// Two vectors, whose lanes `source` finds by half and lane: in which input, and where.
#[inline(always)]
fn shuffle(
    inputs: [Portable; 2],
    source: impl Fn(usize, usize) -> (usize, usize),
) -> [Portable; 2] {
    let mut halves = inputs;
    for (half, numbers) in halves.iter_mut().enumerate() {
        for (lane, number) in numbers.iter_mut().enumerate() {
            let (input, at) = source(half, lane);
            *number = inputs[input][at];
        }
    }
    halves
}

impl Lanes for Portable {
    #[inline(always)]
    fn new(numbers: [u32; WIDTH]) -> Self {
        numbers
    }

    #[inline(always)]
    fn numbers(self) -> [u32; WIDTH] {
        self
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        each(self, other, u32::wrapping_mul)
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        each(self, other, u32::min)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        each(self, other, u32::max)
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        each(self, self, |a, _| a >> bits)
    }

    #[inline(always)]
    fn any_at_most(self, other: Self) -> bool {
        self.iter().zip(&other).fold(false, |any, (a, b)| any | (a <= b))
    }

    #[inline(always)]
    fn mul_add_wide(self, factor: u32, [low, high]: [Self; 2]) -> [Self; 2] {
        let sums: [u64; WIDTH] =
            from_fn(|lane| u64::from(self[lane]) * u64::from(factor) + u64::from(low[lane]));
        let carried: Self = from_fn(|lane| (sums[lane] >> 32) as u32);
        [from_fn(|lane| sums[lane] as u32), carried.add(high)]
    }

    #[inline(always)]
    fn zip_words(self, other: Self) -> [Self; 2] {
        shuffle([self, other], |half, lane| (lane % 2, lane / 4 * 4 + half * 2 + lane % 4 / 2))
    }

    #[inline(always)]
    fn zip_pairs(self, other: Self) -> [Self; 2] {
        shuffle([self, other], |half, lane| (lane % 4 / 2, lane / 4 * 4 + half * 2 + lane % 2))
    }

    #[inline(always)]
    fn unzip_quarters(self, other: Self) -> [Self; 2] {
        shuffle([self, other], |half, lane| (lane / 8, lane % 8 / 4 * 8 + half * 4 + lane % 4))
    }

    /// The compiler vectorises a loop over the lanes, but not a thousand operations on arrays.
    #[inline(always)]
    fn compress<F: Function>(state: &mut [Self; 5], words: &mut [Self; 16]) {
        compress_in_parts::<F, _, _>(state, words, WIDTH, |lanes, at| &mut lanes[at]);
    }
}
