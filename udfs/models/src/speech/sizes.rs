//! The sizes of a Whisper, and the memory that they imply.

use dj_sql_assets::{CONFIG, Repository};
use dj_sql_core::{Footprint, OperatorError};
use dj_sql_wire::{SAMPLE_RATE, WINDOW_SAMPLES};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::checkpoint::Checkpoint;
use crate::config::{Config, Tower};
use crate::network::footprint;

const PREPROCESSOR: &str = "preprocessor_config.json";

/// The encoder's positions. Every window takes them all, because a short one is padded.
pub(super) const POSITIONS: usize = 1500;

/// A position's samples, frames, Fourier transforms and mel bands, all in float32.
const SPECTROGRAM_BYTES: u64 = 16 << 10;

#[derive(Deserialize)]
#[serde(default)]
pub(super) struct Sizes {
    d_model: u32,
    encoder_ffn_dim: u32,
    decoder_layers: u16,
    max_target_positions: u16,
    num_mel_bins: u32,
    vocab_size: u32,
}

impl Default for Sizes {
    fn default() -> Self {
        Self {
            d_model: 384,
            encoder_ffn_dim: 1536,
            decoder_layers: 4,
            max_target_positions: 448,
            num_mel_bins: 80,
            vocab_size: 51865,
        }
    }
}

impl Sizes {
    /// Fails unless it is a Whisper that writes text, and hears as the published ones do.
    pub fn read(repository: &Repository<'_>) -> Result<Self, OperatorError> {
        let config = Config::read(repository, &["whisper"])?;
        config.require_head(repository, "ForConditionalGeneration")?;
        let sizes: Self = repository.json(CONFIG)?;
        let hearing: Map<String, Value> =
            repository.optional_json(PREPROCESSOR)?.unwrap_or_default();
        for (key, only) in [
            ("sampling_rate", SAMPLE_RATE),
            ("chunk_length", WINDOW_SAMPLES as u32 / SAMPLE_RATE),
            ("n_fft", 400),
            ("hop_length", 160),
            ("padding_value", 0),
            ("feature_size", sizes.num_mel_bins),
        ] {
            if let Some(value) = hearing.get(key).filter(|it| it.as_f64() != Some(only.into())) {
                let problem = format!("`{key}` is {value}, and only {only} is supported");
                return Err(repository.error_in(PREPROCESSOR, problem));
            }
        }
        Ok(sizes)
    }

    /// A token is one of a window's [`POSITIONS`].
    pub fn footprint(&self, checkpoint: &Checkpoint) -> Footprint {
        let tower = Tower { width: self.d_model, inner_width: self.encoder_ffn_dim };
        let (encoder, positions) = (footprint(checkpoint, tower), POSITIONS as u64);
        // Each decoder layer keeps a key and a value for all of the sound and for the longest text.
        let pair = 2 * u64::from(self.d_model) * checkpoint.weights.dtype.bytes();
        let pairs =
            u64::from(self.decoder_layers) * (positions + u64::from(self.max_target_positions));
        // The logits of a step, before and after they are masked.
        let logits = 2 * 4 * u64::from(self.vocab_size);
        let decoder = pair.saturating_mul(pairs).saturating_add(logits).div_ceil(positions);
        Footprint { per_token: encoder.per_token + SPECTROGRAM_BYTES + decoder, ..encoder }
    }
}
