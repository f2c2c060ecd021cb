//! Sets of characters with constant-time lookup, built at compile time.

/// The first two planes, which hold all but the rarest characters, get a bit each.
const WORDS: usize = 0x2_0000 / 64;

/// A set of characters.
pub struct CharSet {
    bits: [u64; WORDS],
    ranges: &'static [(u32, u32)],
}

impl CharSet {
    /// The set of these inclusive ranges, which are in order and do not overlap.
    pub const fn new(ranges: &'static [(u32, u32)]) -> Self {
        let mut bits = [0; WORDS];
        let mut index = 0;
        while index < ranges.len() {
            let (mut code, last) = ranges[index];
            while code <= last && (code as usize) < WORDS * 64 {
                let end = if last < code | 63 { last } else { code | 63 };
                bits[code as usize / 64] |= (u64::MAX >> (63 - (end - code))) << (code % 64);
                code = end + 1;
            }
            index += 1;
        }
        Self { bits, ranges }
    }

    /// Whether `character` is in the set.
    #[inline]
    pub fn contains(&self, character: char) -> bool {
        let code = u32::from(character);
        match self.bits.get(code as usize / 64) {
            Some(word) => word >> (code % 64) & 1 == 1,
            None => self.search(code),
        }
    }

    #[cold]
    fn search(&self, code: u32) -> bool {
        let index = self.ranges.partition_point(|&(_, last)| last < code);
        self.ranges.get(index).is_some_and(|&(first, _)| first <= code)
    }

    /// The inclusive ranges of code points.
    pub fn ranges(&self) -> &'static [(u32, u32)] {
        self.ranges
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_its_ranges_and_nothing_else() {
        const RANGES: &[(u32, u32)] = &[(0, 0), (63, 64), (100, 319), (0x1_fff0, 0x2_0010)];
        let set = CharSet::new(RANGES);
        for character in ('\0'..'\u{200}').chain('\u{1ff00}'..'\u{20100}') {
            let listed = RANGES.iter().any(|range| (range.0..=range.1).contains(&character.into()));
            assert_eq!(set.contains(character), listed, "{character:?}");
        }
    }
}
