use std::iter;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use dj_sql_wire::Pooling;
use tch::Tensor;

use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::families::TextEncoder;
use crate::layout::{Group, Layout};

/// More are no faster on a CPU, and take more memory.
const TOKENS_PER_PASS: usize = 1024;

/// oneDNN compiles and keeps kernels for each number of rows, so passes are filled up to a
/// multiple of this.
const ROW_STEP: usize = 16;

/// The vectors, as a matrix for each pass.
pub fn run(
    encoder: &dyn TextEncoder,
    pooling: &[Pooling],
    normalize: bool,
    items: &ArrayRef,
    backend: Backend,
) -> Result<Vec<Tensor>> {
    let texts = read_texts(items, encoder)?;
    let budget = if backend.pads { usize::MAX } else { TOKENS_PER_PASS };
    let mut tokens = 0;
    let passes = texts.chunk_by(|last, next| {
        tokens += last.len();
        let fits = tokens + next.len() <= budget;
        if !fits {
            tokens = 0;
        }
        fits
    });
    let vectors = passes.map(|texts| {
        let mut vectors = embed(encoder, pooling, texts, backend)?;
        if normalize {
            let lengths = vectors.f_norm_scalaropt_dim(2, [1], true)?.f_clamp_min(1e-12)?;
            vectors = vectors.f_div(&lengths)?;
        }
        Ok(vectors)
    });
    vectors.collect()
}

/// Checks here what would be a fatal assertion on a GPU.
fn read_texts<'a>(items: &'a ArrayRef, encoder: &dyn TextEncoder) -> Result<Vec<&'a [u32]>> {
    let not_tokens = || Error::Items("the items are not lists of token ids".to_owned());
    let lists = items.as_list_opt::<i64>().ok_or_else(not_tokens)?;
    let ids = lists.values().as_primitive_opt::<UInt32Type>().ok_or_else(not_tokens)?.values();
    let (vocabulary, max_length) = (encoder.vocabulary(), encoder.max_length());
    let texts = lists.offsets().windows(2).map(|ends| {
        let text = &ids[ends[0] as usize..ends[1] as usize];
        if !(1..=max_length).contains(&(text.len() as i64)) {
            let problem = format!("the model takes 1 to {max_length} tokens, not {}", text.len());
            return Err(Error::Items(problem));
        }
        match text.iter().find(|id| i64::from(**id) >= vocabulary) {
            Some(id) => Err(Error::Items(format!("the model has no token {id}"))),
            None => Ok(text),
        }
    });
    texts.collect()
}

fn embed(
    encoder: &dyn TextEncoder,
    pooling: &[Pooling],
    texts: &[&[u32]],
    backend: Backend,
) -> Result<Tensor> {
    let mut lengths: Vec<i64> = texts.iter().map(|text| text.len() as i64).collect();
    let layout = if backend.pads {
        Layout::padded(&lengths, backend.device)?
    } else {
        let tokens: usize = texts.iter().map(|text| text.len()).sum();
        lengths.extend(iter::repeat_n(1, tokens.next_multiple_of(ROW_STEP) - tokens));
        Layout::packed(&lengths)
    };
    let (mut ids, mut positions) = (Vec::new(), Vec::new());
    for (index, rows) in layout.rows().enumerate() {
        let text = texts.get(index).copied().unwrap_or_default();
        ids.extend(text.iter().map(|id| i64::from(*id)));
        positions.extend(0..rows);
        ids.resize(positions.len(), 0);
    }
    let on_device = |values| Tensor::f_from_slice(values)?.f_to_device(backend.device);
    let states = encoder.encode(&on_device(&ids)?, &on_device(&positions)?, &layout)?;
    let vectors = layout.map(|group| {
        let states = group.view(&states)?;
        let parts = pooling.iter().map(|pooling| pool(&states, group, *pooling));
        Ok(Tensor::f_cat(&parts.collect::<Result<Vec<_>>>()?, 1)?)
    })?;
    Ok(vectors.f_narrow(0, 0, texts.len() as i64)?)
}

/// From `[sequence, row, column]` to `[sequence, column]`.
fn pool(states: &Tensor, group: &Group, pooling: Pooling) -> Result<Tensor> {
    // The share of the `token`th, from 1, of `length` tokens.
    let share: fn(f32, f32) -> f32 = match pooling {
        Pooling::First => return Ok(states.f_select(1, 0)?),
        Pooling::Max => {
            let Some(mask) = &group.mask else { return Ok(states.f_amax([1], false)?) };
            let is_padding = mask.f_view([-1, group.rows, 1])?.f_logical_not()?;
            return Ok(states.f_masked_fill(&is_padding, f64::NEG_INFINITY)?.f_amax([1], false)?);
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
    let shares = Tensor::f_from_slice(&shares)?.f_to_device(states.device())?;
    Ok(shares.f_view([-1, 1, group.rows])?.f_bmm(states)?.f_squeeze_dim(1)?)
}

#[cfg(test)]
mod tests {
    use tch::Device;

    use super::*;

    #[test]
    fn each_pooling_follows_its_definition_and_ignores_padding() {
        let layout = Layout::padded(&[4, 5], Device::Cpu).unwrap();
        let states = Tensor::from_slice(&[1f32, 7., 3., 5., 99., 0., 0., 0., 0., 0.]);
        for (pooling, expected) in [
            (Pooling::First, 1.0),
            (Pooling::Max, 7.0),
            (Pooling::Mean, 4.0),
            (Pooling::MeanSqrtLength, 8.0),
            (Pooling::WeightedMean, 4.4),
            (Pooling::Last, 5.0),
        ] {
            let pooled = pool(&states.view([2, 5, 1]), &layout.groups[0], pooling).unwrap();
            assert!((pooled.double_value(&[0, 0]) - expected).abs() < 1e-6, "{pooling:?}");
        }
    }
}
