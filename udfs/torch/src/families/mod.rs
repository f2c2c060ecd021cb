//! The architectures, one file each.

mod bert;
mod vit;

use std::path::Path;

use serde::Deserialize;
use tch::Tensor;

use crate::backend::Backend;
use crate::checkpoint::read_config;
use crate::error::{Error, Result};
use crate::layout::Layout;

type Load = fn(&Path, Backend) -> Result<Network>;

/// By the `model_type` in `config.json`.
const FAMILIES: &[(&str, Load)] = &[("bert", bert::load), ("vit", vit::load)];

pub enum Network {
    Text(Box<dyn TextEncoder>),
    Image(Box<dyn ImageClassifier>),
}

pub trait TextEncoder: Send + Sync {
    /// The number of token ids.
    fn vocabulary(&self) -> i64;
    /// The most tokens in a text.
    fn max_length(&self) -> i64;
    /// The final state of each row, from its token id and its position in its text.
    fn encode(&self, ids: &Tensor, positions: &Tensor, layout: &Layout) -> Result<Tensor>;
}

pub trait ImageClassifier: Send + Sync {
    /// The width and the height of its images.
    fn side(&self) -> i64;
    /// From `[image, row, column, channel]` to `[image, class]`.
    fn logits(&self, pixels: &Tensor) -> Result<Tensor>;
}

pub fn load(folder: &Path, backend: Backend) -> Result<Network> {
    #[derive(Deserialize)]
    struct Config {
        model_type: String,
    }
    let Config { model_type } = read_config(folder)?;
    let Some((_, load)) = FAMILIES.iter().find(|(name, _)| *name == model_type) else {
        let known: Vec<&str> = FAMILIES.iter().map(|(name, _)| *name).collect();
        return Err(Error::Model(format!(
            "the architecture `{model_type}` is not supported; these are: {}",
            known.join(", ")
        )));
    };
    load(folder, backend)
}
