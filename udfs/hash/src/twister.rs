//! The 32-bit Mersenne Twister, drawn from as NumPy's `RandomState` draws.

const WORDS: usize = 624;

pub struct Twister {
    state: [u32; WORDS],
    next: usize,
}

impl Twister {
    pub fn new(seed: u32) -> Self {
        let mut state = [seed; WORDS];
        for at in 1..WORDS {
            let previous = state[at - 1] ^ (state[at - 1] >> 30);
            state[at] = previous.wrapping_mul(1_812_433_253).wrapping_add(at as u32);
        }
        Self { state, next: 0 }
    }

    pub fn word(&mut self) -> u32 {
        let at = self.next;
        self.next = (at + 1) % WORDS;
        let joined = (self.state[at] & 0x8000_0000) | (self.state[self.next] & 0x7fff_ffff);
        let mut word =
            self.state[(at + 397) % WORDS] ^ (joined >> 1) ^ ((joined & 1) * 0x9908_b0df);
        self.state[at] = word;
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        word ^ (word >> 18)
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
