use arrow_schema::{DataType, Field};
use dj_sql_core::{Analyzer, AnyOrAll, Document, Effect, Ends, Grounds, Operand, OperatorError};
use dj_sql_signal::Subplots;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::image::borrowed;
use crate::results::{list_of, measured};

const CONFIDENCE: &str = "image_subplot_confidence";
const HORIZONTAL: &str = "horizontal_peak_count";
const VERTICAL: &str = "vertical_peak_count";
const DETECTED: &str = "subplot_detected";

/// Drops rows whose images are a grid of several pictures, as told by long straight lines. A row
/// with no images is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageSubplot {
    /// The fewest horizontal lines in a grid.
    min_horizontal_lines: u64,
    /// The fewest vertical lines.
    min_vertical_lines: u64,
    /// The least confidence, from 0 to 1, that counts as a grid.
    min_confidence: f64,
    /// Whether a row goes if `any` or only if `all` of its images are grids.
    any_or_all: AnyOrAll,
    /// The weakest gradient that continues an edge.
    canny_threshold1: f64,
    /// The weakest gradient that starts an edge.
    canny_threshold2: f64,
    /// The fewest pixels of edge on a line.
    hough_threshold: u64,
    /// The shortest line, in pixels.
    min_line_length: f64,
    /// The widest gap in a line, in pixels.
    max_line_gap: f64,
    /// The degrees by which a line may be off the horizontal or the vertical.
    angle_tolerance: f64,
}

impl Default for ImageSubplot {
    fn default() -> Self {
        Self {
            min_horizontal_lines: 3,
            min_vertical_lines: 3,
            min_confidence: 0.5,
            any_or_all: AnyOrAll::Any,
            canny_threshold1: 70.0,
            canny_threshold2: 190.0,
            hough_threshold: 110,
            min_line_length: 110.0,
            max_line_gap: 18.0,
            angle_tolerance: 4.0,
        }
    }
}

fn numbers<'a>(result: &'a Value, key: &str) -> impl ExactSizeIterator<Item = f64> + use<'a> {
    result[key]
        .as_array()
        .map_or(&[][..], Vec::as_slice)
        .iter()
        .map(|it| it.as_f64().unwrap_or(0.0))
}

impl Analyzer for ImageSubplot {
    const NAME: &str = "image_subplot_filter";
    const EFFECT: Effect =
        Effect::Filter { stats: &[HORIZONTAL, VERTICAL, DETECTED, CONFIDENCE], then: None };
    const BOUNDS: &[&str] = &["any_or_all"];
    const INPUT: Operand = Operand::IMAGES;
    const DECODES: bool = true;

    fn output_type(&self) -> DataType {
        let (counts, scores) = (list_of(DataType::Int64), list_of(DataType::Float64));
        let fields = [
            (CONFIDENCE, scores),
            (HORIZONTAL, counts.clone()),
            (VERTICAL, counts),
            (DETECTED, DataType::Boolean),
        ];
        DataType::Struct(fields.into_iter().map(|(name, it)| Field::new(name, it, true)).collect())
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let detector = Subplots {
            min_horizontal_lines: self.min_horizontal_lines,
            min_vertical_lines: self.min_vertical_lines,
            canny_thresholds: [self.canny_threshold1, self.canny_threshold2],
            hough_threshold: self.hough_threshold,
            min_line_length: self.min_line_length,
            max_line_gap: self.max_line_gap,
            angle_tolerance: self.angle_tolerance,
        };
        let mut result = measured(document, [CONFIDENCE, HORIZONTAL, VERTICAL], |file| {
            let (width, height) = file.header()?.size();
            let lines = (Subplots::BYTES_PER_LINE as u64).div_ceil(width.min(height).into()) * 2;
            let grid = file.pixels(Subplots::BYTES_PER_PIXEL as u64 + lines, |it| {
                Ok(detector.detect(borrowed(it)))
            })?;
            Ok([Value::from(grid.confidence), grid.horizontal.into(), grid.vertical.into()])
        })?;
        let is_detected = numbers(&result, CONFIDENCE).any(|it| it >= self.min_confidence);
        result[DETECTED] = is_detected.into();
        Ok(result)
    }

    fn keeps(&self, result: &Value, _: Ends) -> bool {
        let lines = numbers(result, HORIZONTAL).zip(numbers(result, VERTICAL));
        let are_grids =
            numbers(result, CONFIDENCE).zip(lines).map(|(confidence, (across, down))| {
                confidence >= self.min_confidence
                    && across >= self.min_horizontal_lines as f64
                    && down >= self.min_vertical_lines as f64
            });
        are_grids.len() == 0 || !self.any_or_all.holds(are_grids)
    }

    fn grounds(&self, result: &Value) -> Grounds {
        Grounds {
            value: numbers(result, CONFIDENCE).reduce(f64::max),
            rule: Some("min_confidence".to_owned()),
        }
    }
}
