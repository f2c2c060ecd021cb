//! NumPy's `default_rng(42).permutation(n)`, which decides every sample of Data-Juicer's.

use std::io;

use dj_sql_dedup::{Scratch, Table};

/// PCG64, with the state and the increment that NumPy derives from the seed 42.
struct Generator {
    state: u128,
    /// The upper half of the last output, where only its lower half has been used.
    spare: Option<u64>,
}

const START: u128 = 0xcea44f6798798f2aacbc7c9d68860ac8;
const INCREMENT: u128 = 0xfa505436c9a8416e66caf2e28d25abff;
const MULTIPLIER: u128 = 0x2360ed051fc65da44385df649fccf645;

impl Generator {
    fn wide(&mut self) -> u64 {
        self.state = self.state.wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT);
        ((self.state >> 64) as u64 ^ self.state as u64).rotate_right((self.state >> 122) as u32)
    }

    fn narrow(&mut self) -> u64 {
        self.spare.take().unwrap_or_else(|| {
            let both = self.wide();
            self.spare = Some(both >> 32);
            both & u64::from(u32::MAX)
        })
    }

    /// From 0 to `most`, which is not 0.
    fn up_to(&mut self, most: u64) -> u64 {
        let mask = u64::MAX >> most.leading_zeros();
        loop {
            let drawn = mask & if most > u32::MAX.into() { self.wide() } else { self.narrow() };
            if drawn <= most {
                return drawn;
            }
        }
    }
}

/// Numbers that start out equal to their index.
pub struct Numbers(Table);

impl Numbers {
    fn new(scratch: &Scratch, memory: usize) -> Self {
        Self(Table::new(scratch, memory))
    }

    pub fn get(&self, index: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.0.read(index * 8, &mut bytes).map(|()| u64::from_ne_bytes(bytes) ^ index)
    }

    fn set(&self, index: u64, number: u64) -> io::Result<()> {
        self.0.write_numbers(index, &[number ^ index])
    }
}

/// For each of `count` rows, its place after the shuffle.
pub fn places(count: u64, scratch: &Scratch, memory: usize) -> io::Result<Numbers> {
    let (rows, places) = (Numbers::new(scratch, memory / 2), Numbers::new(scratch, memory / 2));
    let mut generator = Generator { state: START, spare: None };
    for place in (1..count).rev() {
        scratch.proceed()?;
        let other = generator.up_to(place);
        places.set(rows.get(other)?, place)?;
        rows.set(other, rows.get(place)?)?;
    }
    places.set(rows.get(0)?, 0)?;
    Ok(places)
}
