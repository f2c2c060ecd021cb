use std::sync::Arc;

use dj_sql_core::{AnyOrAll, Bounds, Inference, Operand, OperatorError, Setup};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::aesthetics::Predictor;
use crate::pipeline::{lists, pipeline};
use crate::scored::ScoreFilter;

/// Keeps rows whose images have an aesthetics score in range. A row with no images is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageAesthetics {
    #[serde(flatten)]
    predictor: Predictor,
    /// The lowest score that is in range.
    min_score: f64,
    /// The highest score that is in range.
    max_score: f64,
    /// Whether `any` or `all` of a row's images must be in range.
    any_or_all: AnyOrAll,
}

impl Default for ImageAesthetics {
    fn default() -> Self {
        Self {
            predictor: Predictor::default(),
            min_score: 0.5,
            max_score: 1.0,
            any_or_all: AnyOrAll::Any,
        }
    }
}

impl ScoreFilter for ImageAesthetics {
    const NAME: &str = "image_aesthetics_filter";
    const INPUT: Operand = Operand::IMAGES;
    const STAT: &str = "image_aesthetics_scores";

    fn bounds(&self) -> Option<Bounds> {
        self.any_or_all.within(self.min_score..=self.max_score)
    }

    fn model(&self) -> &str {
        self.predictor.name()
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let (images, scores) = self.predictor.load(setup)?;
        Ok(pipeline(images.each_path_once(), scores, lists))
    }
}
