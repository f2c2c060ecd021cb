//! The decoders Llama and Qwen2, which differ only in where they have biases.

use dj_sql_wire::Pooling;
use tch::Tensor;

use super::rotary::{Rotary, Rotation};
use super::{LanguageModel, Limits, Network, TextModel};
use crate::attention::{Sight, attend};
use crate::checkpoint::Checkpoint;
use crate::config::{Config, invalid};
use crate::error::Result;
use crate::head::Head;
use crate::layers::{Activation, Bias, Linear, RmsNorm, Weight};
use crate::layout::Layout;
use crate::tokens::Tokens;

const WORDS: &str = "embed_tokens.weight";

struct Biases {
    query_key_value: Bias,
    attention_output: Bias,
    feed_forward: Bias,
}

#[derive(Clone, Copy)]
struct Sizes {
    width: i64,
    inner_width: i64,
    heads: i64,
    /// The number of key heads, and of value heads. Each serves several query heads.
    shared_heads: i64,
    head_width: i64,
    epsilon: f64,
}

struct Decoder {
    vocabulary: i64,
    sizes: Sizes,
    activation: Activation,
    words: Weight,
    rotary: Rotary,
    layers: Vec<Layer>,
    norm: RmsNorm,
    head: Head,
}

struct Layer {
    attention_norm: RmsNorm,
    query_key_value: Linear,
    attention_output: Linear,
    feed_forward_norm: RmsNorm,
    gate_and_expand: Linear,
    contract: Linear,
}

pub fn load_llama(config: &Config, checkpoint: Checkpoint) -> Result<Network> {
    let attention = config.get_or("attention_bias", false)?.into();
    let feed_forward = config.get_or("mlp_bias", false)?.into();
    let biases = Biases { query_key_value: attention, attention_output: attention, feed_forward };
    load(config, checkpoint, &biases, 32000)
}

pub fn load_qwen2(config: &Config, checkpoint: Checkpoint) -> Result<Network> {
    // Published files give a `sliding_window` that these settings leave unused.
    let slides = match config.get::<Vec<String>>("layer_types")? {
        Some(types) => types.iter().any(|kind| kind != "full_attention"),
        None => {
            config.get_or("use_sliding_window", false)?
                && config.get_or("max_window_layers", 28)? < config.size("num_hidden_layers", 32)?
        }
    };
    if slides {
        return Err(invalid("attention in a `sliding_window` is not supported"));
    }
    let (attention_output, feed_forward) = (Bias::Without, Bias::Without);
    let biases = Biases { query_key_value: Bias::With, attention_output, feed_forward };
    load(config, checkpoint, &biases, 151936)
}

fn load(
    config: &Config,
    checkpoint: Checkpoint,
    biases: &Biases,
    default_vocabulary: i64,
) -> Result<Network> {
    config.expect("is_causal", true)?;
    let checkpoint = &checkpoint.rooted_at(WORDS)?;
    let (sizes, backend) = (Sizes::read(config)?, checkpoint.backend);
    let vocabulary = config.size("vocab_size", default_vocabulary)?;
    let activation = config.get_or("hidden_act", Activation::Silu)?;
    let rotary = Rotary::new(config, sizes.head_width, backend)?;
    let words = Weight::load(checkpoint, WORDS, &[vocabulary, sizes.width])?;
    let head = match config.get_or("tie_word_embeddings", false)? {
        true => Linear::new(words.get(), None, backend),
        false => Linear::load(checkpoint, "lm_head", sizes.width, vocabulary, Bias::Without),
    };
    let layers = (0..config.size("num_hidden_layers", 32)?)
        .map(|index| Layer::load(checkpoint, sizes, biases, index));
    Ok(Network::of_text(Decoder {
        vocabulary,
        sizes,
        activation,
        words,
        rotary,
        head: Head::new("language-model", head.map(|head| vec![(head, Activation::Linear)]))?,
        layers: layers.collect::<Result<_>>()?,
        norm: RmsNorm::load(checkpoint, "norm", sizes.width, sizes.epsilon)?,
    }))
}

impl Sizes {
    fn read(config: &Config) -> Result<Self> {
        let width = config.size("hidden_size", 4096)?;
        let heads = config.size("num_attention_heads", 32)?;
        let shared_heads = config.size("num_key_value_heads", heads)?;
        if heads % shared_heads != 0 {
            return Err(invalid(format!("{heads} heads cannot share {shared_heads} key heads")));
        }
        Ok(Self {
            width,
            inner_width: config.size("intermediate_size", 11008)?,
            heads,
            shared_heads,
            head_width: config.size("head_dim", width / heads)?,
            epsilon: config.get_or("rms_norm_eps", 1e-6)?,
        })
    }
}

impl Layer {
    fn load(checkpoint: &Checkpoint, sizes: Sizes, biases: &Biases, index: i64) -> Result<Self> {
        let Sizes { width, inner_width: inner, epsilon, .. } = sizes;
        let [all, shared] = [sizes.heads, sizes.shared_heads].map(|heads| heads * sizes.head_width);
        let name = |part: &str| format!("layers.{index}.{part}");
        let norm = |part| RmsNorm::load(checkpoint, &name(part), width, epsilon);
        let linear = |parts: &[(&str, i64)], inputs, bias| {
            let parts: Vec<_> = parts.iter().map(|(part, rows)| (name(part), *rows)).collect();
            Linear::load_joined(checkpoint, &parts, inputs, bias)
        };
        let attention =
            [("self_attn.q_proj", all), ("self_attn.k_proj", shared), ("self_attn.v_proj", shared)];
        let expanding = [("mlp.gate_proj", inner), ("mlp.up_proj", inner)];
        Ok(Self {
            attention_norm: norm("input_layernorm")?,
            query_key_value: linear(&attention, width, biases.query_key_value)?,
            attention_output: linear(&[("self_attn.o_proj", width)], all, biases.attention_output)?,
            feed_forward_norm: norm("post_attention_layernorm")?,
            gate_and_expand: linear(&expanding, width, biases.feed_forward)?,
            contract: linear(&[("mlp.down_proj", width)], inner, biases.feed_forward)?,
        })
    }
}

impl Decoder {
    fn attend(&self, joined: &Tensor, rotation: &Rotation, layout: &Layout) -> Result<Tensor> {
        let Sizes { heads, shared_heads: shared, head_width, .. } = self.sizes;
        let query_key = joined.f_unflatten(1, [-1, head_width])?.f_narrow(1, 0, heads + shared)?;
        let query_key = rotation.apply(&query_key)?.f_flatten(1, 2)?;
        layout.map(|group| {
            let part = |matrix, first, count| -> Result<Tensor> {
                Ok(group
                    .view(matrix)?
                    .f_unflatten(2, [-1, head_width])?
                    .f_narrow(2, first, count)?)
            };
            let (query, key) = (part(&query_key, 0, heads)?, part(&query_key, heads, shared)?);
            attend([query, key, part(joined, heads + shared, shared)?], Sight::Causal)
        })
    }

    fn feed_forward(&self, layer: &Layer, states: &Tensor) -> Result<Tensor> {
        let joined = layer.gate_and_expand.apply(&layer.feed_forward_norm.apply(states)?)?;
        let half =
            |index| joined.f_narrow(1, index * self.sizes.inner_width, self.sizes.inner_width);
        layer.contract.apply(&self.activation.apply(half(0)?)?.f_mul(&half(1)?)?)
    }
}

impl LanguageModel for Decoder {
    fn states(&self, tokens: &Tokens) -> Result<Tensor> {
        let rotation = self.rotary.at(&tokens.positions()?, tokens.backend.kind)?;
        let mut states = self.words.rows(&tokens.ids()?)?;
        for layer in &self.layers {
            let joined = layer.query_key_value.apply(&layer.attention_norm.apply(&states)?)?;
            let mixed = self.attend(&joined, &rotation, &tokens.layout)?;
            states = layer.attention_output.apply(&mixed)?.f_add_(&states)?;
            states = self.feed_forward(layer, &states)?.f_add_(&states)?;
        }
        self.norm.apply(&states)
    }

    fn logits(&self, states: &Tensor) -> Result<Tensor> {
        self.head.apply(|| Ok(states.shallow_clone()))
    }
}

impl TextModel for Decoder {
    /// Rotary positions have no end, and transformers sets none.
    fn limits(&self) -> Limits {
        Limits { vocabulary: Some(self.vocabulary), length: None }
    }

    fn embed(&self, tokens: &Tokens, pooling: &[Pooling]) -> Result<Tensor> {
        tokens.pool(&self.states(tokens)?, pooling)
    }

    fn language_model(&self) -> Option<&dyn LanguageModel> {
        Some(self)
    }
}
