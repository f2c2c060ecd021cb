//! Where a file says that a tensor is. Nothing in that is trusted until it is located.

use std::ops::Range;

use tch::Kind;

use super::Parsed;

pub struct Record {
    /// The type of its numbers, or the name of one that weights cannot have.
    pub kind: Result<Kind, String>,
    /// The bytes of the file that it is a view of. Other tensors may share them.
    pub storage: Range<usize>,
    /// In numbers, as the strides are.
    pub offset: i64,
    pub shape: Vec<i64>,
    pub strides: Vec<i64>,
}

impl Record {
    /// Its type, and the bytes from its first number to the end of its last.
    pub fn locate(&self) -> Parsed<(Kind, Range<usize>)> {
        let kind = self.kind.clone().map_err(|name| format!("has the type {name}"))?;
        let span = self.span(kind.elt_size_in_bytes());
        Ok((kind, span.ok_or("does not fit the data that is stored for it")?))
    }

    fn span(&self, number_bytes: usize) -> Option<Range<usize>> {
        let natural = |number: i64| usize::try_from(number).ok();
        let (mut count, mut extent) = (1usize, 1usize);
        for (size, stride) in self.shape.iter().zip(&self.strides) {
            let (size, stride) = (natural(*size)?, natural(*stride)?);
            count = count.checked_mul(size)?;
            extent = extent.checked_add(size.checked_sub(1)?.checked_mul(stride)?)?;
        }
        let start =
            natural(self.offset)?.checked_mul(number_bytes)?.checked_add(self.storage.start)?;
        let end = extent.checked_mul(number_bytes)?.checked_add(start)?;
        // Strides that repeat numbers would let a small file ask for any amount of memory.
        let fits =
            self.shape.len() == self.strides.len() && count <= extent && end <= self.storage.end;
        fits.then_some(start..end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_must_lie_inside_its_storage_and_repeat_nothing() {
        let span = |offset, strides: &[i64]| {
            let (kind, shape, strides) = (Ok(Kind::Float), vec![2, 3], strides.to_vec());
            Record { kind, storage: 100..140, offset, shape, strides }.span(4)
        };
        assert_eq!(span(0, &[3, 1]), Some(100..124));
        assert_eq!(span(4, &[1, 2]), Some(116..140));
        for (offset, strides) in [
            (5, &[3, 1][..]),
            (-1, &[3, 1]),
            (i64::MAX, &[3, 1]),
            (0, &[8, 1]),
            (0, &[3, -1]),
            (0, &[i64::MAX, i64::MAX]),
            (0, &[0, 1]),
            (0, &[3]),
        ] {
            assert_eq!(span(offset, strides), None, "{offset} {strides:?}");
        }
    }
}
