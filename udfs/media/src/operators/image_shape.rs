use arrow_schema::DataType;
use dj_sql_core::{Analyzer, AnyOrAll, Document, Effect, Operand, OperatorError, Scales};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::arguments::Sides;
use crate::results::{lists_of, measured};

const STATS: [&str; 2] = ["image_width", "image_height"];

/// Keeps rows whose images have a width and a height in range, once EXIF has turned them. A row
/// with no images is kept.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageShape {
    #[serde(flatten)]
    sides: Sides,
    /// Whether `any` or `all` of a row's images must be in range.
    any_or_all: AnyOrAll,
}

impl Analyzer for ImageShape {
    const NAME: &str = "image_shape_filter";
    const EFFECT: Effect = Effect::Filter { stats: &STATS, then: None };
    const BOUNDS: &[&str] = Sides::BOUNDS;
    const INPUT: Operand = Operand::IMAGES;

    fn output_type(&self) -> DataType {
        lists_of(&STATS, DataType::Int64)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        measured(document, STATS, |file| Ok(file.header()?.size().into()))
    }

    fn scales(&self) -> Scales {
        self.sides.scales(STATS, self.any_or_all)
    }
}
