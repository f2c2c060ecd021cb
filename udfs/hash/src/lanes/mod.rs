//! Sixteen 32-bit numbers worked on at once, with the best instructions that the processor has.
//!
//! A kernel is written once, against [`Lanes`]. All of it must be inlined into [`Level::run`] to be
//! compiled for the level, so it uses plain loops where a closure might be left out of line.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod portable;

/// The numbers in a vector.
pub const WIDTH: usize = 16;

/// Any number of lanes, with the operations of a hash function. Arithmetic wraps around.
pub trait Word: Copy {
    fn splat(number: u32) -> Self;
    fn add(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn rotate_left(self, bits: u32) -> Self;

    /// The bits of `ones` where `self` has a one, and those of `zeros` elsewhere.
    #[inline(always)]
    fn select(self, ones: Self, zeros: Self) -> Self {
        zeros.xor(self.and(ones.xor(zeros)))
    }
}

/// A hash function of the MD4 family.
pub trait Function {
    const IS_BIG_ENDIAN: bool;
    /// Whether its steps wait for each other, so that it gains from work on two registers at once.
    const IS_SERIAL: bool;

    fn compress<W: Word>(state: &mut [W; 5], words: &mut [W; 16]);
}

/// A vector of [`WIDTH`] lanes.
pub trait Lanes: Word {
    fn new(numbers: [u32; WIDTH]) -> Self;
    fn numbers(self) -> [u32; WIDTH];
    fn mul(self, other: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn shift_right(self, bits: u32) -> Self;
    /// Whether any lane is at most that of `other`.
    fn any_at_most(self, other: Self) -> bool;
    /// The low and high words of `self * factor + addend`, whose own low word comes first.
    fn mul_add_wide(self, factor: u32, addend: [Self; 2]) -> [Self; 2];
    /// In each quarter, `abcd` and `efgh` become `aebf` and `cgdh`.
    fn zip_words(self, other: Self) -> [Self; 2];
    /// In each quarter, `abcd` and `efgh` become `abef` and `cdgh`.
    fn zip_pairs(self, other: Self) -> [Self; 2];
    /// The quarters `ABCD` and `EFGH` become `ACEG` and `BDFH`.
    fn unzip_quarters(self, other: Self) -> [Self; 2];

    /// Takes a block into the state in each lane. `words` may be changed.
    #[inline(always)]
    fn compress<F: Function>(state: &mut [Self; 5], words: &mut [Self; 16]) {
        F::compress(state, words);
    }

    /// Reads little-endian words.
    #[inline(always)]
    fn from_bytes(bytes: &[u8; 4 * WIDTH]) -> Self {
        let mut numbers = [0; WIDTH];
        for (number, word) in numbers.iter_mut().zip(bytes.as_chunks().0) {
            *number = u32::from_le_bytes(*word);
        }
        Self::new(numbers)
    }

    #[inline(always)]
    fn swap_bytes(self) -> Self {
        let mut numbers = self.numbers();
        for number in &mut numbers {
            *number = number.swap_bytes();
        }
        Self::new(numbers)
    }
}

/// Compresses one part of the vectors after another. `part` finds a vector's part by its number.
#[inline(always)]
fn compress_in_parts<F: Function, V, W: Word>(
    state: &mut [V; 5],
    words: &mut [V; 16],
    parts: usize,
    part: impl Fn(&mut V, usize) -> &mut W,
) {
    for at in 0..parts {
        let (mut own_state, mut own_words) = ([W::splat(0); 5], [W::splat(0); 16]);
        for index in 0..5 {
            own_state[index] = *part(&mut state[index], at);
        }
        for index in 0..16 {
            own_words[index] = *part(&mut words[index], at);
        }
        F::compress(&mut own_state, &mut own_words);
        for index in 0..5 {
            *part(&mut state[index], at) = own_state[index];
        }
    }
}

macro_rules! partwise {
    ($($name:ident)*) => {$(
        #[inline(always)]
        fn $name(mut self, other: Self) -> Self {
            for at in 0..N {
                self[at] = self[at].$name(other[at]);
            }
            self
        }
    )*};
}

/// A word that is an array of smaller ones.
impl<W: Word, const N: usize> Word for [W; N] {
    #[inline(always)]
    fn splat(number: u32) -> Self {
        [W::splat(number); N]
    }

    partwise!(add and or xor);

    #[inline(always)]
    fn rotate_left(mut self, bits: u32) -> Self {
        for part in &mut self {
            *part = part.rotate_left(bits);
        }
        self
    }
}

/// Lane `j` of vector `i` becomes lane `i` of vector `j`.
#[inline(always)]
pub fn transpose<V: Lanes>(rows: &mut [V; WIDTH]) {
    for [a, b, c, d] in rows.as_chunks_mut().0 {
        let ([ab_low, ab_high], [cd_low, cd_high]) = (a.zip_words(*b), c.zip_words(*d));
        [*a, *b] = ab_low.zip_pairs(cd_low);
        [*c, *d] = ab_high.zip_pairs(cd_high);
    }
    for at in 0..4 {
        let [first_even, first_odd] = rows[at].unzip_quarters(rows[at + 4]);
        let [last_even, last_odd] = rows[at + 8].unzip_quarters(rows[at + 12]);
        [rows[at], rows[at + 8]] = first_even.unzip_quarters(last_even);
        [rows[at + 4], rows[at + 12]] = first_odd.unzip_quarters(last_odd);
    }
}

/// Work that can be done at any level.
pub trait Kernel {
    /// Mark it `#[inline(always)]`.
    fn run<V: Lanes>(self);
}

/// A set of vector instructions that this processor has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Level(Instructions);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Instructions {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

impl Level {
    /// The names of all levels, fastest first.
    pub const NAMES: [&str; 3] = ["avx512", "avx2", "portable"];

    /// The level with this name, if the processor has it.
    pub fn named(name: &str) -> Option<Self> {
        Some(Self(match name {
            #[cfg(target_arch = "x86_64")]
            "avx512" if is_x86_feature_detected!("avx512f") => Instructions::Avx512,
            #[cfg(target_arch = "x86_64")]
            "avx2" if is_x86_feature_detected!("avx2") => Instructions::Avx2,
            "portable" => Instructions::Portable,
            _ => return None,
        }))
    }

    /// The fastest level that the processor has.
    pub fn best() -> Self {
        Self::NAMES.into_iter().find_map(Self::named).unwrap_or(Self(Instructions::Portable))
    }

    pub(crate) fn run(self, kernel: impl Kernel) {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: only `named` makes this level, once it has found the instructions.
            Instructions::Avx512 => unsafe { avx512::run(kernel) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Instructions::Avx2 => unsafe { avx2::run(kernel) },
            Instructions::Portable => portable::run(kernel),
        }
    }
}
