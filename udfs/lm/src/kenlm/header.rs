//! The start of a binary file.
//!
//! | Offset | Content |
//! | --- | --- |
//! | 0 | a line that names the format and its version, padded with zeros |
//! | 56 | known numbers, which show the byte order and the alignment |
//! | 88 | order, buckets per entry, layout, whether it has spellings, layout's version: 4 bytes each |
//! | 108 | the number of n-grams of each length: 8 bytes each, then padding to a multiple of 8 |

use super::MAX_ORDER;
use crate::bytes::Cursor;
use crate::{Error, Result, require};

pub const MAGIC: &[u8] = b"mmap lm http://kheafield.com/code ";

/// 0.0, 1.0 and -0.5 as floats, 1 and the largest word, padding, and 1 in 64 bits.
const KNOWN_NUMBERS: [u32; 8] = [0, 0x3f80_0000, 0xbf00_0000, 1, u32::MAX, 0, 1, 0];

/// More n-grams than any file has, and few enough that sizes in bits cannot overflow.
const MAX_COUNT: usize = 1 << 48;

#[derive(Clone, Copy)]
pub enum Layout {
    Probing { has_rest_costs: bool },
    Trie { is_quantised: bool, has_short_pointers: bool },
}

pub struct Header {
    pub layout: Layout,
    pub has_spellings: bool,
    /// The number of unigrams, of bigrams, and so on.
    pub counts: Vec<usize>,
    buckets_per_entry: f32,
}

impl Header {
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let line: [u8; 56] = cursor.array()?;
        let version = &line[MAGIC.len()..];
        require(!version.starts_with(b"incomplete"), "`build_binary` did not finish writing it")?;
        if !version.starts_with(b"format version 5\n") {
            return Err(rebuild("is not in version 5 of KenLM's binary format"));
        }
        if cursor.items(KNOWN_NUMBERS.len())? != KNOWN_NUMBERS.map(u32::to_le_bytes) {
            return Err(rebuild("was built on a big-endian or an old 32-bit machine"));
        }
        let [order, ..] = cursor.array::<4>()?;
        let buckets_per_entry = f32::from_le_bytes(cursor.array()?);
        let kind = cursor.i32()?;
        let [has_spellings, ..] = cursor.array::<4>()?;
        let layout = match (kind, cursor.i32()?) {
            (0 | 1, 0) => Layout::Probing { has_rest_costs: kind == 1 },
            (2..=5, 1) => {
                Layout::Trie { is_quantised: kind % 2 == 1, has_short_pointers: kind > 3 }
            }
            _ => return Err(rebuild("has a layout that KenLM 0.3 does not write")),
        };
        require((2..=MAX_ORDER).contains(&order.into()), "its order is not between 2 and 16")?;
        require(buckets_per_entry >= 1.0, "its tables have fewer buckets than entries")?;
        let counts: Vec<usize> = (0..order).map(|_| cursor.count64()).collect::<Result<_>>()?;
        let fits = counts.iter().all(|count| *count < MAX_COUNT) && counts[0] < u32::MAX as usize;
        require(fits, "it claims too many n-grams")?;
        cursor.array::<4>()?;
        Ok(Self { layout, has_spellings: has_spellings != 0, counts, buckets_per_entry })
    }

    /// The size of a hash table. The product's rounding to 24 bits is part of the format.
    pub fn buckets(&self, entries: usize) -> usize {
        ((self.buckets_per_entry * entries as f32) as usize).max(entries + 1)
    }
}

pub fn rebuild(problem: &str) -> Error {
    Error::Unsupported(format!("it {problem}, so it must be built again from its ARPA file"))
}
