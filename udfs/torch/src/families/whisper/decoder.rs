//! Whisper's decoder, which takes one token of each text at a time.

use tch::Tensor;

use super::{BLUEPRINT, POSITIONS};
use crate::attention::{Sight, attend};
use crate::checkpoint::Checkpoint;
use crate::config::{Config, invalid};
use crate::encoder::EncoderConfig;
use crate::error::Result;
use crate::layers::{Bias, LayerNorm, Linear, Weight};

pub struct Decoder {
    /// The number of token ids.
    pub vocabulary: i64,
    /// The most tokens in a prompt and its text.
    pub length: i64,
    sizes: EncoderConfig,
    words: Weight,
    positions: Weight,
    layers: Vec<Layer>,
    norm: LayerNorm,
    head: Linear,
}

struct Layer {
    text_norm: LayerNorm,
    text_query_key_value: Linear,
    text_output: Linear,
    sound_norm: LayerNorm,
    sound_query: Linear,
    sound_key_value: Linear,
    sound_output: Linear,
    feed_forward_norm: LayerNorm,
    expand: Linear,
    contract: Linear,
}

/// What each layer attends to: the keys and values of the text so far, and those of the sound.
pub struct Cache {
    /// Each is `[text, key or value, head, position, column]`, so that a head's keys lie together.
    layers: Vec<[Tensor; 2]>,
    /// How many tokens each text has had.
    position: i64,
}

impl Cache {
    /// Like `Vec::swap_remove`: it copies one text, where closing the gap would copy them all.
    pub fn swap_remove(&mut self, text: usize) -> Result<()> {
        for tensor in self.layers.iter_mut().flatten() {
            let last = tensor.size5()?.0 - 1;
            if text as i64 != last {
                tensor.f_select(0, text as i64)?.f_copy_(&tensor.f_select(0, last)?)?;
            }
            *tensor = tensor.f_narrow(0, 0, last)?;
        }
        Ok(())
    }
}

impl Decoder {
    pub fn load(config: &Config, checkpoint: &Checkpoint, sizes: &EncoderConfig) -> Result<Self> {
        let EncoderConfig { width, heads, .. } = *sizes;
        if width % heads != 0 {
            return Err(invalid(format!("{heads} heads do not divide the width {width}")));
        }
        let vocabulary = config.size("vocab_size", 51865)?;
        let length = config.size("max_target_positions", 448)?;
        let words = Weight::load(checkpoint, "decoder.embed_tokens.weight", &[vocabulary, width])?;
        let head = match config.get_or("tie_word_embeddings", true)? {
            true => Linear::new(words.get(), None, checkpoint.backend)?,
            false => Linear::load(checkpoint, "proj_out", width, vocabulary, Bias::Without)?,
        };
        let layers = (0..sizes.layers).map(|index| Layer::load(checkpoint, sizes, index));
        Ok(Self {
            vocabulary,
            length,
            sizes: *sizes,
            words,
            positions: Weight::load(
                checkpoint,
                "decoder.embed_positions.weight",
                &[length, width],
            )?,
            layers: layers.collect::<Result<_>>()?,
            norm: sizes.norm(checkpoint, "decoder.layer_norm")?,
            head,
        })
    }

    /// Starts a text of at most `length` tokens for each window that the encoder has made `sound` of.
    pub fn start(&self, sound: &Tensor, length: i64) -> Result<Cache> {
        let (heads, columns) = (self.sizes.heads, self.sizes.width / self.sizes.heads);
        let texts = sound.size2()?.0 / POSITIONS;
        let layers = self.layers.iter().map(|layer| {
            let heard = layer.sound_key_value.apply(sound)?;
            let heard = heard.f_view([texts, POSITIONS, 2, heads, columns])?;
            let shape = [texts, 2, heads, length, columns];
            let written = Tensor::f_empty(shape, (sound.f_kind()?, sound.device()))?;
            Ok([written, heard.f_permute([0, 2, 3, 1, 4])?.f_contiguous()?])
        });
        Ok(Cache { layers: layers.collect::<Result<_>>()?, position: 0 })
    }

    /// Adds one of `tokens` to each text, and gives its state.
    pub fn step(&self, tokens: &Tensor, cache: &mut Cache) -> Result<Tensor> {
        let (heads, position) = (self.sizes.heads, cache.position);
        let place = self.positions.get().f_select(0, position)?;
        let mut states = self.words.rows(tokens)?.f_add_(&place)?;
        for (layer, [written, heard]) in self.layers.iter().zip(&cache.layers) {
            let joined = layer.text_query_key_value.apply(&layer.text_norm.apply(&states)?)?;
            let joined = joined.f_unflatten(1, [3, heads, -1])?;
            written.f_select(3, position)?.f_copy_(&joined.f_narrow(1, 1, 2)?)?;
            let so_far = written.f_narrow(3, 0, position + 1)?;
            let mixed = look_up(joined.f_narrow(1, 0, 1)?, &so_far)?;
            states = layer.text_output.apply(&mixed)?.f_add_(&states)?;

            let query = layer.sound_query.apply(&layer.sound_norm.apply(&states)?)?;
            let mixed = look_up(query.f_unflatten(1, [1, heads, -1])?, heard)?;
            states = layer.sound_output.apply(&mixed)?.f_add_(&states)?;

            let input = layer.feed_forward_norm.apply(&states)?;
            let inner = layer.expand.apply_then(&input, self.sizes.activation)?;
            states = layer.contract.apply(&inner)?.f_add_(&states)?;
        }
        cache.position += 1;
        Ok(states)
    }

    /// For each state, the logit of each token that could follow.
    pub fn logits(&self, states: &Tensor) -> Result<Tensor> {
        self.head.apply(&self.norm.apply(states)?)
    }
}

/// The cache holds nothing later than the one query of each text, so there is nothing to mask.
fn look_up(query: Tensor, cached: &Tensor) -> Result<Tensor> {
    let part = |index| cached.f_select(1, index)?.f_transpose(1, 2);
    attend([query, part(0)?, part(1)?], Sight::All(None))
}

impl Layer {
    fn load(checkpoint: &Checkpoint, sizes: &EncoderConfig, index: i64) -> Result<Self> {
        let (width, inner) = (sizes.width, sizes.inner_width);
        let name = |part: &str| format!("decoder.layers.{index}.{part}");
        let norm = |part| sizes.norm(checkpoint, &name(part));
        let square = |parts: &[&str]| {
            let parts = Vec::from_iter(parts.iter().map(|part| (name(part), width)));
            Linear::load_joined(checkpoint, &parts, width, sizes.query_key_value_bias)
        };
        Ok(Self {
            text_norm: norm(BLUEPRINT.attention_norm)?,
            text_query_key_value: square(&BLUEPRINT.query_key_value)?,
            text_output: square(&[BLUEPRINT.attention_output])?,
            sound_norm: norm("encoder_attn_layer_norm")?,
            sound_query: square(&["encoder_attn.q_proj"])?,
            sound_key_value: square(&["encoder_attn.k_proj", "encoder_attn.v_proj"])?,
            sound_output: square(&["encoder_attn.out_proj"])?,
            feed_forward_norm: norm(BLUEPRINT.feed_forward_norm)?,
            expand: Linear::load(checkpoint, &name(BLUEPRINT.expand), width, inner, Bias::With)?,
            contract: Linear::load(
                checkpoint,
                &name(BLUEPRINT.contract),
                inner,
                width,
                Bias::With,
            )?,
        })
    }
}
