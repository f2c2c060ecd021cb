//! The transformer encoder. A family gives it the names of its weights and its own embeddings.

use serde::Deserialize;
use tch::Tensor;

use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};
use crate::layers::{Activation, LayerNorm, Linear};
use crate::layout::Layout;

/// The encoder's part of `config.json`, with transformers' defaults.
#[derive(Deserialize)]
#[serde(default)]
pub struct EncoderConfig {
    pub hidden_size: i64,
    pub layer_norm_eps: f64,
    num_hidden_layers: usize,
    num_attention_heads: i64,
    intermediate_size: i64,
    hidden_act: Activation,
    qkv_bias: bool,
}

impl Default for EncoderConfig {
    fn default() -> Self {
        Self {
            hidden_size: 768,
            layer_norm_eps: 1e-12,
            num_hidden_layers: 12,
            num_attention_heads: 12,
            intermediate_size: 3072,
            hidden_act: Activation::Gelu,
            qkv_bias: true,
        }
    }
}

/// How a family arranges a layer, and what it calls the parts.
pub struct Blueprint {
    /// Whether each half of a layer normalises its input, rather than its sum with the input.
    pub normalizes_first: bool,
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
        let (width, heads) = (config.hidden_size, config.num_attention_heads);
        let count = config.num_hidden_layers;
        if count == 0 || heads < 1 || width < 1 || width % heads != 0 {
            let sizes = format!("{count} layers of width {width} with {heads} heads");
            return Err(Error::Model(format!("config.json: there cannot be {sizes}")));
        }
        let layers = (0..count).map(|index| Layer::load(checkpoint, config, plan, index));
        Ok(Self {
            layers: layers.collect::<Result<_>>()?,
            heads,
            activation: config.hidden_act,
            normalizes_first: plan.normalizes_first,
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
            let part = |index| joined.f_select(2, index)?.f_transpose(1, 2);
            let queries = if keep == Keep::First { 1 } else { group.rows };
            let (query, key, value) = (part(0)?.f_narrow(2, 0, queries)?, part(1)?, part(2)?);
            let mask = group.mask.as_ref();
            let mixed = Tensor::f_scaled_dot_product_attention(
                &query, &key, &value, mask, 0.0, false, None, false,
            )?;
            Ok(mixed.f_transpose(1, 2)?.f_reshape([group.lengths.len() as i64 * queries, -1])?)
        })
    }
}

impl Layer {
    fn load(
        checkpoint: &Checkpoint,
        config: &EncoderConfig,
        plan: &Blueprint,
        index: usize,
    ) -> Result<Self> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let name = |part: &str| format!("{}.{index}.{part}", plan.layers);
        let linear = |part, inputs, outputs| Linear::load(checkpoint, &name(part), inputs, outputs);
        let norm = |part| LayerNorm::load(checkpoint, &name(part), width, config.layer_norm_eps);
        let joined = |kind: &str, shape: &[i64]| -> Result<Tensor> {
            let load = |part| checkpoint.tensor(&format!("{}.{kind}", name(part)), shape);
            let [query, key, value] = plan.query_key_value.map(load);
            Ok(Tensor::f_cat(&[query?, key?, value?], 0)?)
        };
        let weight = joined("weight", &[width, width])?;
        let bias = match config.qkv_bias {
            true => joined("bias", &[width])?,
            false => weight.f_select(1, 0)?.f_zeros_like()?,
        };
        Ok(Self {
            query_key_value: Linear::new(weight, bias, checkpoint.backend)?,
            attention_output: linear(plan.attention_output, width, width)?,
            attention_norm: norm(plan.attention_norm)?,
            expand: linear(plan.expand, width, inner)?,
            contract: linear(plan.contract, inner, width)?,
            feed_forward_norm: norm(plan.feed_forward_norm)?,
        })
    }
}
