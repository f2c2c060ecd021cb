//! The 32-bit Mersenne Twister, drawn from as NumPy's `RandomState` draws.

use rand_mt::Mt;

pub struct Twister(Mt);

impl Twister {
    pub fn new(seed: u32) -> Self {
        Self(Mt::new(seed))
    }

    pub fn word(&mut self) -> u32 {
        self.0.next_u32()
    }

    /// A number from 0 to `most`. NumPy draws the same one if `most` needs over 32 bits.
    pub fn up_to(&mut self, most: u64) -> u64 {
        let mask = u64::MAX >> (most | 1).leading_zeros();
        loop {
            let drawn = (u64::from(self.word()) << 32 | u64::from(self.word())) & mask;
            if drawn <= most {
                return drawn;
            }
        }
    }
}
