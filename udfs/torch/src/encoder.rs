//! The transformer encoder. A family gives it the names of its weights and its own embeddings.

use tch::Tensor;

use crate::attention::{Sight, attend};
use crate::checkpoint::Checkpoint;
use crate::config::{Config, invalid};
use crate::error::Result;
use crate::layers::{Activation, Bias, LayerNorm, Linear};
use crate::layout::Layout;

/// The encoder's part of `config.json`.
#[derive(Clone, Copy)]
pub struct EncoderConfig {
    pub width: i64,
    pub layers: i64,
    pub heads: i64,
    pub inner_width: i64,
    pub epsilon: f64,
    pub activation: Activation,
    pub query_key_value_bias: Bias,
}

impl EncoderConfig {
    /// The defaults of BERT and ViT.
    pub const BASE: Self = Self {
        width: 768,
        layers: 12,
        heads: 12,
        inner_width: 3072,
        epsilon: 1e-12,
        activation: Activation::Gelu,
        query_key_value_bias: Bias::With,
    };

    /// These defaults, with what `config` sets under the usual names.
    pub fn updated(self, config: &Config) -> Result<Self> {
        Ok(Self {
            width: config.size("hidden_size", self.width)?,
            layers: config.size("num_hidden_layers", self.layers)?,
            heads: config.size("num_attention_heads", self.heads)?,
            inner_width: config.size("intermediate_size", self.inner_width)?,
            epsilon: config.get_or("layer_norm_eps", self.epsilon)?,
            activation: config.get_or("hidden_act", self.activation)?,
            ..self
        })
    }

    pub fn norm(&self, checkpoint: &Checkpoint, name: &str) -> Result<LayerNorm> {
        LayerNorm::load(checkpoint, name, self.width, self.epsilon)
    }
}

/// How a family arranges a layer, and what it calls the parts.
pub struct Blueprint {
    /// Whether each half of a layer normalises its input, rather than its sum with the input.
    pub normalizes_first: bool,
    /// Whether a token sees only those before it.
    pub is_causal: bool,
    /// The name of a layer, up to its number.
    pub layers: &'static str,
    pub query_key_value: [&'static str; 3],
    pub attention_output: &'static str,
    pub attention_norm: &'static str,
    pub expand: &'static str,
    pub contract: &'static str,
    pub feed_forward_norm: &'static str,
}

/// The tokens whose final states are wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    All,
    /// The first of each sequence, which saves most of the last layer.
    First,
}

pub struct Encoder {
    layers: Vec<Layer>,
    heads: i64,
    activation: Activation,
    normalizes_first: bool,
    is_causal: bool,
}

struct Layer {
    query_key_value: Linear,
    attention_output: Linear,
    attention_norm: LayerNorm,
    expand: Linear,
    contract: Linear,
    feed_forward_norm: LayerNorm,
}

impl Encoder {
    pub fn load(checkpoint: &Checkpoint, config: &EncoderConfig, plan: &Blueprint) -> Result<Self> {
        let EncoderConfig { width, heads, .. } = *config;
        if width % heads != 0 {
            return Err(invalid(format!("{heads} heads do not divide the width {width}")));
        }
        let layers = (0..config.layers).map(|index| Layer::load(checkpoint, config, plan, index));
        Ok(Self {
            layers: layers.collect::<Result<_>>()?,
            heads,
            activation: config.activation,
            normalizes_first: plan.normalizes_first,
            is_causal: plan.is_causal,
        })
    }

    /// From a row for each token to a row for each kept token.
    pub fn apply(&self, mut states: Tensor, layout: &Layout, keep: Keep) -> Result<Tensor> {
        for (index, layer) in self.layers.iter().enumerate() {
            let keep = if index + 1 == self.layers.len() { keep } else { Keep::All };
            states = self.residual(&states, &layer.attention_norm, layout, keep, |input| {
                let mixed = self.attend(&layer.query_key_value.apply(input)?, layout, keep)?;
                layer.attention_output.apply(&mixed)
            })?;
            states =
                self.residual(&states, &layer.feed_forward_norm, layout, Keep::All, |input| {
                    layer.contract.apply(&layer.expand.apply_then(input, self.activation)?)
                })?;
        }
        Ok(states)
    }

    /// Half a layer: the kept rows of `states` plus what `block` makes of them.
    fn residual(
        &self,
        states: &Tensor,
        norm: &LayerNorm,
        layout: &Layout,
        keep: Keep,
        block: impl FnOnce(&Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let kept = match keep {
            Keep::All => states.shallow_clone(),
            Keep::First => layout.map(|group| Ok(group.view(states)?.f_select(1, 0)?))?,
        };
        if self.normalizes_first {
            Ok(block(&norm.apply(states)?)?.f_add_(&kept)?)
        } else {
            norm.apply(&block(states)?.f_add_(&kept)?)
        }
    }

    fn attend(&self, query_key_value: &Tensor, layout: &Layout, keep: Keep) -> Result<Tensor> {
        layout.map(|group| {
            let joined = group.view(query_key_value)?.f_unflatten(2, [3, self.heads, -1])?;
            let part = |index| joined.f_select(2, index);
            let queries = if keep == Keep::First { 1 } else { group.rows };
            let sight =
                if self.is_causal { Sight::Causal } else { Sight::All(group.mask.as_ref()) };
            attend([part(0)?.f_narrow(1, 0, queries)?, part(1)?, part(2)?], sight)
        })
    }
}

impl Layer {
    fn load(
        checkpoint: &Checkpoint,
        config: &EncoderConfig,
        plan: &Blueprint,
        index: i64,
    ) -> Result<Self> {
        let (width, inner) = (config.width, config.inner_width);
        let name = |part: &str| format!("{}.{index}.{part}", plan.layers);
        let linear = |part, inputs, outputs| {
            Linear::load(checkpoint, &name(part), inputs, outputs, Bias::With)
        };
        let norm = |part| config.norm(checkpoint, &name(part));
        let (parts, bias) =
            (plan.query_key_value.map(|part| (name(part), width)), config.query_key_value_bias);
        Ok(Self {
            query_key_value: Linear::load_joined(checkpoint, &parts, width, bias)?,
            attention_output: linear(plan.attention_output, width, width)?,
            attention_norm: norm(plan.attention_norm)?,
            expand: linear(plan.expand, width, inner)?,
            contract: linear(plan.contract, inner, width)?,
            feed_forward_norm: norm(plan.feed_forward_norm)?,
        })
    }
}
