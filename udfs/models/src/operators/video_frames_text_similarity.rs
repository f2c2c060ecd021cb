use std::sync::Arc;

use arrow_schema::DataType;
use dj_sql_assets::Repository;
use dj_sql_core::{Asset, Bounds, Inference, Model, Operand, OperatorError, Origin, Setup};
use dj_sql_media::{Ffmpeg, FrameSampling};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::chunks::Matching;
use crate::frames::Sampling;
use crate::keep::{AnyOrAll, SCORE_BOUNDS};
use crate::pipeline::list_of;

/// Keeps rows whose videos fit their text, by CLIP. The text is cut into chunks at
/// `<|__dj__eoc|>`, and each `<__dj__video>` in a chunk stands for the row's next video. Each chunk
/// with a video gets a score, and a row with none is kept.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoFramesTextSimilarity {
    #[serde(flatten)]
    matching: Matching,
    /// `all_keyframes`, or `uniform` for `frame_num` of them.
    frame_sampling_method: FrameSampling,
    #[serde(flatten)]
    sampling: Sampling,
    /// Whether `any` or `all` of a row's chunks must be in range.
    any_or_all: AnyOrAll,
}

impl Model for VideoFramesTextSimilarity {
    const NAME: &str = "video_frames_text_similarity_filter";
    const INPUT: Operand = Operand::VIDEOS;
    const SECOND: Option<Operand> = Some(Operand::TEXT);
    const STAT: Option<&str> = Some("video_frames_text_similarity");
    const BOUNDS: &[&str] = SCORE_BOUNDS;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.matching.marks.check()
    }

    fn bounds(&self) -> Option<Bounds> {
        self.any_or_all.within(self.matching.min_score..=self.matching.max_score)
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(list_of(DataType::Float64))
    }

    fn origin(&self) -> Option<Origin> {
        Some(Repository::origin_of(&self.matching.hf_clip))
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let (images, texts, matcher) = self.matching.load(setup)?;
        Ok(self.sampling.matching(self.frame_sampling_method, images, texts, matcher))
    }
}
