//! BERT.

use std::path::Path;

use serde::Deserialize;
use tch::Tensor;

use super::{Network, TextEncoder};
use crate::backend::Backend;
use crate::checkpoint::{Checkpoint, Weight, read_config};
use crate::encoder::{Blueprint, Encoder, EncoderConfig, Keep};
use crate::error::{Error, Result};
use crate::layers::LayerNorm;
use crate::layout::Layout;

const BLUEPRINT: Blueprint = Blueprint {
    normalizes_first: false,
    layers: "encoder.layer",
    query_key_value: ["attention.self.query", "attention.self.key", "attention.self.value"],
    attention_output: "attention.output.dense",
    attention_norm: "attention.output.LayerNorm",
    expand: "intermediate.dense",
    contract: "output.dense",
    feed_forward_norm: "output.LayerNorm",
};

#[derive(Deserialize)]
#[serde(default)]
struct Config {
    vocab_size: i64,
    max_position_embeddings: i64,
    type_vocab_size: i64,
    position_embedding_type: String,
    is_decoder: bool,
    #[serde(flatten)]
    encoder: EncoderConfig,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            vocab_size: 30522,
            max_position_embeddings: 512,
            type_vocab_size: 2,
            position_embedding_type: "absolute".to_owned(),
            is_decoder: false,
            encoder: EncoderConfig::default(),
        }
    }
}

struct Bert {
    config: Config,
    words: Weight,
    /// With the embedding of the first segment added, which a single text is all in.
    positions: Weight,
    norm: LayerNorm,
    encoder: Encoder,
}

pub fn load(folder: &Path, backend: Backend) -> Result<Network> {
    let config: Config = read_config(folder)?;
    if config.position_embedding_type != "absolute" {
        let kind = &config.position_embedding_type;
        return Err(Error::Model(format!("`{kind}` position embeddings are not supported")));
    }
    if config.is_decoder {
        return Err(Error::Model("BERT with `is_decoder` is not supported".to_owned()));
    }
    Checkpoint::with(folder, "bert", backend, |checkpoint| {
        let EncoderConfig { hidden_size: width, layer_norm_eps: epsilon, .. } = config.encoder;
        let table = |name, rows| {
            checkpoint.tensor(&format!("embeddings.{name}_embeddings.weight"), &[rows, width])
        };
        let segment = table("token_type", config.type_vocab_size)?.f_select(0, 0)?;
        Ok(Network::Text(Box::new(Bert {
            words: table("word", config.vocab_size)?.into(),
            positions: table("position", config.max_position_embeddings)?.f_add(&segment)?.into(),
            norm: LayerNorm::load(checkpoint, "embeddings.LayerNorm", width, epsilon)?,
            encoder: Encoder::load(checkpoint, &config.encoder, &BLUEPRINT)?,
            config,
        })))
    })
}

impl TextEncoder for Bert {
    fn vocabulary(&self) -> i64 {
        self.config.vocab_size
    }

    fn max_length(&self) -> i64 {
        self.config.max_position_embeddings
    }

    fn encode(&self, ids: &Tensor, positions: &Tensor, layout: &Layout) -> Result<Tensor> {
        let positions = self.positions.get().f_index_select(0, positions)?;
        let states = self.words.get().f_index_select(0, ids)?.f_add_(&positions)?;
        self.encoder.apply(self.norm.apply(&states)?, layout, Keep::All)
    }
}
