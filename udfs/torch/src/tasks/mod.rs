//! From a request's items to its outputs.

mod greedy;
mod images;
mod loss;
mod speech;
mod texts;

use std::sync::Arc;

use arrow_array::{ArrayRef, FixedSizeListArray, Float32Array};
use arrow_schema::{DataType, Field};
use dj_sql_wire::{Length, Task};
use tch::{Kind, Tensor};

use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::families::{Network, cannot};
use crate::layers::normalize;

pub fn run(network: &Network, task: &Task, items: &ArrayRef, backend: Backend) -> Result<ArrayRef> {
    let text = || network.text.as_deref().ok_or_else(|| network.cannot("read text"));
    let image = || network.image.as_deref().ok_or_else(|| network.cannot("read images"));
    if items.is_empty() {
        return Err(Error::Items("there are no items".to_owned()));
    }
    let outputs = match task {
        Task::EmbedText { pooling, length } => {
            let model = text()?;
            let texts = texts::read(items, model)?;
            let vectors = texts::run(model, &texts, backend, |it| model.embed(it, pooling))?;
            rescale(vectors, *length, network)?
        }
        Task::ClassifyText => {
            let model = text()?;
            texts::run(model, &texts::read(items, model)?, backend, |it| model.classify(it))?
        }
        Task::TextLoss => loss::run(text()?, items, backend)?,
        Task::EmbedImage { pixels, length } => {
            let model = image()?;
            let vectors = images::run(model, pixels, items, backend, |it| model.embed(it))?;
            rescale(vectors, *length, network)?
        }
        Task::ClassifyImage(pixels) => {
            let model = image()?;
            images::run(model, pixels, items, backend, |it| model.classify(it))?
        }
        Task::Transcribe(decoding) => {
            let model = network.speech.as_ref().ok_or_else(|| network.cannot("read speech"))?;
            return speech::run(model, decoding, items, backend);
        }
    };
    let (_, width) = outputs.size2()?;
    let field = Arc::new(Field::new_list_field(DataType::Float32, true));
    let values = backend.download(&outputs)?;
    // A filter would drop such a row as out of range, without a word.
    if backend.kind == Kind::Half && values.iter().any(|value| !value.is_finite()) {
        return Err(overflow());
    }
    let values = Arc::new(Float32Array::from(values));
    let lists = FixedSizeListArray::try_new(field, width as i32, values, None);
    Ok(Arc::new(lists.map_err(|error| Error::Model(error.to_string()))?))
}

fn overflow() -> Error {
    Error::Items("the result overflows in float16; try bfloat16".to_owned())
}

fn rescale(vectors: Tensor, length: Length, network: &Network) -> Result<Tensor> {
    match (length, network.logit_scale) {
        (Length::Raw, _) => Ok(vectors),
        (Length::Unit, _) => normalize(&vectors),
        (Length::Logit, Some(scale)) => Ok(normalize(&vectors)?.f_mul_scalar_(scale.exp())?),
        (Length::Logit, None) => Err(cannot("compare images with texts: it has no `logit_scale`")),
    }
}
