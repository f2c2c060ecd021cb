//! How sequences lie in the rows of one matrix, which has a row for each token.
//!
//! Only attention and pooling care where a sequence ends. Everything else works on all rows at
//! once, so sequences of different lengths share its matrix products without any padding.

use tch::Tensor;

use crate::backend::Backend;
use crate::error::Result;

/// CUDA's fused attention copies a mask, in each layer, unless its strides are multiples of this.
const MASK_ALIGNMENT: usize = 8;

/// Neighbouring sequences that take the same number of rows each.
pub struct Group {
    /// How many tokens each sequence has. Any further rows of it are padding.
    pub lengths: Vec<i64>,
    /// The rows that each sequence takes.
    pub rows: i64,
    /// 0 for a token and minus infinity for padding, as `[sequence, 1, 1, row]`, if there is any.
    pub mask: Option<Tensor>,
    start: i64,
}

impl Group {
    /// The group's part of `matrix`, as `[sequence, row, column]`.
    pub fn view(&self, matrix: &Tensor) -> Result<Tensor> {
        let count = self.lengths.len() as i64;
        Ok(matrix.f_narrow(0, self.start, count * self.rows)?.f_view([count, self.rows, -1])?)
    }
}

pub struct Layout {
    pub groups: Vec<Group>,
}

impl Layout {
    /// Each sequence takes just its own rows.
    pub fn packed(lengths: &[i64]) -> Self {
        let mut end = 0;
        let groups = lengths.chunk_by(i64::eq).map(|run| {
            let start = end;
            end += run.iter().sum::<i64>();
            Group { lengths: run.to_vec(), rows: run[0], mask: None, start }
        });
        Self { groups: groups.collect() }
    }

    /// Each sequence takes as many rows as the longest.
    pub fn padded(lengths: &[i64], backend: Backend) -> Result<Self> {
        let rows = lengths.iter().copied().max().unwrap_or_default();
        if lengths.iter().all(|length| *length == rows) {
            return Ok(Self::packed(lengths));
        }
        let stride = (rows as usize).next_multiple_of(MASK_ALIGNMENT);
        let mut mask = vec![f32::NEG_INFINITY; lengths.len() * stride];
        for (sequence, length) in mask.chunks_mut(stride).zip(lengths) {
            sequence[..*length as usize].fill(0.0);
        }
        let mask = backend.upload_slice(&mask)?.f_to_kind(backend.kind)?;
        let mask = mask.f_view([-1, 1, 1, stride as i64])?.f_narrow(3, 0, rows)?;
        let group = Group { lengths: lengths.to_vec(), rows, mask: Some(mask), start: 0 };
        Ok(Self { groups: vec![group] })
    }

    /// The rows that each sequence takes.
    pub fn rows(&self) -> impl Iterator<Item = i64> {
        self.groups.iter().flat_map(|group| group.lengths.iter().map(|_| group.rows))
    }

    /// The rows that `compute` gives for each group, one after the other.
    pub fn map(&self, compute: impl Fn(&Group) -> Result<Tensor>) -> Result<Tensor> {
        match self.groups.as_slice() {
            [only] => compute(only),
            all => Ok(Tensor::f_cat(&all.iter().map(compute).collect::<Result<Vec<_>>>()?, 0)?),
        }
    }
}
