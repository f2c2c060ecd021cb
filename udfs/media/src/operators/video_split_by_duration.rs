use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Asset, Document, Effect, Operand, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::Ffmpeg;
use crate::arguments::{Backend, expect};
use crate::splitting::{self, Chunked, Span};

/// Cuts each video into clips of one length. The row then has the clips, and a mark in its text for
/// each.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoSplitByDuration {
    /// The seconds in a clip.
    split_duration: f64,
    /// The seconds that a clip shares with the next.
    overlap_duration: f64,
    /// The last clip is left out if it has fewer seconds.
    min_last_split_duration: f64,
    /// `ffmpeg` copies the packets, so a clip holds frames from the key frame before it. `av`
    /// encodes the very frames anew.
    video_backend: Backend,
    #[serde(flatten)]
    chunked: Chunked,
}

impl Default for VideoSplitByDuration {
    fn default() -> Self {
        Self {
            split_duration: 10.0,
            overlap_duration: 0.0,
            min_last_split_duration: 0.0,
            video_backend: Backend::Ffmpeg,
            chunked: Chunked::default(),
        }
    }
}

impl Analyzer for VideoSplitByDuration {
    const NAME: &str = "video_split_by_duration_mapper";
    const EFFECT: Effect = Effect::Clips;
    const INPUT: Operand = Operand::VIDEOS;
    const SECOND: Option<Operand> = splitting::TEXT;
    const DECODES: bool = true;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        expect(self.overlap_duration >= 0.0, "overlap_duration", "0 or more seconds")?;
        let is_longer = self.split_duration - self.overlap_duration >= 0.01;
        expect(is_longer, "split_duration", "at least 0.01 seconds more than `overlap_duration`")?;
        self.chunked.splitter(Self::NAME, self.video_backend).check()
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        splitting::output_type()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let splitter = self.chunked.splitter(Self::NAME, self.video_backend);
        splitter.rows(document, |file| self.spans(file.video()?.seconds))
    }
}

impl VideoSplitByDuration {
    fn spans(&self, seconds: f64) -> Result<Option<Vec<Span>>, OperatorError> {
        let (length, step) = (self.split_duration, self.split_duration - self.overlap_duration);
        // A header can claim any length.
        if seconds / step > 1e6 {
            return Err(OperatorError::new(format!(
                "a video of {seconds} s would be over a million clips"
            )));
        }
        let starts = (0..).map(|index| f64::from(index) * step);
        let mut spans = Vec::from_iter(
            starts.take_while(|it| it + length < seconds).map(|it| (it, Some(it + length))),
        );
        let last = spans.len() as f64 * step;
        spans.extend((seconds - last >= self.min_last_split_duration).then_some((last, None)));
        Ok((seconds > length).then_some(spans))
    }
}
