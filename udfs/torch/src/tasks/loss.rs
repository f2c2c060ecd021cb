//! A language model's mean loss on the end of each text.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use tch::{Kind, Tensor};

use super::texts;
use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::families::{LanguageModel, TextModel, cannot};
use crate::tokens::Tokens;

/// The logits of one token take 0.6 MB with Qwen's vocabulary, so only this many exist at once.
const TOKENS_PER_CHUNK: i64 = 256;

pub fn run(model: &dyn TextModel, items: &ArrayRef, backend: Backend) -> Result<Tensor> {
    let predictor = model.language_model().ok_or_else(|| cannot("predict the next token"))?;
    let columns = items.as_struct_opt().and_then(|items| {
        let scored = items.column_by_name("scored")?.as_primitive_opt::<UInt32Type>()?;
        Some((items.column_by_name("ids")?, scored.values()))
    });
    let not_scored = || Error::Items("the items are not structs of `ids` and `scored`".to_owned());
    let (ids, scored) = columns.ok_or_else(not_scored)?;
    let texts = texts::read(ids, model)?;
    let scored: Vec<usize> = scored.iter().map(|count| *count as usize).collect();
    for (text, count) in texts.iter().zip(&scored) {
        if !(1..text.len()).contains(count) {
            return Err(Error::Items(format!("cannot score {count} of {} tokens", text.len())));
        }
    }
    let mut means = Vec::new();
    for tokens in texts::passes(model, &texts, backend) {
        let tokens = tokens?;
        let scored = &scored[means.len()..][..tokens.texts.len()];
        let mut losses = token_losses(predictor, &tokens, scored)?.into_iter().map(f64::from);
        let mut mean = |count: usize| losses.by_ref().take(count).sum::<f64>() / count as f64;
        means.extend(scored.iter().map(|count| mean(*count) as f32));
    }
    Ok(Tensor::f_from_slice(&means)?.f_view([-1, 1])?)
}

/// The negative log likelihood of each scored token, text after text.
fn token_losses(model: &dyn LanguageModel, tokens: &Tokens, scored: &[usize]) -> Result<Vec<f32>> {
    let (mut rows, mut targets) = (Vec::new(), Vec::new());
    for ((start, text), count) in tokens.starts().zip(scored) {
        let first = text.len() - count;
        // The state of the token before predicts each.
        rows.extend((first..text.len()).map(|token| start + token as i64 - 1));
        targets.extend(text[first..].iter().map(|id| i64::from(*id)));
    }
    let backend = tokens.backend;
    let chunks = |values| -> Result<Vec<Tensor>> {
        Ok(backend.upload_slice::<i64>(values)?.f_split(TOKENS_PER_CHUNK, 0)?)
    };
    let states = model.states(tokens)?;
    let losses = chunks(&rows)?.into_iter().zip(chunks(&targets)?).map(|(rows, targets)| {
        let logits = model.logits(&states.f_index_select(0, &rows)?)?;
        let likelihoods = logits.f_log_softmax(1, Kind::Float)?;
        Ok(likelihoods.f_gather(1, &targets.f_unsqueeze(1)?, false)?.f_neg_()?)
    });
    backend.download(&Tensor::f_cat(&losses.collect::<Result<Vec<_>>>()?, 0)?)
}
