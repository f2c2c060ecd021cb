use std::sync::Arc;

use arrow_schema::DataType;
use dj_sql_assets::Repository;
use dj_sql_core::{Inference, Model, Operand, OperatorError, Origin, Setup};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::classes::{Activation, fields, image_classifier};
use crate::pipeline::{list_of, lists, pipeline};

/// An image's top class, as `{label, score}`. A list of images gives a list of those.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClassifyImage {
    /// A ViT classifier: its name on the Hugging Face Hub, or a folder.
    model: String,
    /// The class to score, in place of the top one.
    label: Option<String>,
    /// `softmax`, `sigmoid` or `none`. Left out, it is chosen as for `classify`.
    activation: Option<Activation>,
}

impl Default for ClassifyImage {
    fn default() -> Self {
        Self { model: "google/vit-base-patch16-224".to_owned(), label: None, activation: None }
    }
}

impl Model for ClassifyImage {
    const NAME: &str = "classify_image";
    const INPUT: Operand = Operand::IMAGES;

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(list_of(DataType::Struct(fields("label", "score"))))
    }

    fn origin(&self) -> Option<Origin> {
        Some(Repository::origin_of(&self.model))
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let (images, network, classes) = image_classifier(&self.model, setup, |classes| {
            classes.with(self.label.as_deref(), self.activation)
        })?;
        Ok(pipeline(images, network.reading(classes.reader(fields("label", "score"))), lists))
    }
}
