use arrow_schema::DataType;
use dj_sql_core::{Analyzer, AnyOrAll, Document, Effect, Operand, OperatorError, Scales};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::results::{lists_of, measured};

const STAT: &str = "aspect_ratios";

/// Keeps rows whose images have a ratio of width to height in range. A row with no images is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageAspectRatio {
    /// The lowest ratio that is in range.
    min_ratio: f64,
    /// The highest ratio that is in range.
    max_ratio: f64,
    /// Whether `any` or `all` of a row's images must be in range.
    any_or_all: AnyOrAll,
}

impl Default for ImageAspectRatio {
    fn default() -> Self {
        Self { min_ratio: 0.333, max_ratio: 3.0, any_or_all: AnyOrAll::Any }
    }
}

impl Analyzer for ImageAspectRatio {
    const NAME: &str = "image_aspect_ratio_filter";
    const EFFECT: Effect = Effect::Filter { stats: &[STAT], then: None };
    const BOUNDS: &[&str] = &["min_ratio", "max_ratio", "any_or_all"];
    const INPUT: Operand = Operand::IMAGES;

    fn output_type(&self) -> DataType {
        lists_of(&[STAT], DataType::Float64)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        measured(document, [STAT], |file| {
            let (width, height) = file.header()?.size();
            Ok([f64::from(width) / f64::from(height)])
        })
    }

    fn scales(&self) -> Scales {
        self.any_or_all.of([(STAT, ["min_ratio", "max_ratio"], self.min_ratio..=self.max_ratio)])
    }
}
