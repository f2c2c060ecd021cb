//! The Vision Transformer, with or without a classification head.

use tch::Tensor;

use super::patches::{Grid, Patches};
use super::{ImageModel, Network};
use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::encoder::{Blueprint, Encoder, EncoderConfig, Keep};
use crate::error::Result;
use crate::head::Head;
use crate::layers::{Activation, LayerNorm, Weight};

const CLASS_TOKEN: &str = "embeddings.cls_token";

const BLUEPRINT: Blueprint = Blueprint {
    normalizes_first: true,
    is_causal: false,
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

struct Vit {
    patches: Patches,
    encoder: Encoder,
    norm: LayerNorm,
    head: Head,
}

pub fn load(config: &Config, checkpoint: Checkpoint) -> Result<Network> {
    let checkpoint = &checkpoint.rooted_at(CLASS_TOKEN)?;
    let query_key_value_bias = config.get_or("qkv_bias", true)?.into();
    let encoder = EncoderConfig { query_key_value_bias, ..EncoderConfig::BASE }.updated(config)?;
    let (grid, width) = (Grid::read(config, 16)?, encoder.width);
    let projection = |part, shape: &[i64]| {
        checkpoint.tensor(&format!("embeddings.patch_embeddings.projection.{part}"), shape)
    };
    let kernel = projection("weight", &[width, 3, grid.patch, grid.patch])?;
    let classifier = ("classifier", config.classes()?, Activation::Linear);
    Ok(Network::of_images(Vit {
        patches: Patches::new(
            grid,
            (kernel, Some(projection("bias", &[width])?)),
            Weight::load(checkpoint, CLASS_TOKEN, &[1, 1, width])?,
            Weight::load(checkpoint, "embeddings.position_embeddings", &[1, grid.tokens(), width])?,
            checkpoint.backend,
        )?,
        encoder: Encoder::load(checkpoint, &encoder, &BLUEPRINT)?,
        norm: encoder.norm(checkpoint, "layernorm")?,
        head: Head::classifier(checkpoint, width, &[classifier])?,
    }))
}

impl ImageModel for Vit {
    fn side(&self) -> Option<i64> {
        Some(self.patches.grid.side)
    }

    fn embed(&self, pixels: &Tensor) -> Result<Tensor> {
        let (states, layout) = self.patches.apply(pixels)?;
        self.norm.apply(&self.encoder.apply(states, &layout, Keep::First)?)
    }

    fn classify(&self, pixels: &Tensor) -> Result<Tensor> {
        self.head.apply(|| self.embed(pixels))
    }
}
