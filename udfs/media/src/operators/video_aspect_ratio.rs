use arrow_schema::DataType;
use dj_sql_core::{Analyzer, AnyOrAll, Asset, Document, Effect, Operand, OperatorError, Scales};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::Ffmpeg;
use crate::arguments::Ratios;
use crate::results::{lists_of, measured};

const STAT: &str = "video_aspect_ratios";

/// Keeps rows whose videos, as they are stored, have a ratio of width to height in range. A row with
/// no videos is kept.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoAspectRatio {
    #[serde(flatten)]
    ratios: Ratios,
    /// Whether `any` or `all` of a row's videos must be in range.
    any_or_all: AnyOrAll,
}

impl Analyzer for VideoAspectRatio {
    const NAME: &str = "video_aspect_ratio_filter";
    const EFFECT: Effect = Effect::Filter { stats: &[STAT], then: None };
    const BOUNDS: &[&str] = &["min_ratio", "max_ratio", "any_or_all"];
    const INPUT: Operand = Operand::VIDEOS;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.ratios.prepare()
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        lists_of(&[STAT], DataType::Float64)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        measured(document, [STAT], |file| {
            file.video().map(|it| [f64::from(it.width) / f64::from(it.height)])
        })
    }

    fn scales(&self) -> Scales {
        let [min, max] = self.ratios.ends.map(|it| it.value());
        self.any_or_all.of([(STAT, ["min_ratio", "max_ratio"], min..=max)])
    }
}
