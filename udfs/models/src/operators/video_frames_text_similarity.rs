use std::sync::Arc;

use dj_sql_core::{AnyOrAll, Bounds, Inference, Operand, OperatorError, Setup};
use dj_sql_media::FrameSampling;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::chunks::Matching;
use crate::frames::Sampling;
use crate::scored::ScoreFilter;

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

impl ScoreFilter for VideoFramesTextSimilarity {
    const NAME: &str = "video_frames_text_similarity_filter";
    const INPUT: Operand = Operand::VIDEOS;
    const SECOND: Option<Operand> = Some(Operand::TEXT);
    const STAT: &str = "video_frames_text_similarity";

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
        Ok(self.sampling.matching(self.frame_sampling_method, images, texts, matcher))
    }
}
