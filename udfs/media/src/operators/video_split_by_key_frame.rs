use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Asset, Document, Effect, Operand, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::Ffmpeg;
use crate::arguments::Backend;
use crate::splitting::{self, Chunked};

/// Cuts each video at its key frames. The row then has the clips, and a mark in its text for each.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoSplitByKeyFrame {
    /// `av` encodes the clips anew, and `ffmpeg` copies their packets.
    video_backend: Backend,
    #[serde(flatten)]
    chunked: Chunked,
}

impl Default for VideoSplitByKeyFrame {
    fn default() -> Self {
        Self { video_backend: Backend::Av, chunked: Chunked::default() }
    }
}

impl Analyzer for VideoSplitByKeyFrame {
    const NAME: &str = "video_split_by_key_frame_mapper";
    const EFFECT: Effect = Effect::Clips;
    const INPUT: Operand = Operand::VIDEOS;
    const SECOND: Option<Operand> = splitting::TEXT;
    const DECODES: bool = true;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.chunked.splitter(Self::NAME, self.video_backend).check()
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        splitting::output_type()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        self.chunked.splitter(Self::NAME, self.video_backend).rows(document, |file| {
            file.video()?;
            let keys = file.timeline()?.into_iter().filter(|(_, is_key)| *is_key);
            let starts = Vec::from_iter(keys.map(|(time, _)| time));
            Ok((!starts.is_empty()).then(|| splitting::between(&starts)))
        })
    }
}
