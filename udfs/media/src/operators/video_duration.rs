use arrow_schema::DataType;
use dj_sql_core::{Analyzer, AnyOrAll, Asset, Document, Effect, Operand, OperatorError, Scales};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::Ffmpeg;
use crate::arguments::{Backend, Seconds};
use crate::results::{lists_of, measured};

const STAT: &str = "video_duration";

/// Keeps rows whose videos have a length in range. A row with no videos is kept.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoDuration {
    #[serde(flatten)]
    seconds: Seconds,
    /// Whether `any` or `all` of a row's videos must be in range.
    any_or_all: AnyOrAll,
    /// Has no effect: `ffmpeg` and `av` measure alike.
    #[serde(rename = "video_backend")]
    _video_backend: Backend,
}

impl Analyzer for VideoDuration {
    const NAME: &str = "video_duration_filter";
    const EFFECT: Effect = Effect::Filter { stats: &[STAT], then: None };
    const BOUNDS: &[&str] = Seconds::BOUNDS;
    const INPUT: Operand = Operand::VIDEOS;

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        lists_of(&[STAT], DataType::Float64)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        measured(document, [STAT], |file| Ok([file.video()?.seconds]))
    }

    fn scales(&self) -> Scales {
        self.seconds.scales(STAT, self.any_or_all)
    }
}
