use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Asset, Document, Effect, Operand, OperatorError};
use dj_sql_signal::{Detector, Scenes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::image::borrowed;
use crate::splitting::{self, Saving, Span, Splitter};
use crate::video::Cut;
use crate::{Ffmpeg, MediaFile, Pick};

/// Cuts each video where its scene changes, as PySceneDetect finds that. The row then has the clips,
/// and a mark in its text for each.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoSplitByScene {
    /// `ContentDetector` finds jumps in colour, `AdaptiveDetector` those that stand out from their
    /// neighbours, and `ThresholdDetector` fades.
    detector: Kind,
    /// The detector's threshold.
    threshold: f64,
    /// The fewest frames in a scene.
    min_scene_len: usize,
    /// For the first two: what hue, saturation, brightness and edges count for.
    weights: [f64; 4],
    /// For the first two: whether brightness alone counts.
    luma_only: bool,
    /// For the first two: the odd number of pixels that edges are widened to.
    kernel_size: Option<usize>,
    /// For `AdaptiveDetector`: the neighbours on each side.
    window_width: usize,
    /// For `AdaptiveDetector`: the least jump.
    min_content_val: f64,
    /// For `ThresholdDetector`: where in a fade to cut, from -1 to 1.
    fade_bias: f64,
    /// For `ThresholdDetector`: whether a fade at the end starts a scene.
    add_final_scene: bool,
    /// More of FFmpeg's options for each clip.
    ffmpeg_extra_args: String,
    /// Has no effect.
    #[serde(rename = "show_progress")]
    _show_progress: bool,
    #[serde(flatten)]
    saving: Saving,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum Kind {
    #[serde(rename = "ContentDetector")]
    Content,
    #[serde(rename = "AdaptiveDetector")]
    Adaptive,
    #[serde(rename = "ThresholdDetector")]
    Threshold,
}

impl Default for VideoSplitByScene {
    fn default() -> Self {
        Self {
            detector: Kind::Content,
            threshold: 27.0,
            min_scene_len: 15,
            weights: [1.0, 1.0, 1.0, 0.0],
            luma_only: false,
            kernel_size: None,
            window_width: 2,
            min_content_val: 15.0,
            fade_bias: 0.0,
            add_final_scene: false,
            ffmpeg_extra_args: "-movflags frag_keyframe+empty_moov".to_owned(),
            _show_progress: false,
            saving: Saving::default(),
        }
    }
}

impl Analyzer for VideoSplitByScene {
    const NAME: &str = "video_split_by_scene_mapper";
    const EFFECT: Effect = Effect::Clips;
    const INPUT: Operand = Operand::VIDEOS;
    const SECOND: Option<Operand> = splitting::TEXT;
    const DECODES: bool = true;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.detector().check().map_err(OperatorError::new).and(self.splitter().check())
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        splitting::output_type()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        self.splitter().rows(document, |file| self.scenes(file))
    }
}

impl VideoSplitByScene {
    fn splitter(&self) -> Splitter<'_> {
        let (saving, extra_arguments) = (&self.saving, self.ffmpeg_extra_args.as_str());
        Splitter {
            operator: Self::NAME,
            saving,
            cut: Cut::Encode,
            extra_arguments,
            keeps_original: false,
            goes_by_chunks: false,
        }
    }

    fn detector(&self) -> Detector {
        let Self {
            weights,
            luma_only,
            kernel_size,
            window_width,
            min_content_val,
            fade_bias,
            add_final_scene,
            ..
        } = *self;
        match self.detector {
            Kind::Content => Detector::Content { weights, luma_only, kernel_size },
            Kind::Adaptive => Detector::Adaptive {
                window_width,
                min_content_val,
                weights,
                luma_only,
                kernel_size,
            },
            Kind::Threshold => {
                Detector::Threshold { fade_bias, add_final_scene, is_ceiling: false }
            }
        }
    }

    fn scenes(&self, file: &MediaFile<'_>) -> Result<Option<Vec<Span>>, OperatorError> {
        let mut scenes = Scenes::new(self.detector(), self.threshold, self.min_scene_len);
        file.frames(Pick::All, 3, |frame| {
            scenes.push(borrowed(frame));
            Ok(())
        })?;
        let mut cuts = scenes.cuts();
        cuts.retain(|frame| *frame > 0);
        if cuts.is_empty() {
            return Ok(None);
        }
        let frames = file.timeline()?;
        let starts =
            [0.0].into_iter().chain(cuts.into_iter().filter_map(|it| Some(frames.get(it)?.0)));
        Ok(Some(splitting::between(&Vec::from_iter(starts))))
    }
}
