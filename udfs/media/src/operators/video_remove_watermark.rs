use std::num::NonZeroU32;

use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Asset, Document, Effect, Operand, OperatorError};
use dj_sql_signal::{Detection, Watermark};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::arguments::{expect, invalid};
use crate::image::borrowed;
use crate::produce::Product;
use crate::results::{each_file, list_of};
use crate::video::Editor;
use crate::{Ffmpeg, MediaFile, Pick};

/// Finds a watermark within some regions of each video, paints over it, and gives the paths.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoRemoveWatermark {
    /// The regions, each as `left, top, right, bottom`. A row's own `regions`, which a recipe finds
    /// under `roi_key`, take their place.
    roi_strings: Vec<String>,
    /// Whether their numbers are a `ratio` of the frame's sides, or count each `pixel`.
    roi_type: Unit,
    /// How many frames are looked at, from the first to the last.
    frame_num: NonZeroU32,
    /// With `pixel_value`, in how many of them a pixel must stand out.
    min_frame_threshold: NonZeroU32,
    /// `pixel_value` looks for what stands out, and `pixel_diversity` for what never changes.
    detection_method: Method,
    /// The folder for the new files.
    save_dir: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Unit {
    Ratio,
    Pixel,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Method {
    PixelValue,
    PixelDiversity,
}

impl Default for VideoRemoveWatermark {
    fn default() -> Self {
        Self {
            roi_strings: vec!["0,0,0.1,0.1".to_owned()],
            roi_type: Unit::Ratio,
            frame_num: const { NonZeroU32::new(10).unwrap() },
            min_frame_threshold: const { NonZeroU32::new(7).unwrap() },
            detection_method: Method::PixelValue,
            save_dir: None,
        }
    }
}

/// The four numbers, which may be in brackets.
fn region(text: &str) -> Result<[f64; 4], String> {
    let numbers =
        text.trim().trim_start_matches(['(', '[']).trim_end_matches([')', ']']).split(',');
    let numbers: Option<Vec<f64>> =
        numbers.map(|it| it.trim().parse().ok().filter(|it| *it >= 0.0)).collect();
    let expected = || format!("expected a region such as `0, 0, 0.1, 0.1`, found `{text:.100}`");
    numbers.and_then(|it| it.try_into().ok()).ok_or_else(expected)
}

impl Analyzer for VideoRemoveWatermark {
    const NAME: &str = "video_remove_watermark_mapper";
    const EFFECT: Effect = Effect::Files;
    const INPUT: Operand = Operand::VIDEOS;
    const SECOND: Option<Operand> = Some(Operand {
        name: "regions",
        is_optional: true,
        key: Some("roi_key"),
        ..Operand::FIELD
    });
    const DECODES: bool = true;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.roi_strings
            .iter()
            .try_for_each(|it| region(it).map(drop))
            .map_err(|why| invalid("roi_strings", why))?;
        let has_enough = self.detection_method == Method::PixelValue || self.frame_num.get() > 1;
        expect(has_enough, "frame_num", "at least 2 with `pixel_diversity`")
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        list_of(DataType::Utf8View)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let of_value =
            |it: &Value| region(&it.as_str().map_or_else(|| it.to_string(), str::to_owned));
        let regions: Result<Vec<_>, _> =
            match serde_json::from_str(document.text()).unwrap_or_default() {
                Value::Null => self.roi_strings.iter().map(|it| region(it)).collect(),
                Value::Array(own) => own.iter().map(of_value).collect(),
                own => of_value(&own).map(|it| vec![it]),
            };
        let regions = regions.map_err(OperatorError::new)?;
        each_file(document, |file| self.clean(file, &regions))
    }
}

impl VideoRemoveWatermark {
    fn clean(&self, file: &MediaFile<'_>, regions: &[[f64; 4]]) -> Result<Value, OperatorError> {
        let video = file.video()?;
        let sides = if self.roi_type == Unit::Ratio { [video.width, video.height] } else { [1, 1] };
        let in_pixels = |region: &[f64; 4]| {
            [0, 1, 2, 3].map(|it| (region[it] * f64::from(sides[it % 2])) as usize)
        };
        let regions = Vec::from_iter(regions.iter().map(in_pixels));
        let detection = match self.detection_method {
            Method::PixelValue => {
                Detection::PixelValue { min_frames: self.min_frame_threshold.get() as usize }
            }
            Method::PixelDiversity => Detection::PixelDiversity,
        };
        let mut watermark =
            Watermark::new(video.width as usize, video.height as usize, &regions, detection);
        file.frames(
            Pick::Uniform(self.frame_num.get().into()),
            Watermark::BYTES_PER_PIXEL as u64,
            |frame| {
                watermark.observe(borrowed(frame));
                Ok(())
            },
        )?;
        let arguments = (&regions, self.detection_method, self.frame_num, self.min_frame_threshold);
        let (product, eraser) =
            (&Product::new(file, Self::NAME, arguments, &self.save_dir)?, watermark.eraser());
        let editor = Editor { file, product };
        if eraser.is_empty() {
            editor.unchanged()
        } else {
            editor.repaint(|frame| eraser.erase(frame))
        }
    }
}
