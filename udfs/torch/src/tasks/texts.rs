//! Checks texts, and cuts them into passes.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use tch::Tensor;

use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::families::TextModel;
use crate::tokens::Tokens;

/// More are no faster on a CPU, and take more memory.
const TOKENS_PER_PASS: usize = 1024;

/// CUDA's attention kernels give each text a place in a dimension of their grid that ends here.
const TEXTS_PER_PASS: usize = 65535;

/// Checks here what would be a fatal assertion on a GPU.
pub fn read<'a>(items: &'a ArrayRef, model: &dyn TextModel) -> Result<Vec<&'a [u32]>> {
    let not_tokens = || Error::Items("the items are not lists of token ids".to_owned());
    let lists = items.as_list_opt::<i64>().ok_or_else(not_tokens)?;
    let ids = lists.values().as_primitive_opt::<UInt32Type>().ok_or_else(not_tokens)?.values();
    let limits = model.limits();
    let texts = lists.offsets().windows(2).map(|ends| {
        let text = &ids[ends[0] as usize..ends[1] as usize];
        let is_unknown = |id: &&u32| limits.vocabulary.is_some_and(|end| i64::from(**id) >= end);
        let problem = match (text.len() as i64, limits.length, text.iter().find(is_unknown)) {
            (0, ..) => "the text has no tokens".to_owned(),
            (length, Some(most), _) if length > most => {
                format!("the model takes at most {most} tokens, not {length}")
            }
            (.., Some(id)) => format!("the model has no token {id}"),
            _ => return Ok(text),
        };
        Err(Error::Items(problem))
    });
    texts.collect()
}

/// The texts of each pass, laid out for the model.
pub fn passes<'a>(
    model: &dyn TextModel,
    texts: &'a [&'a [u32]],
    backend: Backend,
) -> impl Iterator<Item = Result<Tokens<'a>>> {
    let budget = if backend.pads { usize::MAX } else { TOKENS_PER_PASS };
    let backend = Backend { pads: backend.pads || model.needs_padding(), ..backend };
    let mut tokens = 0;
    let passes = texts.chunk_by(move |last, next| {
        tokens += last.len();
        let fits = tokens + next.len() <= budget;
        if !fits {
            tokens = 0;
        }
        fits
    });
    passes
        .flat_map(|texts| texts.chunks(TEXTS_PER_PASS))
        .map(move |texts| Tokens::new(texts, backend))
}

/// A row for each text, where `compute` gives one for each sequence of a pass.
pub fn run(
    model: &dyn TextModel,
    texts: &[&[u32]],
    backend: Backend,
    compute: impl Fn(&Tokens) -> Result<Tensor>,
) -> Result<Tensor> {
    let outputs = passes(model, texts, backend).map(|tokens| {
        let tokens = tokens?;
        Ok(compute(&tokens)?.f_narrow(0, 0, tokens.texts.len() as i64)?)
    });
    Ok(Tensor::f_cat(&outputs.collect::<Result<Vec<_>>>()?, 0)?)
}
