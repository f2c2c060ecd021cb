use std::sync::Arc;

use dj_sql_core::{AnyOrAll, Bounds, Inference, Operand, OperatorError, Setup};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::classes::second_class_scorer;
use crate::pipeline::{lists, pipeline};
use crate::scored::ScoreFilter;

/// Keeps rows whose images have an NSFW score in range. A row with no images is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageNsfw {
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
    /// Whether `any` or `all` of a row's images must be in range.
    any_or_all: AnyOrAll,
}

impl Default for ImageNsfw {
    fn default() -> Self {
        Self {
            hf_nsfw_model: "Falconsai/nsfw_image_detection".to_owned(),
            _trust_remote_code: false,
            min_score: 0.0,
            max_score: 0.5,
            any_or_all: AnyOrAll::Any,
        }
    }
}

impl ScoreFilter for ImageNsfw {
    const NAME: &str = "image_nsfw_filter";
    const INPUT: Operand = Operand::IMAGES;
    const STAT: &str = "image_nsfw_score";

    fn bounds(&self) -> Option<Bounds> {
        self.any_or_all.within(self.min_score..=self.max_score)
    }

    fn model(&self) -> &str {
        &self.hf_nsfw_model
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let (images, scores) = second_class_scorer(&self.hf_nsfw_model, setup)?;
        Ok(pipeline(images.each_path_once(), scores, lists))
    }
}
