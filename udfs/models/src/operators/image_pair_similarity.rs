use std::sync::Arc;

use dj_sql_core::{AnyOrAll, Bounds, Inference, Operand, OperatorError, Setup};
use dj_sql_media::{MediaFile, Source};
use dj_sql_wire::Length;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::clip::{DEFAULT_CLIP, Towers, cosines};
use crate::network::Matrix;
use crate::pipeline::pipeline;
use crate::scored::ScoreFilter;

/// Keeps rows whose two images are alike, by the cosine of their CLIP features. A row that does
/// not have two different images is rejected.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImagePairSimilarity {
    /// A CLIP model: its name on the Hugging Face Hub, or a folder.
    hf_clip: String,
    /// Has no effect: a model's own code is never run.
    #[serde(rename = "trust_remote_code")]
    _trust_remote_code: bool,
    /// The lowest score that is in range.
    min_score: f64,
    /// The highest score that is in range.
    max_score: f64,
    /// `any` or `all`, which are the same for a row's one score.
    any_or_all: AnyOrAll,
}

impl Default for ImagePairSimilarity {
    fn default() -> Self {
        Self {
            hf_clip: DEFAULT_CLIP.to_owned(),
            _trust_remote_code: false,
            min_score: 0.1,
            max_score: 1.0,
            any_or_all: AnyOrAll::Any,
        }
    }
}

impl ScoreFilter for ImagePairSimilarity {
    const NAME: &str = "image_pair_similarity_filter";
    const INPUT: Operand = Operand { may_be_absent: false, ..Operand::IMAGES };
    const STAT: &str = "image_pair_similarity";

    fn bounds(&self) -> Option<Bounds> {
        self.any_or_all.within(self.min_score..=self.max_score)
    }

    fn model(&self) -> &str {
        &self.hf_clip
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let towers = Towers::open(&self.hf_clip, &["clip", "clip_vision_model"], setup)?;
        let (images, network) = towers.images(Length::Raw)?;
        let pairs = images.choosing(|images| check_pair(images));
        Ok(pipeline(pairs, network.reading(Matrix::into_vectors), cosines))
    }
}

fn check_pair(images: &[MediaFile<'_>]) -> Result<(), OperatorError> {
    let found = match images {
        [first, second]
            if first.source == second.source && matches!(first.source, Source::Path(_)) =>
        {
            "one path twice".to_owned()
        }
        [_, _] => return Ok(()),
        _ => images.len().to_string(),
    };
    Err(OperatorError::new(format!("a pair is two different images, but the row has {found}")))
}
