use std::sync::{Arc, OnceLock};

use arrow_schema::DataType;
use dj_sql_assets::Repository;
use dj_sql_core::{Inference, Model, Operand, OperatorError, Origin, Setup};
use dj_sql_wire::Length;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::clip::{DEFAULT_CLIP, Towers};
use crate::config::Config;
use crate::network::{Matrix, remembered, vector_type};
use crate::pipeline::{list_of, lists, pipeline};

const TYPES: &[&str] = &["clip", "clip_vision_model", "vit"];

/// An image's embedding: CLIP's features, or the state of a ViT's class token. A list of images
/// gives a list of those.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct EmbedImage {
    /// A CLIP or ViT model: its name on the Hugging Face Hub, or a folder.
    model: String,
    /// Whether each vector has length 1.
    normalize: bool,
    #[serde(skip)]
    dimensions: OnceLock<usize>,
}

impl Default for EmbedImage {
    fn default() -> Self {
        Self { model: DEFAULT_CLIP.to_owned(), normalize: true, dimensions: OnceLock::new() }
    }
}

impl Model for EmbedImage {
    const NAME: &str = "embed_image";
    const INPUT: Operand = Operand::IMAGES;

    fn output_type(&self) -> Result<DataType, OperatorError> {
        let dimensions = remembered(&self.dimensions, || {
            let config = Config::read(&Repository::open(&self.model, None)?, TYPES)?;
            Ok(config.features(config.vision_tower()))
        });
        Ok(list_of(vector_type(dimensions?)))
    }

    fn origin(&self) -> Option<Origin> {
        Some(Repository::origin_of(&self.model))
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let length = if self.normalize { Length::Unit } else { Length::Raw };
        let (images, network) = Towers::open(&self.model, TYPES, setup)?.images(length)?;
        Ok(pipeline(images, network.reading(Matrix::into_vectors), lists))
    }
}
