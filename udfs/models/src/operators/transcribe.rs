use std::num::NonZeroU32;
use std::sync::Arc;

use arrow_schema::DataType;
use dj_sql_assets::Repository;
use dj_sql_core::{Asset, Inference, Model, Operand, OperatorError, Origin, Setup};
use dj_sql_media::Ffmpeg;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::pipeline::{list_of, pipeline};
use crate::speech::{Goal, Transcriber, Windows, Wishes, transcripts};

/// What is said in an audio or video file of any length. A list of files gives a list of texts.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Transcribe {
    /// A Whisper model: its name on the Hugging Face Hub, or a folder.
    model: String,
    /// The spoken language, as a code such as `fr` or a name such as `french`. Left out, it is
    /// detected in each window of up to 30 seconds, unless the model names one.
    language: Option<String>,
    /// `transcribe`, or `translate` for a text in English. Left out, it is `transcribe` unless the
    /// model names the other.
    task: Option<Goal>,
    /// The most tokens in the text of one window. Left out, it is the model's limit.
    max_new_tokens: Option<NonZeroU32>,
    /// A window gives no text if the probability that it has no speech is above this. Left out,
    /// Whisper makes words up for silence and music.
    no_speech_threshold: Option<f64>,
}

impl Default for Transcribe {
    fn default() -> Self {
        Self {
            // The smaller ones are poor outside English, and the larger ones need a GPU.
            model: "openai/whisper-small".to_owned(),
            language: None,
            task: None,
            max_new_tokens: None,
            no_speech_threshold: None,
        }
    }
}

impl Model for Transcribe {
    const NAME: &str = "transcribe";
    const INPUT: Operand = Operand::AUDIOS;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        match self.no_speech_threshold {
            Some(threshold) if !(0.0..=1.0).contains(&threshold) => Err(OperatorError::new(
                format!("`no_speech_threshold` must be from 0 to 1, not {threshold}"),
            )),
            _ => Ok(()),
        }
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(list_of(DataType::Utf8View))
    }

    fn origin(&self) -> Option<Origin> {
        Some(Repository::origin_of(&self.model))
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let Self { task, max_new_tokens, no_speech_threshold, .. } = *self;
        let language = self.language.as_deref();
        let wishes = Wishes { language, task, max_new_tokens, no_speech_threshold };
        Ok(pipeline(Windows, Transcriber::load(&self.model, &wishes, setup)?, transcripts))
    }
}
