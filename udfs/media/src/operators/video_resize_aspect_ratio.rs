use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Asset, Document, Effect, Operand, OperatorError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Ffmpeg;
use crate::arguments::{Ratios, expect};
use crate::results::{each_file, list_of};
use crate::video::resized;

/// Stretches or squeezes each video whose ratio of width to height is out of range, and gives the
/// paths.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoResizeAspectRatio {
    #[serde(flatten)]
    ratios: Ratios,
    /// Whether to `increase` the short side or `decrease` the long one.
    strategy: Strategy,
    /// The folder for the new files.
    save_dir: Option<String>,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Strategy {
    #[default]
    Increase,
    Decrease,
}

impl Analyzer for VideoResizeAspectRatio {
    const NAME: &str = "video_resize_aspect_ratio_mapper";
    const EFFECT: Effect = Effect::Files;
    const INPUT: Operand = Operand::VIDEOS;
    const DECODES: bool = true;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.ratios.prepare()?;
        let [min, max] = self.ratios.ends.map(|it| it.value());
        expect(min <= max && max > 0.0, "max_ratio", "a ratio above 0, and at least `min_ratio`")
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        list_of(DataType::Utf8View)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        each_file(document, |file| resized(file, Self::NAME, &self.save_dir, |it| self.size(it)))
    }
}

impl VideoResizeAspectRatio {
    /// The side that changes becomes even, as most codecs need.
    fn size(&self, [width, height]: [f64; 2]) -> Option<[f64; 2]> {
        let (up, down) =
            (|it: f64| (it / 2.0).ceil() * 2.0, |it: f64| (it / 2.0).floor().max(1.0) * 2.0);
        let ([min, max], grows) = (self.ratios.ends, self.strategy == Strategy::Increase);
        match (width * min.below < height * min.above, width * max.below > height * max.above) {
            (true, _) if grows => Some([up(height * min.above / min.below), height]),
            (true, _) => Some([width, down(width * min.below / min.above)]),
            (_, true) if grows => Some([width, up(width * max.below / max.above)]),
            (_, true) => Some([down(height * max.above / max.below), height]),
            _ => None,
        }
    }
}
