use std::sync::Arc;

use arrow_schema::DataType;
use dj_sql_assets::Repository;
use dj_sql_core::{Bounds, Inference, Model, Operand, OperatorError, Origin, Setup};
use dj_sql_wire::Task;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::images::Images;
use crate::keep::{AnyOrAll, SCORE_BOUNDS};
use crate::network::Network;
use crate::pipeline::{list_of, lists, pipeline};

const DEFAULT_MODEL: &str = "shunk031/aesthetics-predictor-v2-sac-logos-ava1-l14-linearMSE";

/// Keeps rows whose images have an aesthetics score in range. A row with no images is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageAesthetics {
    /// An aesthetics predictor: its name on the Hugging Face Hub, or a folder. Empty means
    /// shunk031/aesthetics-predictor-v2-sac-logos-ava1-l14-linearMSE. If the name contains
    /// `aesthetics-predictor`, scores are divided by 10.
    hf_scorer_model: String,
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

impl Default for ImageAesthetics {
    fn default() -> Self {
        Self {
            hf_scorer_model: String::new(),
            _trust_remote_code: false,
            min_score: 0.5,
            max_score: 1.0,
            any_or_all: AnyOrAll::Any,
        }
    }
}

impl ImageAesthetics {
    fn model(&self) -> &str {
        if self.hf_scorer_model.is_empty() { DEFAULT_MODEL } else { &self.hf_scorer_model }
    }
}

impl Model for ImageAesthetics {
    const NAME: &str = "image_aesthetics_filter";
    const INPUT: Operand = Operand::IMAGES;
    const STAT: Option<&str> = Some("image_aesthetics_scores");
    const BOUNDS: &[&str] = SCORE_BOUNDS;

    fn bounds(&self) -> Option<Bounds> {
        self.any_or_all.within(self.min_score..=self.max_score)
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(list_of(DataType::Float64))
    }

    fn origin(&self) -> Option<Origin> {
        Some(Repository::origin_of(self.model()))
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let name = self.model();
        let repository = Repository::open(name, Some(setup.progress))?;
        let config = Config::read(&repository, &["clip_vision_model", "aesthetics_predictor"])?;
        let images = Images::read(&repository, &config)?;
        let checkpoint = Checkpoint::fetch(&repository, setup.dtype.unwrap_or_default())?;
        let task = Task::ClassifyImage(images.preprocessor.pixels);
        let network = Network::new(checkpoint, task, config.vision_tower(), Some(1));
        let scale = if name.contains("aesthetics-predictor") { 10.0 } else { 1.0 };
        let scores = network.scoring(move |rating| (rating[0] / scale).into());
        Ok(pipeline(images.each_path_once(), scores, lists))
    }
}
