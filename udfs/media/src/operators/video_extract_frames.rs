use std::num::NonZeroU32;

use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Asset, Document, Effect, Operand, OperatorError};
use image::ImageFormat;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::arguments::{Backend, OutputFormat, expect};
use crate::image::encode;
use crate::produce::Product;
use crate::results::{files_of, list_of};
use crate::{Ffmpeg, FrameSampling, Marks, MediaFile, Pick, splitting};

/// Saves frames of each video as JPEG files, and gives a list of paths for each.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoExtractFrames {
    /// `all_keyframes`, `all_frames`, or `uniform` for `frame_num` from the first to the last.
    frame_sampling_method: FrameSampling,
    /// How many frames `uniform` takes. One alone is from the middle.
    frame_num: NonZeroU32,
    /// If above 0, `uniform` takes that many from each whole span of so many seconds, and
    /// `all_keyframes` with the back end `av` the first of each.
    duration: f64,
    /// The folder for the frames. Each video gets a folder in it.
    frame_dir: Option<String>,
    /// The column that a recipe puts the paths in.
    #[serde(rename = "frame_field")]
    _frame_field: String,
    /// An older name for `frame_field`.
    #[serde(rename = "frame_key")]
    _frame_key: Option<String>,
    /// Whether a text that has marks for videos gets frames of only so many of them.
    legacy_split_by_text_token: bool,
    /// `av` or `ffmpeg`. See `duration`.
    video_backend: Backend,
    /// Only `path`: frames are files.
    #[serde(rename = "output_format")]
    _output_format: OutputFormat,
    #[serde(flatten)]
    marks: Marks,
}

impl Default for VideoExtractFrames {
    fn default() -> Self {
        Self {
            frame_sampling_method: FrameSampling::AllKeyframes,
            frame_num: FrameSampling::USUAL_COUNT,
            duration: 0.0,
            frame_dir: None,
            _frame_field: "video_frames".to_owned(),
            _frame_key: None,
            legacy_split_by_text_token: true,
            video_backend: Backend::Av,
            _output_format: OutputFormat::Path,
            marks: Marks::default(),
        }
    }
}

impl Analyzer for VideoExtractFrames {
    const NAME: &str = "video_extract_frames_mapper";
    const EFFECT: Effect = Effect::Frames;
    const INPUT: Operand = Operand::VIDEOS;
    const SECOND: Option<Operand> = splitting::TEXT;
    const DECODES: bool = true;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        expect(
            self.duration == 0.0 || self.duration >= 0.01,
            "duration",
            "0, or at least 0.01 seconds",
        )?;
        self.marks.check()
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        list_of(list_of(DataType::Utf8View))
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let files = files_of(document)?;
        let text = if self.legacy_split_by_text_token { document.text() } else { "" };
        let wanted = splitting::mentioned(text, &self.marks, files.len());
        let frames =
            |(index, file)| if index < wanted { self.extract(file) } else { Ok(json!([])) };
        files.iter().enumerate().map(frames).collect()
    }
}

impl VideoExtractFrames {
    fn extract(&self, file: &MediaFile<'_>) -> Result<Value, OperatorError> {
        let pick = match self.frame_sampling_method.pick(self.frame_num) {
            pick if self.duration == 0.0 => pick,
            Pick::Uniform(count) => Pick::Spans(self.duration, Some(count)),
            Pick::KeyFrames if self.video_backend == Backend::Av => {
                Pick::Spans(self.duration, None)
            }
            pick => pick,
        };
        let product = Product::new(file, Self::NAME, pick, &self.frame_dir)?;
        let (product, mut paths) = (product.with_folder_argument("frame_dir"), Vec::new());
        file.frames(pick, 3, |frame| {
            let bytes = file.reading("video", || encode(frame, ImageFormat::Jpeg))?;
            paths.push(product.save(&format!("/frame_{}.jpg", paths.len()), &bytes[..])?);
            Ok(())
        })?;
        Ok(paths.into())
    }
}
