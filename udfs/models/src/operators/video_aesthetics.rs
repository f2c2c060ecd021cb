use std::sync::Arc;

use arrow_schema::DataType;
use dj_sql_core::{Asset, Bounds, Inference, Model, Operand, OperatorError, Origin, Setup};
use dj_sql_media::{Ffmpeg, FrameSampling};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::aesthetics::Predictor;
use crate::frames::Sampling;
use crate::keep::{AnyOrAll, SCORE_BOUNDS};
use crate::pipeline::list_of;

/// Keeps rows whose videos have an aesthetics score in range. A row with no videos is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoAesthetics {
    #[serde(flatten)]
    predictor: Predictor,
    /// The lowest score that is in range.
    min_score: f64,
    /// The highest score that is in range.
    max_score: f64,
    /// `all_keyframes`, or `uniform` for `frame_num` of them.
    frame_sampling_method: FrameSampling,
    #[serde(flatten)]
    sampling: Sampling,
    /// Whether `any` or `all` of a row's videos must be in range.
    any_or_all: AnyOrAll,
}

impl Default for VideoAesthetics {
    fn default() -> Self {
        Self {
            predictor: Predictor::default(),
            min_score: 0.4,
            max_score: 1.0,
            frame_sampling_method: FrameSampling::Uniform,
            sampling: Sampling::default(),
            any_or_all: AnyOrAll::Any,
        }
    }
}

impl Model for VideoAesthetics {
    const NAME: &str = "video_aesthetics_filter";
    const INPUT: Operand = Operand::VIDEOS;
    const STAT: Option<&str> = Some("video_frames_aesthetics_score");
    const BOUNDS: &[&str] = SCORE_BOUNDS;

    fn bounds(&self) -> Option<Bounds> {
        self.any_or_all.within(self.min_score..=self.max_score)
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(list_of(DataType::Float64))
    }

    fn origin(&self) -> Option<Origin> {
        Some(self.predictor.origin())
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let (images, scores) = self.predictor.load(setup)?;
        Ok(self.sampling.scoring(self.frame_sampling_method, images, scores))
    }
}
