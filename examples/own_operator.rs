//! Registers two operators of your own: a filter, and a CUDA-tagged function.

use std::ops::RangeInclusive;
use std::sync::Arc;

use dj_sql::Engine;
use dj_sql::datafusion::arrow::array::{ArrayRef, Float64Array};
use dj_sql::datafusion::arrow::datatypes::DataType;
use dj_sql::datafusion::assert_batches_eq;
use dj_sql::datafusion::error::Result;
use dj_sql::operator::{
    Accelerator, BatchOperator, Device, Document, Filter, Operator, OperatorError,
};
use schemars::JsonSchema;
use serde::Deserialize;

/// Keeps texts with few exclamation marks.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Exclamations {
    /// The most that a kept text has.
    max_num: u32,
}

impl Filter for Exclamations {
    const NAME: &str = "exclamations_filter";
    const STAT: &str = "num_exclamations";
    const BOUNDS: &[&str] = &["max_num"];
    type Stat = u64;

    fn measure(&self, document: &Document<'_>) -> Result<u64, OperatorError> {
        Ok(document.text().matches('!').count() as u64)
    }

    fn range(&self) -> RangeInclusive<f64> {
        0.0..=self.max_num.into()
    }
}

/// The share of a text's bytes that are capital letters.
#[derive(Deserialize, JsonSchema)]
struct Shouting {}

impl BatchOperator for Shouting {
    const NAME: &str = "shouting";
    const ACCELERATOR: Accelerator = Accelerator::Cuda;

    fn output_type(&self) -> DataType {
        DataType::Float64
    }

    fn memory(&self) -> u64 {
        64 << 20
    }

    // A real one would launch its kernel on the device that it is given.
    fn run(&self, texts: &[&str], _: Device) -> Result<ArrayRef, OperatorError> {
        let capitals = |text: &str| text.bytes().filter(u8::is_ascii_uppercase).count();
        let shares = texts.iter().map(|text| capitals(text) as f64 / text.len().max(1) as f64);
        Ok(Arc::new(Float64Array::from_iter_values(shares)))
    }
}

#[tokio::main]
pub(crate) async fn main() -> Result<()> {
    let engine = Engine::builder()
        .operator(Operator::filter::<Exclamations>())
        .operator(Operator::batch::<Shouting>())
        .build()?;

    let sql = "SELECT text, shouting(text) AS share
               FROM (VALUES ('Buy!!!'), ('NOW!'), ('calm')) AS notes(text)
               WHERE exclamations_filter(text, max_num => 1)";
    assert_batches_eq!(
        [
            "+------+-------+",
            "| text | share |",
            "+------+-------+",
            "| NOW! | 0.75  |",
            "| calm | 0.0   |",
            "+------+-------+",
        ],
        &engine.sql(sql).await?.collect().await?
    );
    Ok(())
}
