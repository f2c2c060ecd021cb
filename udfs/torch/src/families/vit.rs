//! The Vision Transformer, with a classification head.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use tch::Tensor;

use super::{ImageClassifier, Network};
use crate::backend::Backend;
use crate::checkpoint::{Checkpoint, Weight, read_config};
use crate::encoder::{Blueprint, Encoder, EncoderConfig, Keep};
use crate::error::{Error, Result};
use crate::layers::{LayerNorm, Linear};
use crate::layout::Layout;

const BLUEPRINT: Blueprint = Blueprint {
    normalizes_first: true,
    layers: "encoder.layer",
    query_key_value: [
        "attention.attention.query",
        "attention.attention.key",
        "attention.attention.value",
    ],
    attention_output: "attention.output.dense",
    attention_norm: "layernorm_before",
    expand: "intermediate.dense",
    contract: "output.dense",
    feed_forward_norm: "layernorm_after",
};

#[derive(Deserialize)]
#[serde(default)]
struct Config {
    image_size: u16,
    patch_size: u16,
    id2label: Option<HashMap<String, IgnoredAny>>,
    #[serde(flatten)]
    encoder: EncoderConfig,
}

impl Default for Config {
    fn default() -> Self {
        Self { image_size: 224, patch_size: 16, id2label: None, encoder: EncoderConfig::default() }
    }
}

struct Vit {
    side: i64,
    patch: i64,
    /// The patch convolution as a matrix product, which CUDA does not round to TF32.
    projection: Linear,
    class_token: Weight,
    positions: Weight,
    encoder: Encoder,
    norm: LayerNorm,
    classifier: Linear,
}

pub fn load(folder: &Path, backend: Backend) -> Result<Network> {
    let config: Config = read_config(folder)?;
    let (side, patch) = (i64::from(config.image_size), i64::from(config.patch_size));
    if !(1..=side).contains(&patch) {
        let problem = format!("config.json: patches of {patch} do not fit images of {side}");
        return Err(Error::Model(problem));
    }
    let tokens = (side / patch).pow(2) + 1;
    let classes = config.id2label.as_ref().map_or(2, HashMap::len) as i64;
    let EncoderConfig { hidden_size: width, layer_norm_eps: epsilon, .. } = config.encoder;
    Checkpoint::with(folder, "vit", backend, |checkpoint| {
        let tensor = |name, shape: &[i64]| checkpoint.tensor(&format!("embeddings.{name}"), shape);
        let kernel = tensor("patch_embeddings.projection.weight", &[width, 3, patch, patch])?;
        let channels_last = kernel.f_permute([0, 2, 3, 1])?.f_reshape([width, -1])?;
        let bias = tensor("patch_embeddings.projection.bias", &[width])?;
        Ok(Network::Image(Box::new(Vit {
            side,
            patch,
            encoder: Encoder::load(checkpoint, &config.encoder, &BLUEPRINT)?,
            projection: Linear::new(channels_last, bias, backend)?,
            class_token: tensor("cls_token", &[1, 1, width])?.into(),
            positions: tensor("position_embeddings", &[1, tokens, width])?.into(),
            norm: LayerNorm::load(checkpoint, "layernorm", width, epsilon)?,
            classifier: Linear::load(checkpoint, "classifier", width, classes)?,
        })))
    })
}

impl ImageClassifier for Vit {
    fn side(&self) -> i64 {
        self.side
    }

    fn logits(&self, pixels: &Tensor) -> Result<Tensor> {
        let (images, ..) = pixels.size4()?;
        let (patch, across) = (self.patch, self.side / self.patch);
        let patches = pixels
            .f_narrow(1, 0, across * patch)?
            .f_narrow(2, 0, across * patch)?
            .f_reshape([images, across, patch, across, patch * 3])?
            .f_transpose(2, 3)?
            .f_reshape([-1, patch * patch * 3])?;
        let patches = self.projection.apply(&patches)?.f_view([images, across * across, -1])?;
        let class_tokens = self.class_token.get().f_expand([images, -1, -1], false)?;
        let states = Tensor::f_cat(&[class_tokens, patches], 1)?.f_add_(&self.positions.get())?;

        let layout = Layout::packed(&vec![across * across + 1; images as usize]);
        let states = self.encoder.apply(states.f_flatten(0, 1)?, &layout, Keep::First)?;
        self.classifier.apply(&self.norm.apply(&states)?)
    }
}
