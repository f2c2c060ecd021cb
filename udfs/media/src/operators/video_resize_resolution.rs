use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Asset, Document, Effect, Operand, OperatorError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Ffmpeg;
use crate::arguments::{Sides, expect};
use crate::results::{each_file, list_of};
use crate::video::resized;

/// Scales each video whose width or height is out of range, and gives the paths.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoResizeResolution {
    #[serde(flatten)]
    sides: Sides,
    /// Where the range would change a video's shape: `disable` lets it, and `decrease` or
    /// `increase` moves one side out of range to keep it.
    force_original_aspect_ratio: Shape,
    /// Unless that is `disable`, the even number that both sides are multiples of.
    force_divisible_by: u32,
    /// The folder for the new files.
    save_dir: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Shape {
    Disable,
    Decrease,
    Increase,
}

impl Default for VideoResizeResolution {
    fn default() -> Self {
        Self {
            sides: Sides::default(),
            force_original_aspect_ratio: Shape::Disable,
            force_divisible_by: 2,
            save_dir: None,
        }
    }
}

impl Analyzer for VideoResizeResolution {
    const NAME: &str = "video_resize_resolution_mapper";
    const EFFECT: Effect = Effect::Files;
    const INPUT: Operand = Operand::VIDEOS;
    const DECODES: bool = true;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        if self.force_original_aspect_ratio == Shape::Disable {
            self.force_divisible_by = 2;
        }
        let unit = self.force_divisible_by;
        expect(unit > 0 && unit.is_multiple_of(2), "force_divisible_by", "a positive even number")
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

impl VideoResizeResolution {
    fn size(&self, old: [f64; 2]) -> Option<[f64; 2]> {
        let Sides { min_width, max_width, min_height, max_height } = self.sides;
        let ranges =
            [[min_width, max_width], [min_height, max_height]].map(|it| it.map(|end| end as f64));
        let (ratio, unit, mut size) = (old[0] / old[1], f64::from(self.force_divisible_by), old);
        let with_side =
            |side, value| if side == 0 { [value, value / ratio] } else { [value * ratio, value] };
        // The width comes into range and then the height, each taking the other along.
        for (side, [min, max]) in ranges.into_iter().enumerate() {
            if !(min..=max).contains(&size[side]) {
                size = with_side(side, size[side].max(min).min(max));
            }
        }
        if size == old {
            return None;
        }
        for (side, [min, max]) in size.iter_mut().zip(ranges) {
            let raised = (side.max(min).trunc() / unit).ceil() * unit;
            *side = (raised.min(max) / unit).trunc() * unit;
        }
        let (is_narrow, is_wide) = (size[0] / size[1] < ratio, size[0] / size[1] > ratio);
        size = match self.force_original_aspect_ratio {
            Shape::Increase if is_narrow || is_wide => {
                with_side(is_narrow.into(), size[usize::from(is_narrow)])
            }
            Shape::Decrease if is_narrow || is_wide => {
                with_side(is_wide.into(), size[usize::from(is_wide)])
            }
            _ => size,
        };
        Some(size.map(|side| (side / unit).round_ties_even() * unit))
    }
}
