//! Whisper: an encoder that hears 30 seconds at a time, and a decoder that writes what was said.

mod decoder;
mod spectrogram;

use dj_sql_wire::WINDOW_SAMPLES;
use tch::Tensor;

pub use self::decoder::{Cache, Decoder};
pub use self::spectrogram::Spectrogram;
use super::Network;
use crate::backend::Backend;
use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::encoder::{Blueprint, Encoder, EncoderConfig, Keep};
use crate::error::Result;
use crate::layers::{Activation, Bias, LayerNorm, Linear, Weight};
use crate::layout::Layout;

/// The encoder's positions: one for every second frame of the spectrogram.
const POSITIONS: i64 = WINDOW_SAMPLES as i64 / spectrogram::HOP / 2;

const BLUEPRINT: Blueprint = Blueprint {
    normalizes_first: true,
    is_causal: false,
    layers: "encoder.layers",
    query_key_value: ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    attention_output: "self_attn.out_proj",
    attention_norm: "self_attn_layer_norm",
    expand: "fc1",
    contract: "fc2",
    feed_forward_norm: "final_layer_norm",
};

pub struct Whisper {
    spectrogram: Spectrogram,
    convolutions: [Convolution; 2],
    positions: Weight,
    encoder: Encoder,
    norm: LayerNorm,
    pub decoder: Decoder,
}

pub fn load(config: &Config, checkpoint: Checkpoint) -> Result<Network> {
    config.expect("max_source_positions", POSITIONS)?;
    let checkpoint = &checkpoint.rooted_at("encoder.conv1.weight")?;
    let (encoder, bands) = (sizes(config, "encoder")?, config.size("num_mel_bins", 80)?);
    let width = encoder.width;
    let whisper = Whisper {
        convolutions: [
            Convolution::load(checkpoint, "encoder.conv1", bands, width, 1)?,
            Convolution::load(checkpoint, "encoder.conv2", width, width, 2)?,
        ],
        // By now the weights have borne `bands` out.
        spectrogram: Spectrogram::new(bands, checkpoint.backend)?,
        positions: Weight::load(checkpoint, "encoder.embed_positions.weight", &[POSITIONS, width])?,
        encoder: Encoder::load(checkpoint, &encoder, &BLUEPRINT)?,
        norm: encoder.norm(checkpoint, "encoder.layer_norm")?,
        decoder: Decoder::load(config, checkpoint, &sizes(config, "decoder")?)?,
    };
    Ok(Network { speech: Some(whisper), ..Network::default() })
}

/// Of the `encoder` or the `decoder`.
fn sizes(config: &Config, half: &str) -> Result<EncoderConfig> {
    Ok(EncoderConfig {
        width: config.size("d_model", 384)?,
        layers: config.size(&format!("{half}_layers"), 4)?,
        heads: config.size(&format!("{half}_attention_heads"), 6)?,
        inner_width: config.size(&format!("{half}_ffn_dim"), 1536)?,
        epsilon: 1e-5,
        activation: config.get_or("activation_function", Activation::Gelu)?,
        query_key_value_bias: Bias::Except("k_proj"),
    })
}

impl Whisper {
    /// From `[window, sample]`, in float32, to a row for each position of each window.
    pub fn encode(&self, samples: &Tensor, backend: Backend) -> Result<Tensor> {
        let mut states = self.spectrogram.apply(samples)?.f_to_kind(backend.kind)?;
        for convolution in &self.convolutions {
            states = convolution.apply(&states)?;
        }
        let layout = Layout::packed(&vec![POSITIONS; samples.size2()?.0 as usize]);
        let states = states.f_add_(&self.positions.get())?.f_flatten(0, 1)?;
        self.norm.apply(&self.encoder.apply(states, &layout, Keep::All)?)
    }
}

/// Over three frames, then GELU. As a matrix product it needs no cuDNN.
struct Convolution {
    kernel: Linear,
    stride: i64,
}

impl Convolution {
    fn load(
        checkpoint: &Checkpoint,
        name: &str,
        inputs: i64,
        outputs: i64,
        stride: i64,
    ) -> Result<Self> {
        let kernel = checkpoint.tensor(&format!("{name}.weight"), &[outputs, inputs, 3])?;
        let bias = checkpoint.tensor(&format!("{name}.bias"), &[outputs])?;
        let kernel = Linear::new(kernel.f_flatten(1, 2)?, Some(bias), checkpoint.backend)?;
        Ok(Self { kernel, stride })
    }

    /// From and to `[window, frame, channel]`.
    fn apply(&self, frames: &Tensor) -> Result<Tensor> {
        let triples = frames.f_constant_pad_nd([0, 0, 1, 1])?.f_unfold(1, 3, self.stride)?;
        let (windows, frames, channels, _) = triples.size4()?;
        let rows = triples.f_reshape([-1, channels * 3])?;
        Ok(self.kernel.apply_then(&rows, Activation::Gelu)?.f_view([windows, frames, -1])?)
    }
}
