use std::sync::Arc;

use dj_sql_core::{AnyOrAll, Bounds, Inference, Operand, OperatorError, Setup};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::chunks::{Chunks, EachChunk, Matching};
use crate::pipeline::{lists, pipeline};
use crate::reduce::Reduce;
use crate::scored::ScoreFilter;

/// Keeps rows whose images fit their text, by CLIP. The text is cut into chunks at
/// `<|__dj__eoc|>`, and each `<__dj__image>` in a chunk stands for the row's next image. Each chunk
/// with an image gets a score, and a row with none is kept.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageTextSimilarity {
    #[serde(flatten)]
    matching: Matching,
    /// Whether `any` or `all` of a row's chunks must be in range.
    any_or_all: AnyOrAll,
    /// Whether a chunk's score is the `avg`, `max` or `min` of those of its images.
    reduce_mode: Reduce,
}

impl ScoreFilter for ImageTextSimilarity {
    const NAME: &str = "image_text_similarity_filter";
    const INPUT: Operand = Operand::IMAGES;
    const SECOND: Option<Operand> = Some(Operand::TEXT);
    const STAT: &str = "image_text_similarity";

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.matching.marks.check()
    }

    fn bounds(&self) -> Option<Bounds> {
        self.any_or_all.within(self.matching.min_score..=self.matching.max_score)
    }

    fn model(&self) -> &str {
        &self.matching.hf_clip
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let (images, texts, matcher) = self.matching.load(setup)?;
        Ok(pipeline(Chunks { texts, images }, EachChunk(matcher, self.reduce_mode), lists))
    }
}
