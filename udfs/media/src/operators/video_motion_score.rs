use arrow_schema::DataType;
use dj_sql_core::{Analyzer, AnyOrAll, Asset, Document, Effect, Operand, OperatorError, Scales};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::results::{lists_of, media};
use crate::video::Flow;
use crate::{Ffmpeg, clips};

const STAT: &str = "video_motion_score";

/// Keeps rows whose videos move by an amount in range: the mean length, in pixels, of Farnebäck's
/// optical flow between sampled frames. One frame alone scores -1. A row with no videos is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoMotionScore {
    /// The lowest score that is in range.
    min_score: f64,
    /// The highest score that is in range.
    max_score: f64,
    /// Whether `any` or `all` of a row's videos must be in range.
    any_or_all: AnyOrAll,
    #[serde(flatten)]
    flow: Flow,
}

impl Default for VideoMotionScore {
    fn default() -> Self {
        Self {
            min_score: 0.25,
            max_score: f64::MAX,
            any_or_all: AnyOrAll::Any,
            flow: Flow::default(),
        }
    }
}

impl Analyzer for VideoMotionScore {
    const NAME: &str = "video_motion_score_filter";
    const EFFECT: Effect = Effect::Filter { stats: &[STAT], then: None };
    const BOUNDS: &[&str] = &["min_score", "max_score", "any_or_all"];
    const INPUT: Operand = Operand::VIDEOS;
    const DECODES: bool = true;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.flow.check()
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        lists_of(&[STAT], DataType::Float64)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let scores: Result<Vec<f64>, _> =
            clips(media(document)?)?.iter().map(|it| self.flow.score(it)).collect();
        Ok(json!({STAT: scores?}))
    }

    fn scales(&self) -> Scales {
        self.any_or_all.of([(STAT, ["min_score", "max_score"], self.min_score..=self.max_score)])
    }
}
