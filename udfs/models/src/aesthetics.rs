//! The aesthetics predictor, which rates an image from CLIP's features.

use dj_sql_assets::Repository;
use dj_sql_core::{OperatorError, Setup};
use dj_sql_wire::Task;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::images::Images;
use crate::network::Network;
use crate::pipeline::Compute;

const DEFAULT_MODEL: &str = "shunk031/aesthetics-predictor-v2-sac-logos-ava1-l14-linearMSE";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Predictor {
    /// An aesthetics predictor: its name on the Hugging Face Hub, or a folder. Empty means
    /// shunk031/aesthetics-predictor-v2-sac-logos-ava1-l14-linearMSE. If the name contains
    /// `aesthetics-predictor`, scores are divided by 10.
    hf_scorer_model: String,
    /// Has no effect: a model's own code is never run.
    #[serde(rename = "trust_remote_code")]
    _trust_remote_code: bool,
}

impl Predictor {
    pub fn name(&self) -> &str {
        if self.hf_scorer_model.is_empty() { DEFAULT_MODEL } else { &self.hf_scorer_model }
    }

    pub fn load(&self, setup: &Setup<'_>) -> Result<(Images, impl Compute + use<>), OperatorError> {
        let repository = Repository::open(self.name(), Some(setup.progress))?;
        let config = Config::read(&repository, &["clip_vision_model", "aesthetics_predictor"])?;
        let images = Images::read(&repository, &config)?;
        let checkpoint = Checkpoint::fetch(&repository, setup.dtype.unwrap_or_default())?;
        let task = Task::ClassifyImage(images.preprocessor.pixels);
        let network = Network::new(checkpoint, task, config.vision_tower(), Some(1));
        let scale = if self.name().contains("aesthetics-predictor") { 10.0 } else { 1.0 };
        Ok((images, network.scoring(move |rating| (rating[0] / scale).into())))
    }
}
