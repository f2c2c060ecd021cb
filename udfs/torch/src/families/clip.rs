//! CLIP: a tower for images and one for text, which project into one space.

use dj_sql_wire::Pooling;
use tch::Tensor;

use super::patches::{Grid, Patches};
use super::{ImageModel, Limits, Network, TextModel, aesthetics};
use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::encoder::{Blueprint, Encoder, EncoderConfig, Keep};
use crate::error::Result;
use crate::head::Head;
use crate::layers::{Activation, Bias, LayerNorm, Linear, Weight, normalize};
use crate::tokens::Tokens;

const CLASS_TOKEN: &str = "vision_model.embeddings.class_embedding";
const WORDS: &str = "text_model.embeddings.token_embedding.weight";

/// The first checkpoints give this as `eos_token_id` by mistake. Their end token is the largest.
const MISTAKEN_END: u32 = 2;

const VISION: Blueprint = Blueprint {
    normalizes_first: true,
    is_causal: false,
    layers: "vision_model.encoder.layers",
    query_key_value: ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    attention_output: "self_attn.out_proj",
    attention_norm: "layer_norm1",
    expand: "mlp.fc1",
    contract: "mlp.fc2",
    feed_forward_norm: "layer_norm2",
};
const TEXT: Blueprint =
    Blueprint { is_causal: true, layers: "text_model.encoder.layers", ..VISION };

const VISION_DEFAULTS: EncoderConfig =
    EncoderConfig { epsilon: 1e-5, activation: Activation::QuickGelu, ..EncoderConfig::BASE };
const TEXT_DEFAULTS: EncoderConfig =
    EncoderConfig { width: 512, heads: 8, inner_width: 2048, ..VISION_DEFAULTS };

pub fn load(config: &Config, checkpoint: Checkpoint) -> Result<Network> {
    let checkpoint = &checkpoint.rooted_at(CLASS_TOKEN)?;
    // Where an old file has both, transformers goes by the one that ends in `_dict`.
    let tower = |name: &str| match config.get(&format!("{name}_dict"))? {
        Some(tower) => Ok(tower),
        None => config.get_or(name, Config::default()),
    };
    Ok(Network {
        text: Some(Box::new(TextTower::load(config, &tower("text_config")?, checkpoint)?)),
        image: Some(Box::new(VisionTower::load(config, &tower("vision_config")?, checkpoint)?)),
        logit_scale: Some(checkpoint.number("logit_scale")?),
        speech: None,
    })
}

pub fn load_text(config: &Config, checkpoint: Checkpoint) -> Result<Network> {
    Ok(Network::of_text(TextTower::load(config, config, &checkpoint.rooted_at(WORDS)?)?))
}

pub fn load_vision(config: &Config, checkpoint: Checkpoint) -> Result<Network> {
    Ok(Network::of_images(VisionTower::load(config, config, &checkpoint.rooted_at(CLASS_TOKEN)?)?))
}

fn features(model: &Config) -> Result<i64> {
    model.size("projection_dim", 512)
}

fn projection(model: &Config, checkpoint: &Checkpoint, name: &str, width: i64) -> Result<Linear> {
    Linear::load(checkpoint, name, width, features(model)?, Bias::Without)
}

struct VisionTower {
    patches: Patches,
    first_norm: LayerNorm,
    encoder: Encoder,
    last_norm: LayerNorm,
    projection: Linear,
    aesthetics: Head,
}

impl VisionTower {
    fn load(model: &Config, tower: &Config, checkpoint: &Checkpoint) -> Result<Self> {
        let (encoder, grid) = (VISION_DEFAULTS.updated(tower)?, Grid::read(tower, 32)?);
        let width = encoder.width;
        let name = |part| format!("vision_model.embeddings.{part}_embedding.weight");
        Ok(Self {
            patches: Patches::new(
                grid,
                (checkpoint.tensor(&name("patch"), &[width, 3, grid.patch, grid.patch])?, None),
                Weight::load(checkpoint, CLASS_TOKEN, &[width])?,
                Weight::load(checkpoint, &name("position"), &[grid.tokens(), width])?,
                checkpoint.backend,
            )?,
            first_norm: encoder.norm(checkpoint, "vision_model.pre_layrnorm")?,
            encoder: Encoder::load(checkpoint, &encoder, &VISION)?,
            last_norm: encoder.norm(checkpoint, "vision_model.post_layernorm")?,
            projection: projection(model, checkpoint, "visual_projection", width)?,
            aesthetics: aesthetics::load_head(model, checkpoint, features(model)?)?,
        })
    }
}

impl ImageModel for VisionTower {
    fn side(&self) -> Option<i64> {
        Some(self.patches.grid.side)
    }

    fn embed(&self, pixels: &Tensor) -> Result<Tensor> {
        let (states, layout) = self.patches.apply(pixels)?;
        let states = self.encoder.apply(self.first_norm.apply(&states)?, &layout, Keep::First)?;
        self.projection.apply(&self.last_norm.apply(&states)?)
    }

    fn classify(&self, pixels: &Tensor) -> Result<Tensor> {
        self.aesthetics.apply(|| Ok(normalize(&self.embed(pixels)?)?.f_to_kind(pixels.f_kind()?)?))
    }
}

struct TextTower {
    limits: Limits,
    end_token: u32,
    words: Weight,
    positions: Weight,
    encoder: Encoder,
    norm: LayerNorm,
    projection: Linear,
}

impl TextTower {
    fn load(model: &Config, tower: &Config, checkpoint: &Checkpoint) -> Result<Self> {
        let encoder = TEXT_DEFAULTS.updated(tower)?;
        let width = encoder.width;
        let vocabulary = tower.size("vocab_size", 49408)?;
        let length = tower.size("max_position_embeddings", 77)?;
        let positions = "text_model.embeddings.position_embedding.weight";
        Ok(Self {
            limits: Limits { vocabulary: Some(vocabulary), length: Some(length) },
            end_token: tower.get_or("eos_token_id", 49407)?,
            words: Weight::load(checkpoint, WORDS, &[vocabulary, width])?,
            positions: Weight::load(checkpoint, positions, &[length, width])?,
            encoder: Encoder::load(checkpoint, &encoder, &TEXT)?,
            norm: encoder.norm(checkpoint, "text_model.final_layer_norm")?,
            projection: projection(model, checkpoint, "text_projection", width)?,
        })
    }

    /// The token whose state stands for the text. With no end token, transformers takes the first.
    fn end_of(&self, text: &[u32]) -> usize {
        let end = match self.end_token {
            MISTAKEN_END => text.iter().max(),
            _ => Some(&self.end_token),
        };
        text.iter().position(|id| Some(id) == end).unwrap_or_default()
    }
}

impl TextModel for TextTower {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn embed(&self, tokens: &Tokens, _pooling: &[Pooling]) -> Result<Tensor> {
        let ends: Vec<i64> =
            tokens.starts().map(|(start, text)| start + self.end_of(text) as i64).collect();
        let ends = tokens.backend.upload_slice(&ends)?;
        let positions = self.positions.rows(&tokens.positions()?)?;
        let states = self.words.rows(&tokens.ids()?)?.f_add_(&positions)?;
        let states = self.encoder.apply(states, &tokens.layout, Keep::All)?;
        self.projection.apply(&self.norm.apply(&states.f_index_select(0, &ends)?)?)
    }
}
