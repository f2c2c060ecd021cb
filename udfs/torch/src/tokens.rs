//! The texts of one pass through a network, and how their states become vectors.

use std::iter;

use dj_sql_wire::Pooling;
use tch::{Kind, Tensor};

use crate::backend::Backend;
use crate::error::Result;
use crate::layout::{Group, Layout};

/// oneDNN compiles and keeps kernels for each number of rows, so passes are filled up to a
/// multiple of this.
const ROW_STEP: usize = 16;

pub struct Tokens<'a> {
    /// None is empty.
    pub texts: &'a [&'a [u32]],
    /// It may have more sequences than there are texts. What comes of those is dropped.
    pub layout: Layout,
    pub backend: Backend,
}

impl<'a> Tokens<'a> {
    pub fn new(texts: &'a [&'a [u32]], backend: Backend) -> Result<Self> {
        let mut lengths: Vec<i64> = texts.iter().map(|text| text.len() as i64).collect();
        let layout = if backend.pads {
            Layout::padded(&lengths, backend)?
        } else {
            let tokens: usize = texts.iter().map(|text| text.len()).sum();
            lengths.extend(iter::repeat_n(1, tokens.next_multiple_of(ROW_STEP) - tokens));
            Layout::packed(&lengths)
        };
        Ok(Self { texts, layout, backend })
    }

    /// A number for each row: what `numbers` gives for the tokens of each text, and 0 for padding.
    pub fn per_row<I>(&self, numbers: impl Fn(&'a [u32]) -> I) -> Result<Tensor>
    where
        I: Iterator<Item = i64>,
    {
        let mut all = Vec::new();
        for (index, rows) in self.layout.rows().enumerate() {
            let end = all.len() + rows as usize;
            all.extend(numbers(self.texts.get(index).copied().unwrap_or_default()));
            all.resize(end, 0);
        }
        self.backend.upload_slice(&all)
    }

    pub fn ids(&self) -> Result<Tensor> {
        self.per_row(|text| text.iter().map(|id| i64::from(*id)))
    }

    pub fn positions(&self) -> Result<Tensor> {
        self.per_row(|text| 0..text.len() as i64)
    }

    /// Each text, after its first row.
    pub fn starts(&self) -> impl Iterator<Item = (i64, &'a [u32])> {
        let starts = self.layout.rows().scan(0, |end, rows| {
            *end += rows;
            Some(*end - rows)
        });
        starts.zip(self.texts.iter().copied())
    }

    /// From a row for each token to a row for each sequence, in float32.
    pub fn pool(&self, states: &Tensor, pooling: &[Pooling]) -> Result<Tensor> {
        let states = states.f_to_kind(Kind::Float)?;
        self.layout.map(|group| {
            let states = group.view(&states)?;
            let parts = pooling.iter().map(|pooling| self.pool_group(&states, group, *pooling));
            Ok(Tensor::f_cat(&parts.collect::<Result<Vec<_>>>()?, 1)?)
        })
    }

    /// From `[sequence, row, column]` to `[sequence, column]`.
    fn pool_group(&self, states: &Tensor, group: &Group, pooling: Pooling) -> Result<Tensor> {
        // The share of the `token`th, from 1, of `length` tokens.
        let share: fn(f32, f32) -> f32 = match pooling {
            Pooling::First => return Ok(states.f_select(1, 0)?),
            Pooling::Max => {
                let Some(mask) = &group.mask else { return Ok(states.f_amax([1], false)?) };
                let mask = mask.f_select(1, 0)?.f_transpose(1, 2)?;
                return Ok(states.f_add(&mask)?.f_amax([1], false)?);
            }
            Pooling::Mean => |_, length| 1.0 / length,
            Pooling::MeanSqrtLength => |_, length| 1.0 / length.sqrt(),
            Pooling::WeightedMean => |token, length| 2.0 * token / (length * (length + 1.0)),
            Pooling::Last => |token, length| f32::from(token == length),
        };
        let mut shares = Vec::new();
        for length in &group.lengths {
            shares.extend((1..=*length).map(|token| share(token as f32, *length as f32)));
            shares.extend((*length..group.rows).map(|_| 0.0));
        }
        let shares = self.backend.upload_slice(&shares)?;
        Ok(shares.f_view([-1, 1, group.rows])?.f_bmm(states)?.f_squeeze_dim(1)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pooling_follows_its_definition_and_ignores_padding() {
        let backend = Backend { pads: true, ..Backend::cpu() };
        let tokens = Tokens::new(&[&[0; 4], &[0; 5]], backend).unwrap();
        let states = Tensor::from_slice(&[1f32, 7., 3., 5., 99., 0., 0., 0., 0., 0.]);
        for (pooling, expected) in [
            (Pooling::First, 1.0),
            (Pooling::Max, 7.0),
            (Pooling::Mean, 4.0),
            (Pooling::MeanSqrtLength, 8.0),
            (Pooling::WeightedMean, 4.4),
            (Pooling::Last, 5.0),
        ] {
            let pooled = tokens.pool(&states.view([10, 1]), &[pooling]).unwrap();
            assert!((pooled.double_value(&[0, 0]) - expected).abs() < 1e-6, "{pooling:?}");
        }
    }
}
