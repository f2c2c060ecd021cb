use arrow_schema::DataType;
use dj_sql_core::{Analyzer, AnyOrAll, Asset, Document, Effect, Operand, OperatorError, Scales};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::Ffmpeg;
use crate::arguments::Sides;
use crate::results::{lists_of, measured};

const STATS: [&str; 2] = ["video_width", "video_height"];

/// Keeps rows whose videos have a width and a height in range, as they are stored: a rotation does
/// not swap them. A row with no videos is kept.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoResolution {
    #[serde(flatten)]
    sides: Sides,
    /// Whether `any` or `all` of a row's videos must be in range.
    any_or_all: AnyOrAll,
}

impl Analyzer for VideoResolution {
    const NAME: &str = "video_resolution_filter";
    const EFFECT: Effect = Effect::Filter { stats: &STATS, then: None };
    const BOUNDS: &[&str] = Sides::BOUNDS;
    const INPUT: Operand = Operand::VIDEOS;

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        lists_of(&STATS, DataType::Int64)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        measured(document, STATS, |file| file.video().map(|it| [it.width, it.height]))
    }

    fn scales(&self) -> Scales {
        self.sides.scales(STATS, self.any_or_all)
    }
}
