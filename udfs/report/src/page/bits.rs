//! Packs columns of small numbers. `page/bits.js` unpacks them.

const BLOCK: usize = 32;

/// Each block of 32 numbers is a byte with their width in bits, and then as many 32-bit words.
#[derive(Default)]
pub(super) struct Bits(pub(super) Vec<u8>);

impl Bits {
    pub(super) fn push_column(&mut self, numbers: impl Iterator<Item = u32>) {
        let (mut block, mut length) = ([0; BLOCK], 0);
        numbers.for_each(|number| {
            block[length] = number;
            length += 1;
            if length == BLOCK {
                self.push_block(&block);
                length = 0;
            }
        });
        if length > 0 {
            block[length..].fill(0);
            self.push_block(&block);
        }
    }

    fn push_block(&mut self, block: &[u32; BLOCK]) {
        let width = u32::BITS - block.iter().fold(0, |all, number| all | number).leading_zeros();
        self.0.push(width as u8);
        let (mut pending, mut bits) = (0, 0);
        for number in block {
            pending |= u64::from(*number) << bits;
            bits += width;
            if bits >= 32 {
                self.0.extend_from_slice(&(pending as u32).to_le_bytes());
                (pending, bits) = (pending >> 32, bits - 32);
            }
        }
    }
}
