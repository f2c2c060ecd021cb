use arrow_schema::DataType;
use dj_sql_core::{Analyzer, AnyOrAll, Asset, Document, Effect, Operand, OperatorError, Scales};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::Ffmpeg;
use crate::arguments::Seconds;
use crate::results::{lists_of, measured};

const STAT: &str = "audio_duration";

/// Keeps rows whose sounds have a length in range. A row with no sounds is kept.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AudioDuration {
    #[serde(flatten)]
    seconds: Seconds,
    /// Whether `any` or `all` of a row's sounds must be in range.
    any_or_all: AnyOrAll,
}

impl Analyzer for AudioDuration {
    const NAME: &str = "audio_duration_filter";
    const EFFECT: Effect = Effect::Filter { stats: &[STAT], then: None };
    const BOUNDS: &[&str] = Seconds::BOUNDS;
    const INPUT: Operand = Operand::AUDIOS;
    const DECODES: bool = true;

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        lists_of(&[STAT], DataType::Float64)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        measured(document, [STAT], |file| Ok([file.sound_seconds()?]))
    }

    fn scales(&self) -> Scales {
        self.seconds.scales(STAT, self.any_or_all)
    }
}
