use std::sync::Arc;

use dj_sql_core::{AnyOrAll, Bounds, Inference, Operand, OperatorError, Setup};
use dj_sql_media::FrameSampling;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::aesthetics::Predictor;
use crate::frames::Sampling;
use crate::scored::ScoreFilter;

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

impl ScoreFilter for VideoAesthetics {
    const NAME: &str = "video_aesthetics_filter";
    const INPUT: Operand = Operand::VIDEOS;
    const STAT: &str = "video_frames_aesthetics_score";

    fn bounds(&self) -> Option<Bounds> {
        self.any_or_all.within(self.min_score..=self.max_score)
    }

    fn model(&self) -> &str {
        self.predictor.name()
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let (images, scores) = self.predictor.load(setup)?;
        Ok(self.sampling.scoring(self.frame_sampling_method, images, scores))
    }
}
