//! The filters that give a row a list of scores, and keep it if any or all are in range.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_schema::DataType;
use dj_sql_assets::Repository;
use dj_sql_core::{
    Arguments, Asset, Bounds, Inference, Input, Model, Operand, OperatorError, Origin, Setup,
};
use dj_sql_media::Ffmpeg;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use crate::pipeline::list_of;

/// What such filters differ in. Each item is the one of that name in [`Model`].
pub(crate) trait ScoreFilter: Arguments {
    const NAME: &str;
    const INPUT: Operand;
    const SECOND: Option<Operand> = None;
    const STAT: &str;
    const BOUNDS: &[&str] = &["min_score", "max_score", "any_or_all"];

    fn prepare(&mut self) -> Result<(), OperatorError> {
        Ok(())
    }

    fn bounds(&self) -> Option<Bounds>;

    /// In place of `origin`: the model's name on the hub, or its folder.
    fn model(&self) -> &str;

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError>;
}

/// A [`ScoreFilter`] as an operator.
#[derive(Deserialize)]
#[serde(transparent)]
pub(crate) struct Scored<F>(F);

/// Derived, it would have the comment above for its help, and not the filter's.
impl<F: JsonSchema> JsonSchema for Scored<F> {
    fn schema_name() -> Cow<'static, str> {
        F::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        F::json_schema(generator)
    }
}

impl<F: ScoreFilter> Model for Scored<F> {
    const NAME: &str = F::NAME;
    const INPUT: Operand = F::INPUT;
    const SECOND: Option<Operand> = F::SECOND;
    const STAT: Option<&str> = Some(F::STAT);
    const BOUNDS: &[&str] = F::BOUNDS;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.0.prepare()
    }

    fn bounds(&self) -> Option<Bounds> {
        self.0.bounds()
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(list_of(DataType::Float64))
    }

    fn origin(&self) -> Option<Origin> {
        Some(Repository::origin_of(self.0.model()))
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        match F::INPUT.kind {
            Input::Videos => vec![&Ffmpeg],
            _ => Vec::new(),
        }
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        self.0.load(setup)
    }
}
