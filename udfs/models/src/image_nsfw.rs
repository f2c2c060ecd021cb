use std::collections::HashMap;
use std::num::NonZeroU16;
use std::sync::Arc;

use arrow_array::builder::LargeBinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, Float64Array, ListArray};
use arrow_schema::DataType;
use dj_sql_core::{
    Bounds, Footprint, Inference, Model, Operand, OperatorError, Partition, Prepared, Rows, Setup,
};
use dj_sql_media::images_in_row;
use dj_sql_wire::{ModelSpec, RunError, Task};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::preprocessor::Preprocessor;
use crate::repository::Repository;

/// The class whose probability is the score, whatever its label.
const NSFW_CLASS: usize = 1;

/// The device memory for a batch, beside the weights. With ViT-B this makes Data-Juicer's 1 GB.
const WORKING_BYTES: u64 = 694 << 20;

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

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum AnyOrAll {
    Any,
    All,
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

impl Model for ImageNsfw {
    const NAME: &str = "image_nsfw_filter";
    const INPUT: Operand = Operand::IMAGES;
    const STAT: Option<&str> = Some("image_nsfw_score");
    const BOUNDS: &[&str] = &["min_score", "max_score", "any_or_all"];

    fn bounds(&self) -> Option<Bounds> {
        let range = Bounds::from(self.min_score..=self.max_score);
        Some(range.needing_all(self.any_or_all == AnyOrAll::All))
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(DataType::new_list(DataType::Float64, true))
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        #[derive(Deserialize)]
        struct Network {
            image_size: Option<NonZeroU16>,
            id2label: Option<HashMap<String, IgnoredAny>>,
        }
        let repository = Repository::open(&self.hf_nsfw_model, Some(setup.progress))?;
        let network: Network = repository.config(&["vit"])?;
        if network.id2label.is_some_and(|labels| labels.len() <= NSFW_CLASS) {
            return Err(repository.error("it has no second class to give the score"));
        }
        let side = network.image_size.map_or(224, NonZeroU16::get);
        let preprocessor = Preprocessor::read(&repository, side.into())?;
        let weights = repository.weights()?;
        let task = Task::ClassifyImage(preprocessor.scale);
        let model = ModelSpec {
            weights: dj_sql_wire::Weights {
                path: weights.folder,
                stamp: 0,
                dtype: setup.dtype.unwrap_or_default(),
            },
            task,
        };
        Ok(Arc::new(Scorer { preprocessor, model, memory: weights.bytes + WORKING_BYTES }))
    }
}

struct Scorer {
    preprocessor: Preprocessor,
    model: ModelSpec,
    memory: u64,
}

impl Inference for Scorer {
    fn footprint(&self) -> Footprint {
        Footprint { per_batch: self.memory, ..Footprint::default() }
    }

    fn specimen(&self) -> Option<ArrayRef> {
        None
    }

    /// Larger batches are no faster, and share the last rows out less evenly.
    fn cpu_batch_rows(&self) -> usize {
        2
    }

    fn prepare(&self, &Rows { input: rows, folders, .. }: &Rows<'_>) -> Prepared {
        let mut items = LargeBinaryBuilder::new();
        let rows = (0..rows.len()).map(|row| {
            let folder = folders.get(row).and_then(Option::as_deref);
            let sources = images_in_row(rows, row)?.into_iter();
            let images = sources.map(|source| self.preprocessor.load(source, folder));
            let images = images.collect::<Result<Vec<_>, _>>()?;
            items.extend(images.iter().map(|image| Some(image.as_raw())));
            Ok(images.len())
        });
        let (rows, items) = (rows.collect(), items.finish());
        Prepared { rows, tokens: vec![197; items.len()], items: Arc::new(items) }
    }

    fn run(&self, items: &ArrayRef, partition: &dyn Partition) -> Result<ArrayRef, RunError> {
        let outputs = partition.infer(&self.model, items)?;
        let scores = outputs.as_fixed_size_list_opt().and_then(|images| {
            let score = |classes: Option<ArrayRef>| {
                let classes = classes?;
                let logits = classes.as_primitive_opt::<Float32Type>()?.values();
                let own = f64::from(*logits.get(NSFW_CLASS)?);
                Some(logits.iter().map(|it| (f64::from(*it) - own).exp()).sum::<f64>().recip())
            };
            images.iter().map(score).collect::<Option<Vec<f64>>>()
        });
        let scores = scores.ok_or_else(|| RunError::Fatal("the model gave no score".to_owned()))?;
        Ok(Arc::new(Float64Array::from(scores)))
    }

    fn finish(
        &self,
        outputs: Option<&ArrayRef>,
        counts: &[usize],
    ) -> Result<ArrayRef, OperatorError> {
        let mut scores = outputs.into_iter().flat_map(|it| it.as_primitive::<Float64Type>());
        let rows =
            counts.iter().map(|count| Some(scores.by_ref().take(*count).collect::<Vec<_>>()));
        Ok(Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(rows)))
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::{Value, json};

    use super::*;

    fn keeps(arguments: Value, scores: &[f64]) -> Result<bool, OperatorError> {
        let instance =
            Definition::model::<ImageNsfw>().instantiate(arguments.as_object().unwrap())?;
        Ok(instance.bounds.unwrap().keeps_list(scores))
    }

    #[test]
    fn has_data_juicers_arguments_and_defaults() {
        let arguments = Definition::model::<ImageNsfw>().arguments.into_iter();
        let defaults: Value = arguments.map(|argument| (argument.name, argument.default)).collect();
        let expected = json!({
            "hf_nsfw_model": "Falconsai/nsfw_image_detection", "trust_remote_code": false,
            "min_score": 0.0, "max_score": 0.5, "any_or_all": "any"
        });
        assert_eq!(defaults, expected);
    }

    #[test]
    fn needs_any_or_all_images_in_range() {
        assert_eq!(keeps(json!({}), &[0.9, 0.1]), Ok(true));
        assert_eq!(keeps(json!({"any_or_all": "all"}), &[0.9, 0.1]), Ok(false));
        let error = keeps(json!({"any_or_all": "most"}), &[]).unwrap_err();
        assert!(error.to_string().contains("`any_or_all`"), "{error}");
    }
}
