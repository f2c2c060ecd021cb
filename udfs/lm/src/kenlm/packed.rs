//! The fields of a trie's records, which are packed with no regard for bytes, lowest bit first.

use super::SIGN;
use super::header::rebuild;
use crate::bytes::{Cursor, array_at, u64_at};
use crate::{Result, require};

/// The `width` bits, at most 56, from bit `position` of the file.
#[inline(always)]
pub fn bits_at(bytes: &[u8], position: usize, width: usize) -> usize {
    ((u64_at(bytes, position / 8) >> (position % 8)) & ((1 << width) - 1)) as usize
}

/// The number of bits that hold every value up to `most`.
pub fn width_of(most: usize) -> usize {
    (usize::BITS - most.leading_zeros()) as usize
}

/// How one of an n-gram's weights is stored.
pub enum Coding {
    /// A float less its sign, which is negative.
    Negative,
    Float,
    /// An index into these values.
    Quantised(Vec<f32>),
    /// The longest n-grams have no back-off.
    Absent,
}

impl Coding {
    /// The codings of the probabilities and back-offs, from the bigrams up.
    ///
    /// A quantised file has a version and the two widths in 8 bytes, and then each one's values.
    pub fn read(
        cursor: &mut Cursor<'_>,
        order: usize,
        is_quantised: bool,
    ) -> Result<Vec<[Self; 2]>> {
        if !is_quantised {
            let backoff = |length| if length < order { Self::Float } else { Self::Absent };
            return Ok((2..=order).map(|length| [Self::Negative, backoff(length)]).collect());
        }
        let [2, probability_bits, backoff_bits, ..] = cursor.array::<8>()? else {
            return Err(rebuild("is quantised in a way that KenLM 0.3 does not write"));
        };
        let mut values = |bits: u8| {
            require((1..=25).contains(&bits), "its weights have an impossible width")?;
            cursor.floats(1 << bits).map(Self::Quantised)
        };
        let codings = |length| {
            let probability = values(probability_bits)?;
            Ok([probability, if length < order { values(backoff_bits)? } else { Self::Absent }])
        };
        (2..=order).map(codings).collect()
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        match self {
            Self::Negative => 31,
            Self::Float => 32,
            Self::Quantised(values) => values.len().trailing_zeros() as usize,
            Self::Absent => 0,
        }
    }

    #[inline(always)]
    pub fn decode(&self, bytes: &[u8], position: usize) -> f32 {
        let code = bits_at(bytes, position, self.width());
        match self {
            Self::Negative => f32::from_bits(code as u32 | SIGN),
            Self::Float | Self::Absent => f32::from_bits(code as u32),
            Self::Quantised(values) => values[code],
        }
    }
}

/// How the records of one length point at those of the next.
///
/// Pointers never fall from one record to the next. So a file can keep just their low bits in the
/// records, and list where the high bits step up (Raj and Whittaker, 2003).
#[derive(Default)]
pub struct Pointers {
    /// The number of bits in a record.
    pub width: usize,
    /// For each value of the high bits from 1 up, the first record that has at least that.
    steps: Vec<usize>,
}

impl Pointers {
    /// Pointers up to `most` that are stored whole.
    pub fn whole(most: usize) -> Self {
        Self { width: width_of(most), steps: Vec::new() }
    }

    /// A version and a limit on the high bits; then, after the next aligned 8 bytes, the steps.
    pub fn read(cursor: &mut Cursor<'_>, records: usize, most: usize) -> Result<Self> {
        let [0, limit] = array_at(cursor.rest(), 0) else {
            return Err(rebuild("has pointers that KenLM 0.3 does not write"));
        };
        // The file does not state the split: it is the smallest one, with the fewest high bits.
        let whole = width_of(most);
        let size = |width: &usize| (most >> width) * 64 + records * width;
        let widths = (whole.saturating_sub(limit.into())..=whole).rev();
        let width = widths.min_by_key(size).unwrap_or(whole);
        let count = most >> width;
        let first = cursor.span(8 * (count + 2) + 7, 1)?.start.next_multiple_of(8) + 16;
        let step = |index| u64_at(cursor.bytes, first + 8 * index) as usize;
        let steps: Vec<usize> = (0..count).map(step).collect();
        require(steps.is_sorted(), "its pointers are out of order")?;
        Ok(Self { width, steps })
    }

    /// The pointer of this record, whose low bits are at `position`.
    #[inline(always)]
    pub fn decode(&self, bytes: &[u8], record: usize, position: usize) -> usize {
        let high = self.steps.partition_point(|first| *first <= record);
        high << self.width | bits_at(bytes, position, self.width)
    }
}
