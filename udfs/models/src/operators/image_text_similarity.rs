use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Float64Array, new_empty_array};
use arrow_schema::DataType;
use dj_sql_assets::Repository;
use dj_sql_core::{
    Bounds, Footprint, Inference, Model, Operand, OperatorError, Origin, Partition, Setup,
};
use dj_sql_wire::{Length, RunError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::chunks::Chunks;
use crate::clip::{DEFAULT_CLIP, Towers};
use crate::keep::{AnyOrAll, SCORE_BOUNDS};
use crate::network::{Network, dot};
use crate::pipeline::{Compute, list_of, lists, pipeline};

/// Keeps rows whose images fit their text, by CLIP. The text is cut into chunks at
/// `<|__dj__eoc|>`, and each `<__dj__image>` in a chunk stands for the row's next image. Each chunk
/// with an image gets a score, and a row with none is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageTextSimilarity {
    /// A CLIP model: its name on the Hugging Face Hub, or a folder.
    hf_clip: String,
    /// Has no effect: a model's own code is never run.
    #[serde(rename = "trust_remote_code")]
    _trust_remote_code: bool,
    /// The lowest score that is in range.
    min_score: f64,
    /// The highest score that is in range.
    max_score: f64,
    /// Whether each image is mirrored from left to right.
    horizontal_flip: bool,
    /// Whether each image is turned from top to bottom.
    vertical_flip: bool,
    /// Whether `any` or `all` of a row's chunks must be in range.
    any_or_all: AnyOrAll,
    /// Whether a chunk's score is the `avg`, `max` or `min` of those of its images.
    reduce_mode: Reduce,
}

impl Default for ImageTextSimilarity {
    fn default() -> Self {
        Self {
            hf_clip: DEFAULT_CLIP.to_owned(),
            _trust_remote_code: false,
            min_score: 0.1,
            max_score: 1.0,
            horizontal_flip: false,
            vertical_flip: false,
            reduce_mode: Reduce::Avg,
            any_or_all: AnyOrAll::Any,
        }
    }
}

impl Model for ImageTextSimilarity {
    const NAME: &str = "image_text_similarity_filter";
    const INPUT: Operand = Operand::IMAGES;
    const SECOND: Option<Operand> = Some(Operand::TEXT);
    const STAT: Option<&str> = Some("image_text_similarity");
    const BOUNDS: &[&str] = SCORE_BOUNDS;

    fn bounds(&self) -> Option<Bounds> {
        self.any_or_all.within(self.min_score..=self.max_score)
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(list_of(DataType::Float64))
    }

    fn origin(&self) -> Option<Origin> {
        Some(Repository::origin_of(&self.hf_clip))
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let towers = Towers::open(&self.hf_clip, &["clip"], setup)?;
        let (images, vision) = towers.images(Length::Unit)?;
        let (tokenizer, text) = towers.texts(Length::Logit)?;
        let (mirrors, inverts) = (self.horizontal_flip, self.vertical_flip);
        let chunks = Chunks { tokenizer, images, mirrors, inverts };
        Ok(pipeline(chunks, Matcher { text, vision, reduce: self.reduce_mode }, lists))
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Reduce {
    Avg,
    Max,
    Min,
}

impl Reduce {
    fn of(self, scores: &[f64]) -> f64 {
        let each = scores.iter().copied();
        match self {
            Self::Avg => each.sum::<f64>() / scores.len() as f64,
            Self::Max => each.fold(f64::NAN, f64::max),
            Self::Min => each.fold(f64::NAN, f64::min),
        }
    }
}

struct Matcher {
    text: Network,
    vision: Network,
    reduce: Reduce,
}

impl Compute for Matcher {
    fn footprint(&self) -> Footprint {
        let per_token = self.text.footprint.per_token.max(self.vision.footprint.per_token);
        Footprint { per_token, ..self.vision.footprint.clone() }
    }

    fn run(&self, chunks: &ArrayRef, partition: &dyn Partition) -> Result<ArrayRef, RunError> {
        let chunks = chunks.as_struct();
        let lists = chunks.column(1).as_list::<i32>();
        let (first, last) = (lists.offsets()[0] as usize, lists.offsets()[lists.len()] as usize);
        let texts = self.text.infer(chunks.column(0), partition)?;
        let images = self.vision.infer(&lists.values().slice(first, last - first), partition)?;
        let mut images = images.rows();
        let scores = texts.rows().zip(lists.offsets().lengths()).map(|(text, count)| {
            // Data-Juicer divides by 100 whatever the model's own scale is.
            let scores = images.by_ref().take(count).map(|image| dot(text, image) / 100.0);
            self.reduce.of(&Vec::from_iter(scores))
        });
        Ok(Arc::new(Float64Array::from_iter_values(scores)))
    }

    fn no_outputs(&self) -> ArrayRef {
        new_empty_array(&DataType::Float64)
    }
}
