use std::sync::Arc;

use dj_sql_core::{AnyOrAll, Bounds, Inference, Operand, OperatorError, Setup};
use dj_sql_media::FrameSampling;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::classes::second_class_scorer;
use crate::frames::Sampling;
use crate::scored::ScoreFilter;

/// Keeps rows whose videos are unlikely to have a watermark. A row with no videos is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoWatermark {
    /// A ViT classifier whose second class means a watermark: its name on the Hugging Face Hub, or
    /// a folder.
    hf_watermark_model: String,
    /// Has no effect: a model's own code is never run.
    #[serde(rename = "trust_remote_code")]
    _trust_remote_code: bool,
    /// The highest probability that is in range.
    prob_threshold: f64,
    /// `all_keyframes`, or `uniform` for `frame_num` of them.
    frame_sampling_method: FrameSampling,
    #[serde(flatten)]
    sampling: Sampling,
    /// Whether `any` or `all` of a row's videos must be in range.
    any_or_all: AnyOrAll,
}

impl Default for VideoWatermark {
    fn default() -> Self {
        Self {
            hf_watermark_model: "amrul-hzz/watermark_detector".to_owned(),
            _trust_remote_code: false,
            prob_threshold: 0.8,
            frame_sampling_method: FrameSampling::AllKeyframes,
            sampling: Sampling::default(),
            any_or_all: AnyOrAll::Any,
        }
    }
}

impl ScoreFilter for VideoWatermark {
    const NAME: &str = "video_watermark_filter";
    const INPUT: Operand = Operand::VIDEOS;
    const STAT: &str = "video_watermark_prob";
    const BOUNDS: &[&str] = &["prob_threshold", "any_or_all"];

    fn bounds(&self) -> Option<Bounds> {
        self.any_or_all.within(f64::NEG_INFINITY..=self.prob_threshold)
    }

    fn model(&self) -> &str {
        &self.hf_watermark_model
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let (images, scores) = second_class_scorer(&self.hf_watermark_model, setup)?;
        Ok(self.sampling.scoring(self.frame_sampling_method, images, scores))
    }
}
