use std::sync::Arc;

use dj_sql_core::{AnyOrAll, Bounds, Inference, Operand, OperatorError, Setup};
use dj_sql_media::FrameSampling;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::classes::second_class_scorer;
use crate::frames::Sampling;
use crate::scored::ScoreFilter;

/// Keeps rows whose videos have an NSFW score in range. A row with no videos is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoNsfw {
    /// A ViT classifier whose second class means NSFW: its name on the Hugging Face Hub, or a
    /// folder.
    hf_nsfw_model: String,
    /// Has no effect: a model's own code is never run.
    #[serde(rename = "trust_remote_code")]
    _trust_remote_code: bool,
    /// The lowest score that is in range.
    min_score: f64,
    /// The highest score that is in range.
    max_score: f64,
    /// `all_keyframes`, or `uniform` for `frame_num` of them.
    frame_sampling_method: FrameSampling,
    #[serde(flatten)]
    sampling: Sampling,
    /// Has no effect: `av` and `ffmpeg` give the same frames.
    #[serde(rename = "video_backend")]
    _video_backend: String,
    /// Whether `any` or `all` of a row's videos must be in range.
    any_or_all: AnyOrAll,
}

impl Default for VideoNsfw {
    fn default() -> Self {
        Self {
            hf_nsfw_model: "Falconsai/nsfw_image_detection".to_owned(),
            _trust_remote_code: false,
            min_score: 0.0,
            max_score: 0.5,
            frame_sampling_method: FrameSampling::AllKeyframes,
            sampling: Sampling::default(),
            _video_backend: "av".to_owned(),
            any_or_all: AnyOrAll::Any,
        }
    }
}

impl ScoreFilter for VideoNsfw {
    const NAME: &str = "video_nsfw_filter";
    const INPUT: Operand = Operand::VIDEOS;
    const STAT: &str = "video_nsfw_score";

    fn bounds(&self) -> Option<Bounds> {
        self.any_or_all.within(self.min_score..=self.max_score)
    }

    fn model(&self) -> &str {
        &self.hf_nsfw_model
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let (images, scores) = second_class_scorer(&self.hf_nsfw_model, setup)?;
        Ok(self.sampling.scoring(self.frame_sampling_method, images, scores))
    }
}
