use std::sync::Arc;

use dj_sql_core::{AnyOrAll, Bounds, Inference, Operand, OperatorError, Setup};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::classes::second_class_scorer;
use crate::pipeline::{lists, pipeline};
use crate::scored::ScoreFilter;

/// Keeps rows whose images are unlikely to have a watermark. A row with no images is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageWatermark {
    /// A ViT classifier whose second class means a watermark: its name on the Hugging Face Hub, or
    /// a folder.
    hf_watermark_model: String,
    /// Has no effect: a model's own code is never run.
    #[serde(rename = "trust_remote_code")]
    _trust_remote_code: bool,
    /// The highest probability that is in range.
    prob_threshold: f64,
    /// Whether `any` or `all` of a row's images must be in range.
    any_or_all: AnyOrAll,
}

impl Default for ImageWatermark {
    fn default() -> Self {
        Self {
            hf_watermark_model: "amrul-hzz/watermark_detector".to_owned(),
            _trust_remote_code: false,
            prob_threshold: 0.8,
            any_or_all: AnyOrAll::Any,
        }
    }
}

impl ScoreFilter for ImageWatermark {
    const NAME: &str = "image_watermark_filter";
    const INPUT: Operand = Operand::IMAGES;
    const STAT: &str = "image_watermark_prob";
    const BOUNDS: &[&str] = &["prob_threshold", "any_or_all"];

    fn bounds(&self) -> Option<Bounds> {
        self.any_or_all.within(f64::NEG_INFINITY..=self.prob_threshold)
    }

    fn model(&self) -> &str {
        &self.hf_watermark_model
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let (images, scores) = second_class_scorer(&self.hf_watermark_model, setup)?;
        Ok(pipeline(images.each_path_once(), scores, lists))
    }
}
